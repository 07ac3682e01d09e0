package simulate

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// maxRounds is far above the replicas of any StatefulSet, which takes a round for each.
const maxRounds = 100_000

// settle runs controllers and the scheduler until neither has anything left to do.
func (w *world) settle() {
	changed := true
	for round := 0; w.err == nil; round++ {
		if round == maxRounds {
			w.check(errEndless)
		}
		busy := false
		for _, ref := range slices.SortedFunc(maps.Keys(w.controllers), members.Ref.Compare) {
			busy = w.controllers[ref]() || busy
		}
		if busy = w.scheduleQueue() || busy; busy {
			changed = true
			continue
		}
		if !changed {
			return
		}
		// What was placed or removed meanwhile may let in a pod that was refused.
		w.queue, w.stuck = w.stuck, nil
		changed = w.scheduleQueue()
	}
}

// scheduleQueue reports whether it placed any pod.
func (w *world) scheduleQueue() (placed bool) {
	for len(w.queue) > 0 && w.err == nil {
		batch := w.queue
		w.queue = nil
		slices.SortStableFunc(batch, func(a, b *v1.Pod) int { return int(corehelpers.PodPriority(b)) - int(corehelpers.PodPriority(a)) })
		for i, pod := range batch {
			w.progress(i, len(batch))
			if current := w.pod(pod.Namespace, pod.Name); current != nil && current.UID == pod.UID && w.err == nil {
				placed = w.schedule(pod) || placed
			}
		}
	}
	return placed
}

func (w *world) pod(namespace, name string) *v1.Pod {
	pod, _ := w.pods.Pods(namespace).Get(name) // nil if there is none
	return pod
}

func (w *world) schedule(pod *v1.Pod) bool {
	move := w.moves[cache.MetaObjectToName(pod)]
	if (move == nil || move.Outcome == Waiting) && len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	if move != nil {
		delayed, err := w.box.PrepareClaims(w.ctx, pod)
		w.check(err)
		for _, class := range delayed {
			w.assumptions.Insert(fmt.Sprintf("New volumes of StorageClass %s are made where their pod fits. It has Immediate binding, so they may not be.", class))
		}
	}
	if sandbox.ProfileFor(pod) != sandbox.Ours && move != nil {
		w.assumptions.Insert("For pods of other schedulers, the node shown is one that the stock filters accept; the scheduler may pick another.")
	}
	placement, err := w.box.Place(w.ctx, pod)
	if !w.check(err) {
		return false
	}
	if placement.Waited {
		w.assumptions.Insert("A new volume that waits for its zone gets no room there, and goes to another once its wait has ended.")
	}
	if placement.Node == nil {
		// A pod that was Pending before is no result of the change.
		if w.stuck = append(w.stuck, pod); move != nil {
			move.Finding = new(placement.Diagnose(w.ctx))
		}
		return false
	}
	for _, victim := range placement.Victims {
		w.evict(victim, "preempted by "+pod.Name)
	}
	move = w.move(pod)
	move.Outcome, move.To, move.Zone, move.Finding = Placed, placement.Node.Name, placement.Zone, nil
	return w.check(w.box.Bind(w.ctx, pod, placement.Node))
}

func (w *world) move(pod *v1.Pod) *Move {
	name := cache.MetaObjectToName(pod)
	if w.moves[name] == nil {
		w.moves[name] = &Move{Namespace: pod.Namespace, Name: pod.Name, From: pod.Spec.NodeName}
	}
	return w.moves[name]
}

func (w *world) setOutcome(pod *v1.Pod, outcome Outcome, detail string) {
	move := w.move(pod)
	*move = Move{Namespace: move.Namespace, Name: move.Name, From: move.From, Outcome: outcome, Detail: detail}
}

func (w *world) create(pod *v1.Pod, detail string) {
	w.setOutcome(pod, Pending, detail)
	w.put(pod)
	w.queue = append(w.queue, pod)
}

func (w *world) remove(pod *v1.Pod, detail string) {
	w.setOutcome(pod, Removed, detail)
	w.check(w.box.Remove(pod))
}

// evict removes a pod and leaves it to its controller to make another.
func (w *world) evict(pod *v1.Pod, why string) {
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case members.IsDaemon(pod):
		w.check(w.box.Remove(pod))
	case w.runStatefulSetOf(pod):
		w.evicted[cache.MetaObjectToName(pod)] = pod
		w.remove(pod, why)
	case controller == nil:
		w.remove(pod, "it has no controller to make it again")
	case pod.DeletionTimestamp != nil && controller.Kind == members.KindReplicaSet:
		w.check(w.box.Remove(pod)) // its successor exists already
	default:
		w.move(pod)
		w.create(w.box.Recreated(pod), why)
	}
}

// serves takes a pod from a file without a status to be ready.
func serves(pod *v1.Pod) bool {
	ready := podutil.GetPodReadyCondition(pod.Status)
	return pod.Spec.NodeName != "" && (ready == nil || ready.Status == v1.ConditionTrue)
}
