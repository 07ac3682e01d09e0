package snapshot

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// RequiredNodeTerms returns the terms of a pod's required node affinity, or one empty term if it has none.
func RequiredNodeTerms(pod *v1.Pod) []v1.NodeSelectorTerm {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return []v1.NodeSelectorTerm{{}}
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// SelectorRequirements returns a pod's node selector as requirements, sorted by key.
func SelectorRequirements(pod *v1.Pod) (requirements []v1.NodeSelectorRequirement) {
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		requirements = append(requirements, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeSelector[key]}})
	}
	return requirements
}
