package promise

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Placeable returns an error for each pod that breaks promise 5 if it stays Pending. Room that it can preempt counts.
// It errs on the side of silence: a node is judged as if every absent member that could come back to it did.
func (s *State) Placeable() map[types.UID]error {
	allSeats, found := s.seats(), map[types.UID]error{}
	for _, pod := range s.pending() {
		seats := filter(allSeats, func(seat seat) bool { return s.yields(pod, seat) })
		for _, node := range filter(s.home(pod), inService) {
			if s.fits(pod, node, s.expected(pod, node, seats)) && s.spreadAllows(pod, node, seats) {
				_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
				found[pod.UID] = fmt.Errorf("%w: %s fits on %s; its condition is %v", ErrNotPlaced, pod.Name, node.Name, condition)
			}
		}
	}
	return found
}

// expected returns the pods that are not on the node, but for which the pod must leave room there.
func (s *State) expected(pod *v1.Pod, node *v1.Node, seats []seat) []*v1.Pod {
	pods := filter(s.pending(), func(other *v1.Pod) bool {
		return other.UID != pod.UID && other.Status.NominatedNodeName == node.Name && s.priority(other) >= s.priority(pod)
	})
	pods = append(pods, s.holdsOn(node, pod)...)
	for _, seat := range seats {
		// Room that the member could not use anyway is not kept.
		if seat.reaches(node) && s.fits(seat.pod, node, nil) {
			pods = append(pods, seat.pod)
		}
	}
	return pods
}

// fits judges CPU and the group's rules, with the expected pods on the node and the pod's victims gone from it.
func (s *State) fits(pod *v1.Pod, node *v1.Node, expected []*v1.Pod) bool {
	preempts := pod.Spec.PreemptionPolicy == nil || *pod.Spec.PreemptionPolicy != v1.PreemptNever
	others := filter(slices.Collect(maps.Values(s.Pods)), func(other *v1.Pod) bool {
		return !preempts || other.Spec.NodeName != node.Name || s.priority(other) >= s.priority(pod)
	})
	free := node.Status.Allocatable.Cpu().MilliValue()
	for _, other := range others {
		if other.Spec.NodeName == node.Name && !podutil.IsPodTerminal(other) {
			free -= cpu(other)
		}
	}
	for _, other := range expected {
		free -= cpu(other)
		// Of two members whose volumes leave them one node, either may have it.
		if len(s.volumesOf(pod)) == 0 || other.Status.NominatedNodeName != "" {
			arrived := *other
			arrived.Spec.NodeName = node.Name
			others = append(others, &arrived)
		}
	}
	rule, _ := s.conflict(pod, node, filter(others, func(other *v1.Pod) bool { return s.isPlaced(other) && groupOf(other) == groupOf(pod) }))
	return rule == "" && cpu(pod) <= free
}

func cpu(pod *v1.Pod) int64 {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests.Cpu().MilliValue()
}

// spreadAllows judges hard constraints on the zone. They do not apply to a member that has its volume.
// It is silent while a sibling is absent, whose seat could tip the counts either way.
func (s *State) spreadAllows(pod *v1.Pod, node *v1.Node, seats []seat) bool {
	if len(pod.Spec.TopologySpreadConstraints) == 0 || len(s.volumesOf(pod)) > 0 {
		return true
	}
	if slices.ContainsFunc(seats, func(seat seat) bool { return groupOf(seat.pod) == groupOf(pod) }) {
		return false
	}
	counts := map[string]int{}
	for _, other := range s.Nodes {
		counts[other.Labels[v1.LabelTopologyZone]] = 0
	}
	for _, sibling := range s.placed()[groupOf(pod)] {
		counts[s.Nodes[sibling.Spec.NodeName].Labels[v1.LabelTopologyZone]]++
	}
	return counts[node.Labels[v1.LabelTopologyZone]] == slices.Min(slices.Collect(maps.Values(counts)))
}
