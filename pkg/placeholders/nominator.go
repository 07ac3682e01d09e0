package placeholders

import (
	"slices"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// withoutHolds is for a process that also serves the default scheduler's pods. Its profiles share
// one queue, so a hold would keep out the very member that it is for.
type withoutHolds struct{ fwk.PodNominator }

func (n withoutHolds) NominatedPodsForNode(node string) []fwk.PodInfo {
	return slices.DeleteFunc(n.PodNominator.NominatedPodsForNode(node), func(info fwk.PodInfo) bool { return isPlaceholder(info.GetPod()) })
}

// withDefaultSchedulers adds the nominations of a default scheduler in another process, which upstream ignores.
// Otherwise we would take the room that its preemption frees, and it would preempt again.
type withDefaultSchedulers struct {
	fwk.PodNominator
	*nominees
}

func (n withDefaultSchedulers) NominatedPodsForNode(node string) []fwk.PodInfo {
	return append(n.PodNominator.NominatedPodsForNode(node), n.on(node)...)
}

// nominees counts the default scheduler's nominated pods until a cycle's snapshot surely has them. That scheduler
// binds one as its last victim goes, which is just when our waiting pods are tried again.
type nominees struct {
	watch *watch
	// isCached reports whether the scheduler's cache has heard of the pod's binding, which it may before or after the watch.
	isCached func(*v1.Pod) bool
	// countedTwice is set if the cycle may have seen a pod both on its node and nominated, and so should be repeated if it failed.
	countedTwice atomic.Bool
}

// beginCycle comes before the snapshot is taken from the cache.
func (n *nominees) beginCycle() { n.watch.endNominations(n.isCached) }

func (n *nominees) on(node string) (all []fwk.PodInfo) {
	for _, pod := range n.watch.nominatedTo(node) {
		if all = append(all, infoOf(pod)); n.isCached(pod) {
			n.countedTwice.Store(true)
		}
	}
	return all
}

func infoOf(pod *v1.Pod) fwk.PodInfo {
	info, _ := framework.NewPodInfo(pod) // a term that cannot be parsed repels nobody
	return info
}
