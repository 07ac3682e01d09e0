package simulate

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// condemnedOf returns the pods outside a StatefulSet's range of ordinals, lowest first.
func (w *world) condemnedOf(set *appsv1.StatefulSet) (condemned []*v1.Pod) {
	byOrdinal, first := map[int]*v1.Pod{}, members.FirstOrdinal(set)
	for _, pod := range w.podsOf(statefulSetRef(set)) {
		if named, ordinal, ok := ordinalOf(pod); ok && named == statefulSetRef(set) && (ordinal < first || ordinal >= first+int(*set.Spec.Replicas)) {
			byOrdinal[ordinal] = pod
		}
	}
	for _, ordinal := range slices.Sorted(maps.Keys(byOrdinal)) {
		condemned = append(condemned, byOrdinal[ordinal])
	}
	return condemned
}

// scaleDown removes condemned pods, highest first. Under OrderedReady, one goes only once all pods before it are ready,
// or if it is ready itself and all that stay are.
func (w *world) scaleDown(set *appsv1.StatefulSet, condemned []*v1.Pod) (removed, done bool) {
	o := w.ordinalsOf(set)
	for ; o.condemnedGone < len(condemned); o.condemnedGone++ {
		left := condemned[:len(condemned)-o.condemnedGone]
		last := left[len(left)-1]
		if !w.exists(last) {
			continue
		}
		pod := w.pod(last.Namespace, last.Name)
		if waitsFor := w.delaysRemoval(o, pod, left[:len(left)-1]); waitsFor != "" {
			w.setOutcome(pod, Waiting, "the scale-down waits until "+waitsFor+" is ready")
			return removed, false
		}
		for _, template := range set.Spec.VolumeClaimTemplates {
			if claim := w.box.Claim(set.Namespace, members.ClaimName(&template, pod.Name)); claim != nil && members.DeletesClaimsWhenScaled(set) {
				w.deleteWith(pod, claim)
			}
		}
		w.remove(pod, "scaled down")
		removed = true
	}
	return removed, true
}

// delaysRemoval names the pod that has to be ready before a condemned one goes. It may return "".
func (w *world) delaysRemoval(o *ordinals, pod *v1.Pod, condemnedBelow []*v1.Pod) string {
	if isParallel(o.set) {
		return ""
	}
	if ordinal, found := o.firstDown(); found {
		return members.PodName(o.set, ordinal)
	}
	if !quorum.Serves(pod) {
		for _, other := range condemnedBelow {
			if w.exists(other) && !quorum.Serves(w.pod(other.Namespace, other.Name)) {
				return other.Name
			}
		}
	}
	return ""
}
