package catalog

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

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

// InNamespace returns a term that selects pods in one namespace, as a spread constraint and a disruption budget do.
func InNamespace(namespace string, selector labels.Selector) fwk.AffinityTerm {
	return fwk.AffinityTerm{Namespaces: sets.New(namespace), Selector: selector, NamespaceSelector: labels.Nothing()}
}

// AnyMaySelect is MaySelect for any of some terms.
func AnyMaySelect(terms []fwk.AffinityTerm, pod *v1.Pod) bool {
	return slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return MaySelect(term, pod) })
}

// SelectionOf returns a text that is the same for terms that select the same pods.
func SelectionOf(term fwk.AffinityTerm) string {
	// A selector's String does not tell nothing from everything.
	describe := func(selector labels.Selector) string {
		if labels.MatchesNothing(selector) {
			return "/"
		}
		return selector.String()
	}
	return strings.Join(append(sets.List(term.Namespaces), describe(term.NamespaceSelector), describe(term.Selector)), ";")
}
