package simulate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// condemnedOf returns the pods outside a StatefulSet's range of ordinals, lowest first.
func (w *world) condemnedOf(set *appsv1.StatefulSet) (condemned []*v1.Pod) {
	pods, _ := w.pods.Pods(set.Namespace).List(labels.Everything()) // listing a store cannot fail
	byOrdinal, first := map[int]*v1.Pod{}, members.FirstOrdinal(set)
	for _, pod := range pods {
		if workloadOf(pod) != statefulSetRef(set) {
			continue
		}
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil && (ordinal < first || ordinal >= first+int(*set.Spec.Replicas)) {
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
	if condemned = slices.DeleteFunc(slices.Clone(condemned), func(pod *v1.Pod) bool { return !w.exists(pod) }); len(condemned) == 0 {
		return false, true
	}
	var kept, going []string
	for _, ordinal := range ordinalsOf(set) {
		kept = append(kept, members.PodName(set, ordinal))
	}
	for _, pod := range condemned {
		going = append(going, pod.Name)
	}
	unreadyKept, unreadyGoing := w.firstUnready(set.Namespace, kept), w.firstUnready(set.Namespace, going)
	for _, name := range slices.Backward(going) {
		pod, waitsFor := w.pod(set.Namespace, name), unreadyKept
		if waitsFor == "" && !quorum.Serves(pod) && name != unreadyGoing {
			waitsFor = unreadyGoing
		}
		if waitsFor != "" && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			w.setOutcome(pod, Waiting, "the scale-down waits until "+waitsFor+" is ready")
			return removed, false
		}
		for _, template := range set.Spec.VolumeClaimTemplates {
			if claim := w.box.Claim(set.Namespace, members.ClaimName(&template, name)); claim != nil && members.DeletesClaimsWhenScaled(set) {
				w.deleteWith(pod, claim)
			}
		}
		w.remove(pod, "scaled down")
		removed = true
	}
	return removed, true
}

func (w *world) firstUnready(namespace string, pods []string) string {
	for _, name := range pods {
		if pod := w.pod(namespace, name); pod == nil || !quorum.Serves(pod) {
			return name
		}
	}
	return ""
}
