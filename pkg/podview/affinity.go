package podview

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Matches reports whether an affinity term selects a pod.
func (v *View) Matches(term fwk.AffinityTerm, pod *v1.Pod) bool {
	return catalog.MaySelect(term, pod) && (term.Namespaces.Has(pod.Namespace) ||
		term.Matches(pod, interpodaffinity.GetNamespaceLabelsSnapshot(klog.Background(), pod.Namespace, v.source.Namespaces)))
}

// Conflicts yields the key of each required anti-affinity term by which one of two pods repels the other.
func (v *View) Conflicts(a, b fwk.PodInfo) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, pair := range [...][2]fwk.PodInfo{{a, b}, {b, a}} {
			for _, term := range pair[0].GetRequiredAntiAffinityTerms() {
				if v.Matches(term, pair[1].GetPod()) && !yield(term.TopologyKey) {
					return
				}
			}
		}
	}
}

// Satisfies reports whether a pod matches all of another's required affinity terms, as one pod has to.
func (v *View) Satisfies(pod *v1.Pod, terms []fwk.AffinityTerm) bool {
	return !slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return !v.Matches(term, pod) })
}

// SelectedBy returns the query for the placed pods that a term selects.
func (v *View) SelectedBy(term fwk.AffinityTerm) snapshot.Query {
	if !labels.MatchesNothing(term.NamespaceSelector) && !term.NamespaceSelector.Empty() {
		selected, _ := v.source.Namespaces.List(term.NamespaceSelector) // listing a store cannot fail
		term.Namespaces, term.NamespaceSelector = term.Namespaces.Clone(), labels.Nothing()
		for _, namespace := range selected {
			term.Namespaces.Insert(namespace.Name)
		}
	}
	return snapshot.Query{Term: term}
}

// Attractors returns the placed pods that satisfy required affinity terms, of which there must be one at least.
func (v *View) Attractors(terms []fwk.AffinityTerm) *snapshot.Tally {
	q := v.SelectedBy(terms[0])
	for _, term := range terms[1:] {
		term = v.SelectedBy(term).Term
		q = q.And(catalog.SelectionOf(term), func(placed *snapshot.Placed) bool { return catalog.MaySelect(term, placed.Info().GetPod()) })
	}
	return v.Pods.Find(q)
}

// TermsSelecting yields the terms of placed pods that select a pod.
func (v *View) TermsSelecting(pod *v1.Pod) iter.Seq[*snapshot.Term] {
	return func(yield func(*snapshot.Term) bool) {
		for term := range v.Pods.Selecting(pod) {
			if v.Matches(term.AffinityTerm, pod) && !yield(term) {
				return
			}
		}
	}
}

// Repellers yields the placed pods that a pod conflicts with, and the key of the conflict. A pod may be in several tallies.
func (v *View) Repellers(info fwk.PodInfo) iter.Seq2[*snapshot.Tally, string] {
	return func(yield func(*snapshot.Tally, string) bool) {
		for _, term := range info.GetRequiredAntiAffinityTerms() {
			if !yield(v.Pods.Find(v.SelectedBy(term)), term.TopologyKey) {
				return
			}
		}
		for term := range v.TermsSelecting(info.GetPod()) {
			if term.Effect == catalog.RequiresAntiAffinity && !yield(&term.Holders, term.TopologyKey) {
				return
			}
		}
	}
}
