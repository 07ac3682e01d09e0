package status

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// checkReturns finds the members that run now, but would not again if their pod were deleted.
func checkReturns(ctx context.Context, box *sandbox.Sandbox, group []seats.Location) (findings []Finding, err error) {
	for _, member := range group {
		pod := member.Pod()
		if pod == nil || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || !members.LongRunning(pod) || !slices.ContainsFunc(member.Claims, reach.Claim.Restricted) {
			continue
		}
		fits, err := box.FitsWhereItIs(ctx, pod)
		if err != nil {
			return nil, err
		}
		if fits {
			continue
		}
		refusal, err := tryOut(ctx, box, box.Recreated(pod))
		if err := errors.Join(err, box.Put(ctx, pod)); err != nil {
			return nil, err
		}
		if refusal != nil {
			findings = append(findings, Finding{Kind: CannotReturn, Namespace: pod.Namespace, Subject: "Pod " + pod.Name,
				Message: "it would stay Pending if it were deleted now. " + refusal.String()})
		}
	}
	return findings, nil
}

// tryOut returns why a pod that does not exist yet would stay Pending, or nil. It replaces any pod of that name.
func tryOut(ctx context.Context, box *sandbox.Sandbox, pod *v1.Pod) (refusal *diagnosis.Finding, err error) {
	if err := box.Put(ctx, pod); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, box.Remove(pod)) }()
	trial, err := box.Try(ctx, pod, sandbox.ProfileFor(pod))
	if err != nil || trial.Node != "" {
		return nil, err
	}
	if node, _, err := trial.Preempt(ctx); err != nil || node != "" {
		return nil, err
	}
	finding := trial.Diagnose(ctx)
	return &finding, nil
}

func checkRollouts(ctx context.Context, box *sandbox.Sandbox, namespace string) (findings []Finding, err error) {
	deployments, err := box.Informers.Apps().V1().Deployments().Lister().Deployments(namespace).List(labels.Everything())
	slices.SortFunc(deployments, func(a, b *appsv1.Deployment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, d := range deployments {
		if !diagnosis.KeepsAllOldPods(d) || fwk.GetPodAntiAffinityTerms(d.Spec.Template.Spec.Affinity) == nil {
			continue
		}
		refusal, err := tryOut(ctx, box, box.DeploymentPod(d, "next", 0))
		if err != nil {
			return nil, err
		}
		if refusal != nil && refusal.Cause == diagnosis.RolloutDeadlock {
			findings = append(findings, Finding{Kind: RolloutDeadlock, Namespace: d.Namespace, Subject: "Deployment " + d.Name,
				Message: "its next rollout will not finish: " + refusal.Facts() + ". Remedy: " + refusal.Remedy + "."})
		}
	}
	return findings, err
}

func checkReleased(box *sandbox.Sandbox, namespace string) (findings []Finding) {
	volumes, _ := box.Informers.Core().V1().PersistentVolumes().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, volume := range volumes {
		ref := volume.Spec.ClaimRef
		if volume.Status.Phase == v1.VolumeReleased && reach.Retained(volume) && ref != nil && (namespace == "" || ref.Namespace == namespace) {
			findings = append(findings, Finding{Kind: ReleasedVolume, Namespace: ref.Namespace, Subject: "PersistentVolume " + volume.Name, Message: diagnosis.ReleasedVolume(volume)})
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Subject, b.Subject) })
	return findings
}
