package podaffinity

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// nodesKept covers the nodes that a cycle takes pods off, and one more.
const nodesKept = 3

// witnesses are the placed pods that attract or repel the pod on one key. One in a domain decides as much as all of them.
type witnesses struct {
	domains *reach.Domains
	tallies []*snapshot.Tally
	// inDomain holds some of the nodes that have any, by domain. It is nil where looking a node up is as quick.
	inDomain [][]int
	// taken is by domain, and nil until all nodes are to be looked up.
	taken []bool
}

func (w *witnesses) index() {
	const fewTallies = 4
	if !w.domains.Shared() && len(w.tallies) <= fewTallies {
		return
	}
	w.inDomain = make([][]int, len(w.domains.Names))
	for _, tally := range w.tallies {
		for _, position := range tally.Keys {
			if domain := w.domains.Of[position]; domain != reach.None && len(w.inDomain[domain]) < nodesKept && !slices.Contains(w.inDomain[domain], position) {
				w.inDomain[domain] = append(w.inDomain[domain], position)
			}
		}
	}
}

// in returns a pod in the domain that has not been removed, or nil.
func (w *witnesses) in(domain int, removed []types.UID) *snapshot.Placed {
	if domain == reach.None {
		return nil
	}
	nodes := w.domains.Nodes
	if w.inDomain != nil {
		nodes = w.inDomain
	}
	for _, position := range nodes[domain] {
		for _, tally := range w.tallies {
			for _, placed := range tally.Get(position) {
				if len(removed) == 0 || !slices.Contains(removed, placed.Info().GetPod().UID) {
					return placed
				}
			}
		}
	}
	return nil
}

func (w *witnesses) markDomains() {
	marks := w.domains.Mark()
	for _, tally := range w.tallies {
		w.taken = marks.Add(tally.Keys).Marked
	}
}

func (w *witnesses) anyIn(domain int) bool {
	if w.taken != nil && domain != reach.None {
		return w.taken[domain]
	}
	return w.in(domain, nil) != nil
}

// anywhere returns a pod that is in some domain and has not been removed, or nil.
func (w *witnesses) anywhere(removed []types.UID) *snapshot.Placed {
	for _, tally := range w.tallies {
		for _, position := range tally.Keys {
			if placed := w.in(w.domains.Of[position], removed); placed != nil {
				return placed
			}
		}
	}
	return nil
}

// findWitnesses keeps the three kinds apart, because upstream gives each its own reason.
func findWitnesses(view *podview.View) (attracting, all []*witnesses) {
	var selected, selecting []*witnesses
	add := func(to *[]*witnesses, key string, tally *snapshot.Tally) {
		i := slices.IndexFunc(*to, func(w *witnesses) bool { return w.domains.Key == key })
		if i < 0 {
			i, *to = len(*to), append(*to, &witnesses{domains: view.Topology.Domains(key)})
		}
		(*to)[i].tallies = append((*to)[i].tallies, tally)
	}
	if terms := view.Info.GetRequiredAffinityTerms(); len(terms) > 0 {
		attractors := view.Attractors(terms)
		for _, term := range terms {
			add(&attracting, term.TopologyKey, attractors)
		}
	}
	for _, term := range view.Info.GetRequiredAntiAffinityTerms() {
		add(&selected, term.TopologyKey, view.Pods.Find(view.SelectedBy(term)))
	}
	for term := range view.TermsSelecting(view.Pod) {
		if term.Effect == catalog.RequiresAntiAffinity {
			add(&selecting, term.TopologyKey, &term.Holders)
		}
	}
	for _, w := range selecting {
		w.index()
	}
	// Upstream does not filter at all if nothing but pods on nodes without their term's label repels this one.
	selecting = slices.DeleteFunc(selecting, func(w *witnesses) bool { return w.anywhere(nil) == nil })
	for _, w := range slices.Concat(attracting, selected) {
		w.index()
	}
	return attracting, slices.Concat(attracting, selected, selecting)
}
