package placeholders

import (
	"slices"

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
	watch *watch
	// isPlaced reports whether the scheduler's cache has heard of the pod's binding, which it may before the watch.
	isPlaced func(*v1.Pod) bool
}

func (n withDefaultSchedulers) NominatedPodsForNode(node string) []fwk.PodInfo {
	all := n.PodNominator.NominatedPodsForNode(node)
	for _, pod := range n.watch.nominatedTo(node) {
		if !n.isPlaced(pod) {
			all = append(all, infoOf(pod))
		}
	}
	return all
}

func infoOf(pod *v1.Pod) fwk.PodInfo {
	info, _ := framework.NewPodInfo(pod) // a term that cannot be parsed repels nobody
	return info
}
