package explain

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// blockedByHolds is for a pod of the default scheduler's that seems to fit on a node. It returns nil unless it fits nowhere beside the holds.
func blockedByHolds(ctx context.Context, box *sandbox.Sandbox, pod *v1.Pod, node string) (finding *diagnosis.Finding, err error) {
	var holds []*v1.Pod
	var heldFor []diagnosis.Object
	for _, candidate := range box.Placeholders() {
		if p, _ := placeholders.Read(candidate); p.Purpose == placeholders.Hold && p.Node != "" && corehelpers.PodPriority(candidate) >= corehelpers.PodPriority(pod) {
			if holds = append(holds, candidate); p.Node == node {
				heldFor = append(heldFor, diagnosis.Object{Kind: diagnosis.KindPod, Namespace: p.Namespace, Name: p.Pod})
			}
		}
	}
	if heldFor == nil {
		return nil, nil
	}
	for _, hold := range holds {
		err = errors.Join(err, box.Put(ctx, sandbox.BoundTo(hold, hold.Status.NominatedNodeName)))
		defer func() { err = errors.Join(err, box.Put(ctx, hold)) }()
	}
	trial, tryErr := box.Try(ctx, pod, sandbox.LikeStock)
	if err = errors.Join(err, tryErr); err != nil || trial.Node != "" {
		return nil, err
	}
	return new(diagnosis.Held(pod, node, heldFor)), nil
}
