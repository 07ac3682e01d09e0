package simulate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

func (w *world) assumeOf(workload members.Ref, assumption string) {
	w.assume(fmt.Sprintf("%s in %s: %s.", workload, workload.Namespace, assumption))
}

// assumeOfPod names what could change a new pod's fate and is not simulated.
func (w *world) assumeOfPod(pod *v1.Pod) {
	workload, spec := workloadOf(pod), &pod.Spec
	w.assume("Admission webhooks, Pod Security, ResourceQuotas and LimitRanges neither change nor refuse a new pod.")
	w.assume("Pods stop at once, and new ones become ready. Among nodes that are about as good, the scheduler may pick another.")
	switch spec.SchedulerName {
	case sandbox.Ours:
	case v1.DefaultSchedulerName:
		w.assume("The default scheduler has its stock configuration, and no Service selects more pods than their own controller does.")
	default:
		w.assume(fmt.Sprintf("Scheduler %s runs, and may pick any node that the stock filters accept.", spec.SchedulerName))
	}
	if spec.RuntimeClassName != nil && spec.Overhead == nil {
		w.assumeOf(workload, fmt.Sprintf("runtimeClassName %s exists, and adds no overhead, node selector or tolerations", *spec.RuntimeClassName))
	}
	if slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c v1.Container) bool { return len(c.Resources.Claims) > 0 }) {
		w.assumeOf(workload, "its resourceClaims can be met on any node")
	}
	if len(spec.SchedulingGates) > 0 {
		w.assumeOf(workload, "its schedulingGates are removed at once")
	}
	claims := w.claimsOf(pod)
	onNode := func(v v1.Volume) bool { return v.HostPath != nil || (v.EmptyDir != nil && len(claims) == 0) }
	if (workload.Kind == members.KindStatefulSet && slices.ContainsFunc(spec.Volumes, onNode)) || slices.ContainsFunc(claims, reach.Claim.StaysBehind) {
		w.assumeOf(workload, "it can do without the data in its hostPath or emptyDir, which does not move with a pod")
	}
	for name := range reach.ClaimNames(pod) {
		if claim := w.box.Claim(pod.Namespace, name); claim != nil && claim.Spec.VolumeName == "" {
			w.assumeOfNewClaim(workload, &claim.Spec)
		} else if claim != nil && claim.DeletionTimestamp != nil {
			w.assumeOf(workload, "claim "+name+" is being deleted, and a new one in its place is not simulated")
		}
	}
	for _, volume := range spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			w.assumeOfNewClaim(workload, &volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
}

func (w *world) assumeOfNewClaim(workload members.Ref, spec *v1.PersistentVolumeClaimSpec) {
	w.assume("A provisioner makes each volume that it is asked for, and restricts it like the newest of its class, or else to its zone.")
	if spec.DataSource != nil || spec.DataSourceRef != nil {
		w.assumeOf(workload, "its claims' dataSource is ready, and can be copied to the zone shown")
	}
}

// assumeOfStatefulSet is for one whose controller has work to do.
func (w *world) assumeOfStatefulSet(set *appsv1.StatefulSet) {
	w.assumeOfMinReadySeconds(statefulSetRef(set), set.Spec.MinReadySeconds)
	if set.Status.UpdateRevision == set.Status.CurrentRevision {
		return
	}
	strategy := set.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		w.assumeOf(statefulSetRef(set), "its updateStrategy is OnDelete, and nothing deletes its pods, so whether they would fit with the new template is not checked")
	}
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.MaxUnavailable != nil && strategy.RollingUpdate.MaxUnavailable.String() != "1" {
		w.assumeOf(statefulSetRef(set), "it updates one pod at a time, though its maxUnavailable of "+strategy.RollingUpdate.MaxUnavailable.String()+" may take down more")
	}
}

func (w *world) assumeOfMinReadySeconds(workload members.Ref, seconds int32) {
	if seconds > 0 {
		w.assumeOf(workload, fmt.Sprintf("nothing else happens during its minReadySeconds of %d", seconds))
	}
}
