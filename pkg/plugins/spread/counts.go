package spread

import (
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// count is what a zone or a node holds.
type count struct {
	// members are the group's, and own those of them that are in the pod's workload.
	members, own                          int
	options, presumed, dormant, relatives int
	refusals                              int
	// last is true for the node that the pod's member has just left.
	last bool
}

// spot is where another member counts for spreading.
type spot struct {
	seats.Location
	// inAZone tells a member on a node without a zone from one whose zone is open.
	inAZone bool
}

// spotOf expects a member back on the node that it has just left, and one that is being scaled away to go.
func spotOf(view *podview.View, l seats.Location) spot {
	if l.State == seats.Absent && l.Node == reach.None {
		if last := view.LastNodeOf(l.Member); last != reach.None {
			l.Node, l.Zone = last, view.Topology.Zones().Of[last]
		}
	}
	if l.State == seats.Present && l.Expectation == members.Retired {
		l.State = seats.Dormant
	}
	return spot{l, l.Zone != reach.None || l.Node != reach.None}
}

func (r *ranking) countMembers() {
	for _, sibling := range r.Siblings() {
		s := spotOf(r.View, sibling)
		r.add(s, func(c *count) {
			switch {
			case s.State == seats.Dormant:
				c.dormant++
			case s.State == seats.Presumed:
				c.presumed++
			case s.Workload == r.Self.Workload:
				c.members, c.own = c.members+1, c.own+1
			default:
				c.members++
			}
		})
		if s.State == seats.Absent && !s.inAZone {
			for zone := range s.Home.Span(r.zones).Nodes {
				c := r.inZone[zone]
				c.options++
				r.inZone[zone] = c
			}
		}
	}
	for _, relative := range r.Relatives() {
		if s := spotOf(r.View, relative); s.State.Counts() {
			r.add(s, func(c *count) { c.relatives++ })
		}
	}
	for position, times := range r.Refusals {
		r.add(spot{seats.Location{Node: position, Zone: r.zones.Of[position]}, true}, func(c *count) { c.refusals += times })
	}
}

func (r *ranking) add(s spot, change func(*count)) {
	if s.inAZone {
		c := r.inZone[s.Zone]
		change(&c)
		r.inZone[s.Zone] = c
	}
	if s.Node != reach.None && r.candidates[s.Zone] != nil {
		c := r.onNode[s.Node]
		change(&c)
		r.onNode[s.Node] = c
	}
}
