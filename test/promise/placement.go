package promise

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// VolumesInReach checks promise 1.
func (s *State) VolumesInReach() error {
	for _, pods := range s.placed() {
		for _, pod := range pods {
			if !s.reaches(pod, s.Nodes[pod.Spec.NodeName]) {
				return fmt.Errorf("%w: %s on %s", ErrVolumeOutOfReach, pod.Name, pod.Spec.NodeName)
			}
		}
	}
	return nil
}

// RulesHold checks promise 2, for anti-affinity within a group and for the caps. It excuses no return over a cap, so a history must have none.
func (s *State) RulesHold() error {
	for _, pods := range s.placed() {
		for _, pod := range pods {
			if rule, others := s.conflict(pod, s.Nodes[pod.Spec.NodeName], pods); rule != "" {
				return fmt.Errorf("%w: %s of %s on %s, with %s", ErrRuleBroken, rule, pod.Name, pod.Spec.NodeName, others[0].Name)
			}
		}
	}
	return nil
}

// conflict returns a rule of the pod's that its siblings would break on a node, and those siblings.
func (s *State) conflict(pod *v1.Pod, node *v1.Node, siblings []*v1.Pod) (string, []*v1.Pod) {
	sharing := func(key string, keep func(*v1.Pod) bool) (found []*v1.Pod) {
		for _, other := range siblings {
			if value, ok := node.Labels[key]; ok && other.UID != pod.UID && s.Nodes[other.Spec.NodeName].Labels[key] == value && keep(other) {
				found = append(found, other)
			}
		}
		return found
	}
	terms, _ := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) // the API server has validated them
	for _, term := range terms {
		if others := sharing(term.TopologyKey, func(other *v1.Pod) bool { return term.Matches(other, nil) }); others != nil {
			return "anti-affinity", others
		}
	}
	for annotation, key := range map[string]string{names.MaxPerNodeAnnotation: v1.LabelHostname, names.MaxPerZoneAnnotation: v1.LabelTopologyZone} {
		if limit, err := strconv.Atoi(pod.Annotations[annotation]); err == nil {
			sameRevision := func(other *v1.Pod) bool { return other.Labels["pod-template-hash"] == pod.Labels["pod-template-hash"] }
			if others := sharing(key, sameRevision); len(others) >= limit {
				return annotation, others
			}
		}
	}
	return "", nil
}

// ZonesEven checks that each group's zone counts differ by at most maxSkew.
func (s *State) ZonesEven(namespace string, maxSkew int) error {
	zones := map[string]int{}
	for _, node := range s.Nodes {
		if _, ok := zones[node.Labels[v1.LabelTopologyZone]]; !ok {
			zones[node.Labels[v1.LabelTopologyZone]] = len(zones)
		}
	}
	for group, pods := range s.placed() {
		counts := make([]int, len(zones))
		for _, pod := range pods {
			counts[zones[s.Nodes[pod.Spec.NodeName].Labels[v1.LabelTopologyZone]]]++
		}
		if group.Namespace == namespace && slices.Max(counts)-slices.Min(counts) > maxSkew {
			return fmt.Errorf("%w: %s has %v pods by zone", ErrRuleBroken, group, counts)
		}
	}
	return nil
}

// Replaces is an annotation on a reserved volume: the UID of a claim that already had a volume when it was made.
const Replaces = "example.org/replaces"

// ReservationsHonoured checks promise 4: no claim has one volume while another is still waiting for it.
func (s *State) ReservationsHonoured() error {
	for _, volume := range s.Volumes {
		ref := volume.Spec.ClaimRef
		if ref == nil || ref.UID != "" {
			continue
		}
		claim := s.Claims[cache.NewObjectName(ref.Namespace, ref.Name)]
		if claim == nil || claim.Spec.VolumeName == volume.Name || claim.Spec.VolumeName == "" {
			continue
		}
		if string(claim.UID) != volume.Annotations[Replaces] {
			return fmt.Errorf("%w: %s has %s, not %s", ErrReservationIgnored, claim.Name, claim.Spec.VolumeName, volume.Name)
		}
	}
	return nil
}
