package simulate

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// maxRounds is far above the replicas of any StatefulSet, which takes a round for each.
const maxRounds = 100_000

var errEndless = errors.New("the simulation does not settle")

// queueEarlierPods lets the pods that were Pending before the change compete for what it frees or adds.
func (w *world) queueEarlierPods() {
	w.stuck, w.freed = slices.Clone(w.pending), true
	for _, pod := range w.pending {
		w.waited.Insert(pod.UID)
	}
}

func (w *world) run(workload members.Ref, controller func() bool) {
	w.controllers[workload] = controller
	w.wake(workload)
}

func (w *world) wake(workload members.Ref) {
	if w.controllers[workload] != nil {
		w.awake.Insert(workload)
	}
}

// settle runs controllers and the scheduler until neither has anything left to do.
func (w *world) settle() {
	for round := 0; w.err == nil; round++ {
		if round == maxRounds {
			w.check(errEndless)
		}
		for _, workload := range slices.SortedFunc(maps.Keys(w.awake), members.Ref.Compare) {
			if !w.controllers[workload]() {
				w.awake.Delete(workload)
			}
		}
		// A stuck pod hears of free room at once. A placed pod can let one in too, by affinity or spread, but takes nothing from it.
		if idle := len(w.awake)+len(w.queue) == 0; w.freed || (idle && w.placed) {
			w.queue, w.stuck, w.freed, w.placed = append(w.stuck, w.queue...), nil, false, false
		} else if idle {
			return
		}
		w.scheduleBatch(w.nextBatch())
	}
}

// nextBatch takes pods from the queue by priority and then by age. While a member's room is held, it leaves
// the pods that the hold keeps out, as the member's StatefulSet may have more to bring back first.
func (w *world) nextBatch() []*v1.Pod {
	batch := slices.DeleteFunc(w.queue, func(pod *v1.Pod) bool { return !w.exists(pod) })
	w.queue = nil
	// held is 1 for a pod whose room is held.
	held, lowestHeld := map[*v1.Pod]int{}, int32(math.MaxInt32)
	for _, pod := range batch {
		if w.isHeld(pod) {
			held[pod] = 1
			lowestHeld = min(lowestHeld, corehelpers.PodPriority(pod))
		}
	}
	if len(held) > 0 {
		batch = slices.DeleteFunc(batch, func(pod *v1.Pod) bool {
			keptOut := held[pod] == 0 && corehelpers.PodPriority(pod) <= lowestHeld
			if keptOut {
				w.queue = append(w.queue, pod)
			}
			return keptOut
		})
	}
	if slices.ContainsFunc(w.queue, func(pod *v1.Pod) bool { return w.waited.Has(pod.UID) && sandbox.ProfileFor(pod) != sandbox.Ours }) {
		w.assume("Holds keep a restarting member's room from the Pending pods of other schedulers. They keep no attach slot and no anti-affinity.")
	}
	inOrder := func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)), held[b]-held[a])
	}
	slices.SortStableFunc(batch, inOrder)
	if w.race(batch); len(held) > 0 {
		slices.SortStableFunc(batch, inOrder)
	}
	return batch
}

// race reorders a batch in a replay. New pods reach the scheduler one by one, in any order, and before or after it retries those that wait.
func (w *world) race(batch []*v1.Pod) {
	if w.hadChoice = w.hadChoice || len(batch) > 1; w.chance == nil {
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(batch), func(pod *v1.Pod) bool { return !w.waited.Has(pod.UID) })
	fresh := slices.DeleteFunc(slices.Clone(batch), func(pod *v1.Pod) bool { return w.waited.Has(pod.UID) })
	if w.shuffle(fresh); w.chance.IntN(2) == 0 {
		copy(batch, append(waiting, fresh...))
	} else {
		copy(batch, append(fresh, waiting...))
	}
}

// isHeld reports whether a seat and a hold would have kept the pod's room since the member left it. A hold keeps no host port.
func (w *world) isHeld(pod *v1.Pod) bool {
	move := w.moves[cache.MetaObjectToName(pod)]
	if move == nil || move.From == "" || sandbox.ProfileFor(pod) != sandbox.Ours || len(schedulerutil.GetHostPorts(pod)) > 0 {
		return false
	}
	member, _ := w.box.Index.MemberOf(pod)
	return member != nil && member.Template != nil
}

func (w *world) scheduleBatch(batch []*v1.Pod) {
	refused := sets.New[members.Ref]()
	for i, pod := range batch {
		w.progress(i, len(batch))
		twins, hasTwins := twinsOf(pod)
		if w.err != nil || !w.exists(pod) || (!refused.Has(twins) && w.schedule(pod)) {
			continue
		}
		w.stuck = append(w.stuck, pod)
		if w.waited.Insert(pod.UID); hasTwins {
			refused.Insert(twins)
		}
	}
}

// twinsOf returns the ReplicaSet of a pod without claims. If one such pod fits nowhere, nor does the next.
func twinsOf(pod *v1.Pod) (members.Ref, bool) {
	controller := metav1.GetControllerOfNoCopy(pod)
	for range reach.ClaimNames(pod) {
		return members.Ref{}, false
	}
	if controller == nil || controller.Kind != members.KindReplicaSet || pod.Status.NominatedNodeName != "" {
		return members.Ref{}, false
	}
	return members.Ref{Namespace: pod.Namespace, Kind: controller.Kind, Name: controller.Name}, true
}
