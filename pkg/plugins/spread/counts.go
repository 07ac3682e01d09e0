package spread

import (
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// count is what a zone holds.
type count struct {
	// members are the group's, and own those of them that are in the pod's workload.
	members, own                          int
	options, presumed, dormant, relatives int
	refusals                              int
}

// level is what a node holds.
type level struct {
	members, dormant, relatives, refusals int32
	// last is true for the node that the pod's member has just left.
	last bool
}

func (r *ranking) countZones() {
	change := func(zone int, edit func(*count)) {
		c := r.inZone[zone]
		if edit(&c); c != (count{}) {
			r.inZone[zone] = c
		}
	}
	for i, zone := range r.group.InZone.Keys {
		change(zone, func(c *count) {
			in := r.group.InZone.Values[i]
			c.members, c.own = int(in.Members), int(r.workload.InZone.Get(zone).Members)
			c.options, c.presumed, c.dormant = int(in.Options), int(in.Presumed), int(in.Dormant)
		})
	}
	for i, zone := range r.family.InZone.Keys {
		change(zone, func(c *count) {
			c.relatives = int(r.family.InZone.Values[i].Members - r.familyInGroup.InZone.Get(zone).Members)
		})
	}
	for position, times := range r.refusals {
		change(r.zones.Of[position], func(c *count) { c.refusals += times })
	}
}

func (r *ranking) countNodes() {
	levels := r.onNode
	clear(levels)
	for i, position := range r.group.OnNode.Keys {
		own := r.group.OnNode.Values[i]
		levels[position] = level{members: own.Members, dormant: own.Presumed + own.Dormant}
	}
	for i, position := range r.family.OnNode.Keys {
		levels[position].relatives = r.family.OnNode.Values[i].Members
	}
	for i, position := range r.familyInGroup.OnNode.Keys {
		levels[position].relatives -= r.familyInGroup.OnNode.Values[i].Members
	}
	for position, times := range r.refusals {
		levels[position].refusals = int32(times)
	}
	if r.LastNode != reach.None {
		levels[r.LastNode].last = true
	}
}
