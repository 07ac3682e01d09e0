package simulate

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// tallies follow the pods one change at a time, so that a step costs what it changes and not what its workload has.
// An entry is read from the sandbox when it is first needed, and can be dropped at any time.
type tallies struct {
	ordinals       map[members.Ref]*ordinals
	deletionOrders map[members.Ref]*deletionOrder
	// ready holds the names of the pods that count towards a budget.
	ready map[*budget]sets.Set[string]
	// safeUntil is the number of podChanges up to which a group cannot have lost its majority.
	safeUntil  map[members.Ref]int
	podChanges int
}

func newTallies() tallies {
	return tallies{
		ordinals: map[members.Ref]*ordinals{}, deletionOrders: map[members.Ref]*deletionOrder{},
		ready: map[*budget]sets.Set[string]{}, safeUntil: map[members.Ref]int{},
	}
}

// recount must follow each creation, binding and removal of a pod, but for those that a rehearsal undoes.
func (w *world) recount(pod *v1.Pod) {
	w.podChanges++
	now := w.pod(pod.Namespace, pod.Name)
	// A StatefulSet goes by the name: a pod that it does not own keeps an ordinal too.
	if set, ordinal, ok := ordinalOf(pod); ok && w.ordinals[set] != nil {
		w.ordinals[set].file(ordinal, now)
	}
	if order := w.deletionOrders[workloadOf(pod)]; order != nil {
		order.stale = append(order.stale, pod.Name)
	}
	for _, b := range w.budgetsOver(pod) {
		if ready := w.ready[b]; ready != nil && now != nil && b.counts(now) {
			ready.Insert(pod.Name)
		} else {
			ready.Delete(pod.Name)
		}
	}
}

// ordinalOf returns the StatefulSet that would give a pod its name.
func ordinalOf(pod *v1.Pod) (set members.Ref, ordinal int, ok bool) {
	name, suffix, _ := strings.CutLast(pod.Name, "-")
	ordinal, err := strconv.Atoi(suffix)
	return members.Ref{Namespace: pod.Namespace, Kind: members.KindStatefulSet, Name: name}, ordinal, err == nil && strconv.Itoa(ordinal) == suffix
}
