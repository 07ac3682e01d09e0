package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// related holds the seats that have an affinity or anti-affinity with the pod, on a key on which the pod has a choice.
type related struct {
	// repelling seats have one domain on the key, which is theirs even while they cannot run there.
	repelling []seats.Seat
	// roaming members have several domains on a key that is wider than the node.
	roaming []*members.Member
	// attracting seats cannot come back unless a pod like this one runs at their home.
	attracting []seats.Seat
}

func relatedSeats(view *podview.View) (r related) {
	seen := map[*members.Member]bool{}
	for _, m := range candidates(view) {
		if seen[m] {
			continue
		}
		seat, ok := view.SeatOf(m)
		if !ok {
			continue
		}
		// A sibling's domain is kept while it waits for a suitable node. Others do not pay for that.
		if seen[m] = true; m.Group == view.Self.Group || couldEverRun(view, seat) {
			r.addConflicts(view, seat)
			r.addAttractions(view, seat)
		}
	}
	return r
}

// candidates returns the absent members that the pod's terms select, or whose own select it. It leaves out the usual
// case without a look at each: siblings that avoid each other's nodes, and have a zone of them each.
func candidates(view *podview.View) (found []*members.Member) {
	add := func(term fwk.AffinityTerm, repels bool, away *catalog.Tally[reach.HomeKey, *members.Member]) {
		if repels && term.TopologyKey == v1.LabelHostname {
			found = slices.AppendSeq(found, view.ConfinedAway(away, view.Topology.Domains(v1.LabelHostname)))
		} else if view.Home.HasChoice(view.Topology.Domains(term.TopologyKey)) {
			found = slices.AppendSeq(found, away.All)
		}
	}
	for term := range view.Away().Selecting(view.Pod) {
		add(term.AffinityTerm, term.Effect == catalog.RequiresAntiAffinity, &term.Holders)
	}
	for _, term := range view.Info.GetRequiredAntiAffinityTerms() {
		add(term, true, view.Away().Find(catalog.Query[*members.Member]{Term: term}))
	}
	return found
}

func (r *related) addConflicts(view *podview.View, seat seats.Seat) {
	for _, key := range slices.Compact(slices.Sorted(view.Conflicts(view.Info, seat.Pod))) {
		switch seat.Domains = view.Topology.Domains(key); {
		case !view.Home.HasChoice(seat.Domains):
		case !seat.Home.HasChoice(seat.Domains):
			r.repelling = append(r.repelling, seat)
		case key != v1.LabelHostname:
			r.roaming = append(r.roaming, seat.Member)
		}
	}
}

func (r *related) addAttractions(view *podview.View, seat seats.Seat) {
	terms := seat.Pod.GetRequiredAffinityTerms()
	if len(terms) == 0 || !view.Satisfies(view.Pod, terms) {
		return
	}
	for _, term := range terms {
		seat.Domains, seat.Firmness = view.Topology.Domains(term.TopologyKey), seats.Yielding
		if view.Home.HasChoice(seat.Domains) && !isSatisfied(view, seat) {
			r.attracting = append(r.attracting, seat)
		}
	}
}

func isSatisfied(view *podview.View, seat seats.Seat) bool {
	for placed := range view.Attractors(seat.Pod.GetRequiredAffinityTerms()).All {
		if placed.Info().GetPod().DeletionTimestamp == nil && seat.Home.Touches(seat.Domains, placed.Position()) {
			return true
		}
	}
	return false
}

// couldEverRun reports whether a node of the seat's home is selected by the member and large enough for it.
func couldEverRun(view *podview.View, seat seats.Seat) bool {
	n := newNeeds(view.Moment, seat.Pod)
	return slices.ContainsFunc(seat.Home.Nodes, func(position int) bool {
		exceeds := func(r request) bool { return r.amount > snapshot.Amount(view.Nodes[position].GetAllocatable(), r.name) }
		return !slices.ContainsFunc(n.requests, exceeds) && n.access.Selects(position)
	})
}

// affinityRule never blocks: no seat satisfies an affinity, so none can demand that a pod join it.
func affinityRule(attracting []seats.Seat) seats.Rule {
	return seats.Rule{
		Name:   "required affinity",
		Yields: len(attracting) > 0,
		Seats:  func() []seats.Seat { return attracting },
		Displaced: func(position int) []seats.Seat {
			return slices.DeleteFunc(slices.Clone(attracting), func(seat seats.Seat) bool { return seat.Home.Touches(seat.Domains, position) })
		},
	}
}
