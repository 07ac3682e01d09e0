package simulate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// drain evicts what the budgets allow, lets the replacements start, and goes on with the rest, as kubectl drain does.
// It returns the pods that it set out to evict.
func (w *world) drain(names []string) []*v1.Pod {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		w.cordon(name)
	}
	pods := slices.DeleteFunc(w.podsOn(names...), members.IsDaemon)
	for _, pod := range pods {
		for _, reason := range objections(pod) {
			w.block(Blocker{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Reason: reason})
		}
	}
	w.readBudgets()
	inTurn := slices.Clone(pods)
	w.shuffle(inTurn)
	var left streaks[grounds]
	for _, pod := range inTurn {
		left.add(grounds{}, pod)
	}
	for before := -1; left.count() != before && w.err == nil; w.settle() {
		before = left.count()
		if left = w.evictAllowed(left); left.count() == before {
			left.narrow(func(pods []*v1.Pod) []*v1.Pod { return slices.DeleteFunc(pods, w.isGone) })
		}
	}
	for _, pod := range slices.SortedFunc(slices.Values(left.pods()), byName) {
		if blocker := w.refusal(pod); blocker != nil {
			w.block(*blocker)
		}
	}
	return pods
}

// evictAllowed returns the pods that the budgets keep for now.
func (w *world) evictAllowed(pods streaks[grounds]) (left streaks[grounds]) {
	evictedFrom := map[members.Ref]string{}
	// A member has no seat until it is evicted, and by then the successor of another pod may have taken its room.
	outrun := w.chance != nil && w.chance.IntN(2) == 0
	for _, s := range pods {
		for i, pod := range s.pods {
			if w.isGone(pod) {
				continue // its controller or a preemptor has removed it meanwhile
			}
			if w.refusal(pod) != nil {
				left.add(w.groundsOf(pod), s.pods[i:]...)
				break
			}
			member, _ := w.box.Index.MemberOf(pod)
			stateful := member != nil && member.Stateful()
			if stateful {
				evictedFrom[member.Group] = pod.Spec.NodeName
			}
			if w.evict(pod, ""); outrun && !stateful {
				w.settle()
			}
		}
	}
	if len(evictedFrom) > 0 {
		w.noteInterruptions(evictedFrom)
	}
	return left
}

// obstacle is a Blocker without its node.
type obstacle struct{ namespace, pod, reason string }

// block lists a pod once for each reason, though an upgrade may meet it on several nodes.
func (w *world) block(blocker Blocker) {
	if key := (obstacle{blocker.Namespace, blocker.Pod, blocker.Reason}); !w.blocked.Has(key) {
		w.blocked.Insert(key)
		w.blockers = append(w.blockers, blocker)
	}
}

// objections stop a particular tool from draining. The simulation still shows where the pod would go.
func objections(pod *v1.Pod) (reasons []string) {
	if key := "cluster-autoscaler.kubernetes.io/safe-to-evict"; pod.Annotations[key] == "false" {
		reasons = append(reasons, key+`: "false" stops Cluster Autoscaler`)
	}
	if key := "karpenter.sh/do-not-disrupt"; pod.Annotations[key] != "" && pod.Annotations[key] != "false" {
		reasons = append(reasons, key+" stops Karpenter")
	}
	if metav1.GetControllerOfNoCopy(pod) == nil {
		reasons = append(reasons, "it has no controller, so kubectl drain needs --force")
	}
	return reasons
}
