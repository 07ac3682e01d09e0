package cycle

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// Warn records a Warning Event. The API server rejects a long note, so it is cut.
func Warn(handle fwk.Handle, about runtime.Object, reason, note string) {
	handle.EventRecorder().Eventf(about, nil, v1.EventTypeWarning, reason, "Scheduling", "%s", diagnosis.Shorten(note, validation.NoteLengthLimit))
}

// On registers an event that is worth a retry when helps says so. One of before and after may be nil.
func On[T runtime.Object](resource fwk.EventResource, action fwk.ActionType, helps func(pod *v1.Pod, before, after T) bool) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{
		Event: fwk.ClusterEvent{Resource: resource, ActionType: action},
		QueueingHintFn: func(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (_ fwk.QueueingHint, err error) {
			defer recovery.AsError(klog.NewContext(context.Background(), logger), &err)
			before, after, err := util.As[T](oldObj, newObj)
			if err != nil || helps(pod, before, after) {
				return fwk.Queue, err
			}
			return fwk.QueueSkip, nil
		},
	}
}

// OnAny registers an event that is always worth a retry.
func OnAny(resource fwk.EventResource, action fwk.ActionType) fwk.ClusterEventWithHint {
	return fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: action}}
}

// NodesChanged is any change to the nodes that can move a home, a domain or the room in one.
const NodesChanged = fwk.Add | fwk.Delete | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.UpdateNodeAllocatable

// Left reports whether a pod that had a node was deleted or began to terminate.
func Left(before, after *v1.Pod) bool {
	if before == nil || (before.Spec.NodeName == "" && before.Status.NominatedNodeName == "") {
		return false
	}
	return after == nil || (before.DeletionTimestamp == nil && after.DeletionTimestamp != nil)
}
