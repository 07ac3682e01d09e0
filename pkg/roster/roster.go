package roster

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Roster counts some members by where they are. Callers must not change it.
type Roster struct {
	// InZone has reach.None for the nodes without a zone.
	InZone, OnNode catalog.Table[int, Count]
	// Ordinals are sorted by ordinal and zone.
	Ordinals []Ordinal
	// Away holds the members that keep a seat. Those under one key are interchangeable.
	Away catalog.Tally[Likeness, *members.Member]
	// Known counts the members that have a place or a pod, and Wanted those with a place that their StatefulSet wants.
	Known, Wanted int

	scope     Scope
	locations catalog.Table[members.ID, seats.Location]
	// expected holds the node that an absent member has just left.
	expected map[members.ID]int
	// lapses holds when time alone moves a member.
	lapses     catalog.Table[members.ID, time.Time]
	firstLapse time.Time
	// stale holds the members to locate again, with nil for one that has gone.
	stale map[members.ID]*members.Member
	// The members were located at this time, on these nodes.
	at          time.Time
	topology    *reach.Topology
	nodeVersion int
}

// Count is the members of one zone, node or ordinal.
type Count struct {
	// Members are present or absent. One that is being scaled away is Dormant already.
	Members, Presumed, Dormant int32
	// Present counts those that have a pod there, whether or not they are being scaled away.
	Present int32
	// Options counts the absent members whose volumes reach this zone among others.
	Options int32
}

// Plus adds another count so many times.
func (c Count) Plus(other Count, times int32) Count {
	return Count{
		c.Members + times*other.Members, c.Presumed + times*other.Presumed, c.Dormant + times*other.Dormant,
		c.Present + times*other.Present, c.Options + times*other.Options,
	}
}

// Ordinal counts the members that have an ordinal and are in a zone.
type Ordinal struct {
	Ordinal, Zone int
	Count
}

// Likeness is a home, and what a member needs there.
type Likeness struct {
	Home  *reach.Set
	Needs members.Needs
}

// Locations lists the members, in no order.
func (r *Roster) Locations() []seats.Location { return r.locations.Values }

// RunsAs reports whether a member is counted as present, with this pod.
func (r *Roster) RunsAs(id members.ID, pod *v1.Pod) bool {
	l := r.locations.Get(id)
	return l.State == seats.Present && l.Pod().UID == pod.UID
}

// OrdinalsIn returns the part of Ordinals from one ordinal up to, but without, another.
func (r *Roster) OrdinalsIn(from, to int) []Ordinal {
	first, _ := r.findOrdinal(from, reach.None)
	end, _ := r.findOrdinal(to, reach.None)
	return r.Ordinals[first:end]
}

func (r *Roster) findOrdinal(ordinal, zone int) (int, bool) {
	return slices.BinarySearchFunc(r.Ordinals, Ordinal{Ordinal: ordinal, Zone: zone}, func(a, b Ordinal) int {
		return cmp.Or(cmp.Compare(a.Ordinal, b.Ordinal), cmp.Compare(a.Zone, b.Zone))
	})
}

func (r *Roster) add(at seats.Moment, m *members.Member) {
	if !r.scope.has(m) {
		return
	}
	l := at.Locate(m)
	if l.Home != nil && at.Settings.IgnoreAbsent {
		l = seats.Location{Member: m, Node: reach.None, Zone: reach.None}
	}
	*r.locations.Edit(m.ID) = l
	if l.State == seats.Absent && l.Node == reach.None {
		if last := at.LastNodeOf(m); last != reach.None {
			r.expected[m.ID] = last
		}
	}
	if lapse, ok := at.NextLapse(l); ok {
		if *r.lapses.Edit(m.ID) = lapse; len(r.lapses.Keys) == 1 || lapse.Before(r.firstLapse) {
			r.firstLapse = lapse
		}
	}
	if r.count(l, 1); l.KeepsSeat() {
		r.Away.Add(Likeness{l.Home, m.Template.Needs}, m)
	}
}

// remove returns the member as it was counted, or nil.
func (r *Roster) remove(id members.ID) *members.Member {
	l := r.locations.Get(id)
	if l.Member == nil {
		return nil
	}
	if r.count(l, -1); l.KeepsSeat() {
		r.Away.Remove(Likeness{l.Home, l.Template.Needs}, l.Member)
	}
	r.locations.Delete(id)
	r.lapses.Delete(id)
	delete(r.expected, id)
	return l.Member
}

// count adds a member, or with -1 takes it away.
func (r *Roster) count(l seats.Location, sign int32) {
	if l.State != seats.Unplaced || l.HasLivePod() {
		r.Known += int(sign)
	}
	if l.State.Counts() && l.Wanted() {
		r.Wanted += int(sign)
	}
	zones := r.topology.Zones()
	if last, ok := r.expected[l.ID]; ok {
		l.Node, l.Zone = last, zones.Of[last]
	}
	if l.Zone == reach.None && l.Node == reach.None {
		if l.State == seats.Absent {
			for zone := range l.Home.Span(zones).Nodes {
				change(&r.InZone, zone, Count{Options: 1}, sign)
			}
		}
		return
	}
	one := countOf(l)
	if change(&r.InZone, l.Zone, one, sign); l.Node != reach.None {
		change(&r.OnNode, l.Node, one, sign)
	}
	if l.Ordinal >= 0 {
		i, found := r.findOrdinal(l.Ordinal, l.Zone)
		if !found {
			r.Ordinals = slices.Insert(r.Ordinals, i, Ordinal{Ordinal: l.Ordinal, Zone: l.Zone})
		}
		if r.Ordinals[i].Count = r.Ordinals[i].Plus(one, sign); r.Ordinals[i].Count == (Count{}) {
			r.Ordinals = slices.Delete(r.Ordinals, i, i+1)
		}
	}
}

func countOf(l seats.Location) Count {
	switch {
	case l.State == seats.Present && l.Expectation == members.Retired:
		return Count{Present: 1, Dormant: 1}
	case l.State == seats.Present:
		return Count{Present: 1, Members: 1}
	case l.State == seats.Absent:
		return Count{Members: 1}
	case l.State == seats.Presumed:
		return Count{Presumed: 1}
	}
	return Count{Dormant: 1}
}

func change(counts *catalog.Table[int, Count], key int, by Count, sign int32) {
	count := counts.Edit(key)
	if *count = count.Plus(by, sign); *count == (Count{}) {
		counts.Delete(key)
	}
}

// update locates again the members that have changed, and those that time or a change of nodes may have moved.
func (r *Roster) update(at seats.Moment) {
	again := func(id members.ID) {
		if _, changed := r.stale[id]; !changed {
			r.stale[id] = r.locations.Get(id).Member
		}
	}
	if len(r.lapses.Keys) > 0 && !at.Now.Before(r.firstLapse) {
		r.firstLapse = slices.MaxFunc(r.lapses.Values, time.Time.Compare)
		for i, lapse := range r.lapses.Values {
			if !at.Now.Before(lapse) {
				again(r.lapses.Keys[i])
			} else if lapse.Before(r.firstLapse) {
				r.firstLapse = lapse
			}
		}
	}
	if rewound := at.Now.Before(r.at); rewound || r.nodeVersion != at.NodeVersion {
		renumbered := !slices.Equal(r.topology.Zones().Names, at.Topology.Zones().Names)
		for _, l := range r.locations.Values {
			// A member with several pods may be about to count on another's node.
			if renumbered || l.State != seats.Present || len(l.Pods) > 1 || !at.Topology.Holds(l.Node, r.topology.Node(l.Node)) {
				again(l.ID)
			}
		}
	}
	for id := range r.stale {
		r.remove(id)
	}
	r.at, r.topology, r.nodeVersion = at.Now, at.Topology, at.NodeVersion
	for _, m := range r.stale {
		if m != nil {
			r.add(at, m)
		}
	}
	// Walking a map takes as long as it has ever been large.
	r.stale = map[members.ID]*members.Member{}
}

// New counts those of some members that the scope has, once. It sorts them in place.
func New(at seats.Moment, scope Scope, all []*members.Member) *Roster {
	r := &Roster{
		scope: scope, expected: map[members.ID]int{}, stale: map[members.ID]*members.Member{},
		at: at.Now, topology: at.Topology, nodeVersion: at.NodeVersion,
	}
	// In this order, no ordinal has to make room for another.
	slices.SortFunc(all, func(a, b *members.Member) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	for _, m := range all {
		r.add(at, m)
	}
	return r
}
