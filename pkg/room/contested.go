package room

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const (
	// fewSeats are planned without first asking whether there is ample room.
	fewSeats = 32
	// mostForAPreference is the largest plan that is made for the sake of seats that yield.
	mostForAPreference = 64
)

// batch is members with the same home and needs.
type batch struct {
	members.Cohort
	home *reach.Set
	// listed is nil for one of the index's cohorts.
	listed []*members.Member
}

// contestedSeats returns the seats that may compete with the pod for nodes, most important first.
// If all have one node, and there are many, most are left in the lodgers.
func contestedSeats(view *podview.View, roaming []*members.Member) (contested []seats.Seat, _ lodgers) {
	seen := map[*members.Template]bool{}
	add := func(all []*members.Member) {
		for _, m := range all {
			if seat, ok := view.SeatInRoom(m); ok && !seen[m.Template] {
				seen[m.Template] = true
				contested = append(contested, seat)
			}
		}
	}
	add(roaming)
	near, local := nearbyBatches(view, len(roaming) > 0)
	if local.count <= mostForAPreference {
		near, local = append(near, local.batches(view)...), lodgers{}
	}
	near = withoutAmpleRoom(view, near, local)
	// A member that has a choice of nodes may want any lodger's.
	if len(roaming) > 0 || slices.ContainsFunc(near, func(b batch) bool { return len(b.home.Nodes) > 1 }) {
		near, local = append(near, local.batches(view)...), lodgers{}
	}
	for _, b := range near {
		if b.listed == nil {
			b.listed = view.Index().InCohort(b.Cohort)
		}
		add(b.listed)
	}
	if len(contested)+local.count > mostForAPreference {
		contested = slices.DeleteFunc(contested, func(seat seats.Seat) bool { return seat.Firmness == seats.Yielding })
	}
	slices.SortFunc(contested, byImportance)
	return contested, local
}

func byImportance(a, b seats.Seat) int {
	return cmp.Or(cmp.Compare(b.Firmness, a.Firmness), cmp.Compare(a.Member.Ordinal, b.Member.Ordinal), cmp.Compare(a.Member.Name, b.Member.Name))
}

// nearbyBatches returns those whose home overlaps the pod's. Siblings that live elsewhere are
// included if a nearby one could be pushed towards them.
func nearbyBatches(view *podview.View, pushes bool) (near []batch, local lodgers) {
	var far []batch
	for _, b := range siblingBatches(view) {
		if !b.home.Overlaps(view.Home) {
			far = append(far, b)
			continue
		}
		near, pushes = append(near, b), pushes || (b.home != view.Home && !b.home.Narrower(view.Home))
	}
	if pushes {
		near = append(near, far...)
	}
	for cohort := range view.Index().Cohorts(view.SeatsLapsedBy()) {
		switch home := view.Topology.ExpectedHomeOf(cohort.Home, func() []reach.Claim { return cohort.Sample.Claims }); {
		case len(home.Nodes) == 1:
			if view.Home.Has(home.Nodes[0]) {
				local.add(view, cohort, home.Nodes[0])
			}
		case home.Overlaps(view.Home):
			near = append(near, batch{Cohort: cohort, home: home})
		}
	}
	return near, local
}

// siblingBatches is apart from the cohorts, which forget a member once its seat has lapsed for other groups.
func siblingBatches(view *podview.View) (batches []batch) {
	if !view.Self.Group.Replicated() {
		return nil
	}
	group := view.Group()
	for i, alike := range group.Away.Values {
		cohort := members.Cohort{Sample: alike[0], Size: len(alike), Mixed: view.Self.Group != view.Self.Workload}
		if template := alike[0].Template; cohort.Mixed || template.HasCaps() || len(template.GetRequiredAntiAffinityTerms()) > 0 {
			cohort.Rivals = 1 + len(view.Siblings())
		}
		batches = append(batches, batch{cohort, group.Away.Keys[i].Home, alike})
	}
	return batches
}

// nodesLostTo bounds the nodes of a batch's home that other members and pods close to one of its own.
func nodesLostTo(view *podview.View, b batch, seatsNearby int) int {
	template := b.Sample.Template
	most := max(b.Rivals, view.Pods.AtMost(template.GetRequiredAntiAffinityTerms()...))
	if b.Mixed || template.HasCaps() || most <= seatsNearby {
		return most
	}
	// Most of a large group lives elsewhere.
	lost, closed := seatsNearby, make([]bool, len(view.Nodes))
	for pods, key := range view.Repellers(template) {
		if key != v1.LabelHostname {
			return most
		}
		for _, position := range pods.Keys {
			if !closed[position] && b.home.Has(position) {
				closed[position], lost = true, lost+1
			}
		}
	}
	return min(most, lost)
}

// withoutAmpleRoom drops the batches whose home has room for every seat of every batch, each counted as large as the
// largest, even without the pod's node and a node for each rival. Those can be placed last, whatever else happens.
func withoutAmpleRoom(view *podview.View, batches []batch, local lodgers) []batch {
	total, templates := local.count, slices.Clone(local.templates.Values)
	for _, b := range batches {
		total, templates = total+b.Size, append(templates, b.Sample.Template)
	}
	if total <= fewSeats {
		return batches
	}
	largest := v1.ResourceList{}
	for _, template := range templates {
		for name, amount := range template.GetPod().Spec.Containers[0].Resources.Requests {
			if amount.Cmp(largest[name]) > 0 {
				largest[name] = amount
			}
		}
	}
	envelope := requestsOf(largest)
	return slices.DeleteFunc(batches, func(b batch) bool {
		if len(b.home.Nodes) == 1 {
			return false
		}
		spare := 1 + nodesLostTo(view, b, total)
		if len(b.home.Nodes) <= spare {
			return false
		}
		needs, slots, most := newNeeds(view.Moment, b.Sample.Template), 0, 0
		for _, position := range b.home.Nodes {
			node := view.Nodes[position]
			if !needs.fitsOn(node, nil) || !needs.access.Admits(position) {
				continue
			}
			here := node.GetAllocatable().GetAllowedPodNumber() - len(node.GetPods())
			for _, r := range envelope {
				here = min(here, int(snapshot.Free(node, r.name)/r.amount))
			}
			if here < 1 || len(needs.ports) > 0 {
				here = 1
			}
			if slots, most = slots+here, max(most, here); slots-spare*most >= total {
				return true
			}
		}
		return false
	})
}
