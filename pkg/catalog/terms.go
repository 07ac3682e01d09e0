package catalog

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
)

// termsOf yields all of a pod's affinity and anti-affinity terms, required and preferred.
func termsOf(info fwk.PodInfo) iter.Seq[fwk.AffinityTerm] {
	return func(yield func(fwk.AffinityTerm) bool) {
		for _, terms := range [...][]fwk.AffinityTerm{info.GetRequiredAffinityTerms(), info.GetRequiredAntiAffinityTerms()} {
			for _, term := range terms {
				if !yield(term) {
					return
				}
			}
		}
		for _, terms := range [...][]fwk.WeightedAffinityTerm{info.GetPreferredAffinityTerms(), info.GetPreferredAntiAffinityTerms()} {
			for _, term := range terms {
				if !yield(term.AffinityTerm) {
					return
				}
			}
		}
	}
}

// WithLabelKeys narrows a selector by matchLabelKeys (operator In) or mismatchLabelKeys (NotIn).
func WithLabelKeys(selector *metav1.LabelSelector, keys []string, op metav1.LabelSelectorOperator, podLabels map[string]string) *metav1.LabelSelector {
	if selector == nil || len(keys) == 0 {
		return selector
	}
	selector = selector.DeepCopy()
	for _, key := range keys {
		if value, ok := podLabels[key]; ok {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return selector
}

// MaySelect reports whether a term matches a pod, taking any namespace selector to include the pod's namespace.
func MaySelect(term fwk.AffinityTerm, pod *v1.Pod) bool {
	return (term.Namespaces.Has(pod.Namespace) || !labels.MatchesNothing(term.NamespaceSelector)) && term.Selector.Matches(labels.Set(pod.Labels))
}
