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

// maxRounds is far above what any workload needs, which may take a round for each replica.
const maxRounds = 4 * MaxReplicas

var errEndless = errors.New("the simulation does not settle")

// queueEarlierPods lets the pods that were Pending before the change compete for what it frees or adds.
func (w *world) queueEarlierPods() {
	w.freed = true
	for _, pod := range w.pending {
		w.setAside(pod)
	}
}

// setAside adds a streak's pods to the stuck ones.
func (w *world) setAside(pods ...*v1.Pod) {
	if !w.waited.Has(pods[0].UID) {
		for _, pod := range pods {
			w.waited.Insert(pod.UID)
		}
	}
	w.stuck.add(w.likenessOf(pods[0]), pods...)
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
func (w *world) nextBatch() streaks[likeness] {
	batch := w.queue
	batch.narrow(w.trimGone)
	w.queue = nil
	// held is 1 for a pod whose room is held. Such a pod has claims, so it is a streak of its own.
	held, lowestHeld := map[*v1.Pod]int{}, int32(math.MaxInt32)
	for _, s := range batch {
		if pod := s.pods[0]; w.isHeld(pod) {
			held[pod] = 1
			lowestHeld = min(lowestHeld, corehelpers.PodPriority(pod))
		}
	}
	if len(held) > 0 {
		batch = slices.DeleteFunc(batch, func(s streak[likeness]) bool {
			keptOut := held[s.pods[0]] == 0 && corehelpers.PodPriority(s.pods[0]) <= lowestHeld
			if keptOut {
				w.queue = append(w.queue, s)
			}
			return keptOut
		})
	}
	if slices.ContainsFunc(w.queue, func(s streak[likeness]) bool { return w.hasWaited(s) && sandbox.ProfileFor(s.pods[0]) != sandbox.Ours }) {
		w.assume("Holds keep a restarting member's room from the Pending pods of other schedulers. They keep no attach slot and no anti-affinity.")
	}
	inOrder := func(a, b streak[likeness]) int {
		return cmp.Or(cmp.Compare(corehelpers.PodPriority(b.pods[0]), corehelpers.PodPriority(a.pods[0])), held[b.pods[0]]-held[a.pods[0]])
	}
	slices.SortStableFunc(batch, inOrder)
	if batch = w.race(batch); len(held) > 0 {
		slices.SortStableFunc(batch, inOrder)
	}
	return batch
}

// trimGone drops removed pods from the ends of a streak. Those in between are skipped when their turn comes.
func (w *world) trimGone(pods []*v1.Pod) []*v1.Pod {
	for len(pods) > 0 && w.isGone(pods[0]) {
		pods = pods[1:]
	}
	for len(pods) > 1 && w.isGone(pods[len(pods)-1]) {
		pods = pods[:len(pods)-1]
	}
	return pods
}

func (w *world) hasWaited(s streak[likeness]) bool { return w.waited.Has(s.pods[0].UID) }

// race reorders a batch in a replay. New pods reach the scheduler one by one, in any order, and before or after it retries those that wait.
func (w *world) race(batch streaks[likeness]) streaks[likeness] {
	if w.hadChoice = w.hadChoice || batch.count() > 1; w.chance == nil {
		return batch
	}
	pods := slices.DeleteFunc(slices.DeleteFunc(slices.Clone(batch), w.hasWaited).pods(), w.isGone)
	w.shuffle(pods)
	var fresh streaks[likeness]
	for _, pod := range pods {
		fresh.add(w.likenessOf(pod), pod)
	}
	waiting := slices.DeleteFunc(batch, func(s streak[likeness]) bool { return !w.hasWaited(s) })
	if w.chance.IntN(2) == 0 {
		return append(waiting, fresh...)
	}
	return append(fresh, waiting...)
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

func (w *world) scheduleBatch(batch streaks[likeness]) {
	refused, done, all := sets.New[members.Ref](), 0, batch.count()
	for _, s := range batch {
		for i, pod := range s.pods {
			w.progress(done+i, all)
			twins, hasTwins := twinsOf(pod)
			if w.err != nil || !w.exists(pod) || (!refused.Has(twins) && w.schedule(pod)) {
				continue
			}
			if w.setAside(s.pods[i:]...); hasTwins {
				refused.Insert(twins)
			}
			break
		}
		done += len(s.pods)
	}
}

// likeness is all that the queue asks of a pod that has twins.
type likeness struct {
	twins    members.Ref
	profile  string
	priority int32
	waited   bool
}

// likenessOf is zero for a pod that can have no twins.
func (w *world) likenessOf(pod *v1.Pod) likeness {
	if twins, hasTwins := twinsOf(pod); hasTwins {
		return likeness{twins, sandbox.ProfileFor(pod), corehelpers.PodPriority(pod), w.waited.Has(pod.UID)}
	}
	return likeness{}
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
