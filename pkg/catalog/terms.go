package catalog

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Effect is what an affinity term does to the pods that it selects.
type Effect int

// The effects.
const (
	RequiresAffinity Effect = iota
	RequiresAntiAffinity
	// Prefers is affinity if the term's weight is positive, and else anti-affinity.
	Prefers
)

// Term is an affinity term and the items that have it. A group's pods share one.
type Term[P, T comparable] struct {
	fwk.AffinityTerm
	Effect Effect
	// Weight is zero for a required term.
	Weight  int32
	Holders Tally[P, T]

	key     termKey
	buckets []bucket
}

type termKey struct {
	selects     string
	topologyKey string
	effect      Effect
	weight      int32
}

// Selecting yields, once each, every term that may select the pod, as MaySelect judges that.
func (c *Catalog[P, T]) Selecting(pod *v1.Pod) iter.Seq[*Term[P, T]] {
	return func(yield func(*Term[P, T]) bool) {
		for b := range bucketsOf(pod) {
			for term := range c.byTerm[b].All {
				if MaySelect(term.AffinityTerm, pod) && !yield(term) {
					return
				}
			}
		}
	}
}

func (c *Catalog[P, T]) addTerms(e *entry[P, T], info fwk.PodInfo) {
	for _, term := range info.GetRequiredAffinityTerms() {
		c.addTerm(e, term, RequiresAffinity, 0)
	}
	for _, term := range info.GetRequiredAntiAffinityTerms() {
		c.addTerm(e, term, RequiresAntiAffinity, 0)
	}
	for _, term := range info.GetPreferredAffinityTerms() {
		c.addTerm(e, term.AffinityTerm, Prefers, term.Weight)
	}
	for _, term := range info.GetPreferredAntiAffinityTerms() {
		c.addTerm(e, term.AffinityTerm, Prefers, -term.Weight)
	}
}

func (c *Catalog[P, T]) addTerm(e *entry[P, T], stated fwk.AffinityTerm, effect Effect, weight int32) {
	key := termKey{SelectionOf(stated), stated.TopologyKey, effect, weight}
	term := c.terms[key]
	if term == nil {
		term = &Term[P, T]{AffinityTerm: stated, Effect: effect, Weight: weight, key: key}
		c.terms[key], term.buckets = term, narrowest(stated, func(b bucket) int { return c.byTerm[b].Len() })
		for _, b := range term.buckets {
			c.byTerm.Add(b, term)
		}
	}
	term.Holders.Add(e.place, e.item)
	e.terms = append(e.terms, term)
}

func (c *Catalog[P, T]) removeTerms(e *entry[P, T]) {
	for _, term := range e.terms {
		if term.Holders.Remove(e.place, e.item); len(term.Holders.Keys) > 0 {
			continue
		}
		delete(c.terms, term.key)
		for _, b := range term.buckets {
			c.byTerm.Remove(b, term)
		}
	}
}
