// Package seats is the only answer to who is away, where, how firmly and until when.
// It is pure: it is given the members, the placed pods and the time.
package seats

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// State says how a member counts.
type State int

const (
	// Unplaced members have neither a node nor a home, and count nowhere.
	Unplaced State = iota
	// Present members count on the node that their pod is on, or is about to be.
	Present
	// Absent members are surely coming back, and count at home.
	Absent
	// Presumed members are an operator's claims whose pod we have not seen. They may be restarting, or left from a scale-down.
	Presumed
	// Dormant members block nothing, and only break ties.
	Dormant
)

func (s State) String() string {
	return [...]string{"unplaced", "running", "absent", "presumed", "dormant"}[s]
}

// Counts reports whether the member is one of the copies that its group's evenness and majority are about.
func (s State) Counts() bool { return s == Present || s == Absent }

// Location is where a member counts.
type Location struct {
	*members.Member
	State State
	// Node and Zone are reach.None unless the member is in just one.
	Node, Zone int
	// Home is set unless the member is Present or Unplaced.
	Home *reach.Set
}

// KeepsSeat reports whether the member has a seat, at least against its own group.
func (l Location) KeepsSeat() bool {
	return (l.State == Absent || l.State == Presumed) && l.Template != nil && len(l.Home.Nodes) > 0
}

// Moment is the cluster at one time.
type Moment struct {
	*snapshot.Snapshot
	Settings *config.Settings
	Now      time.Time
}

// Locate finds where a member counts.
func (at Moment) Locate(m *members.Member) Location {
	zones := at.Topology.Zones()
	for _, pod := range m.Pods {
		if position, ok := at.nodeOf(pod); ok {
			return Location{Member: m, State: Present, Node: position, Zone: zones.Of[position]}
		}
	}
	location := Location{Member: m, Node: reach.None, Zone: reach.None}
	if home := at.Topology.ExpectedHome(m.Claims...); home.Tied() {
		location.State, location.Home, location.Zone = at.stateAway(m), home, home.Only(zones)
		if len(home.Nodes) == 1 {
			location.Node = home.Nodes[0]
		}
	}
	return location
}

// Groups locates members and sorts them into their groups.
func (at Moment) Groups(all []*members.Member) map[members.Ref][]Location {
	groups := map[members.Ref][]Location{}
	for _, m := range all {
		groups[m.Group] = append(groups[m.Group], at.Locate(m))
	}
	return groups
}

func (at Moment) nodeOf(pod *v1.Pod) (int, bool) {
	if pod.DeletionTimestamp != nil {
		return reach.None, false
	}
	if pod.Spec.NodeName == "" {
		if assumed := at.Find(pod); assumed != nil {
			return assumed.Position(), true
		}
	}
	return at.Topology.Position(members.NodeOf(pod))
}

func (at Moment) stateAway(m *members.Member) State {
	from, ever := at.dormantFrom(m)
	switch {
	case m.Expectation == members.Retired || (ever && !at.Now.Before(from)):
		return Dormant
	case m.Expectation == members.Expected || m.HadPod:
		return Absent
	}
	return Presumed
}

// dormantFrom returns when time alone makes the member dormant, and false if it never does.
func (at Moment) dormantFrom(m *members.Member) (time.Time, bool) {
	return m.PodlessSince.Add(at.Settings.DormantAfter), m.Expectation == members.Undeclared && len(m.Pods) == 0
}

// AccessOf returns the nodes that are open to a pod in this profile.
func (at Moment) AccessOf(pod *v1.Pod) snapshot.Access {
	return at.Snapshot.AccessOf(pod, at.Settings.AddedAffinity)
}

// LastNodeOf returns the node that a member left less than the seat timeout ago, if it can go back there, or reach.None.
func (at Moment) LastNodeOf(m *members.Member) int {
	position, ok := at.Topology.Position(m.Departure.Node)
	if !ok || at.Settings.IgnoreAbsent || !m.Departure.At.After(at.SeatsLapsedBy()) || !at.Topology.Home(m.Claims...).Has(position) {
		return reach.None
	}
	pod := m.Pod()
	if m.Template != nil {
		pod = m.Template.GetPod()
	}
	// A soft taint is how autoscalers and reboot daemons announce a drain.
	if access := at.AccessOf(cmp.Or(pod, &v1.Pod{})); !access.Admits(position) || access.SoftTainted(position) {
		return reach.None
	}
	return position
}

// SeatEnds returns when an absent member's seat stops blocking the pods of other groups, and false if it blocks none now.
func (at Moment) SeatEnds(m *members.Member) (time.Time, bool) {
	end := m.AwaySince.Add(at.Settings.SeatTimeout)
	if from, ever := at.dormantFrom(m); ever && from.Before(end) {
		end = from
	}
	return end, m.Template != nil && at.stateAway(m) == Absent && (!m.Transient || m.HasLivePod()) && at.Now.Before(end)
}

// SeatsLapsedBy returns the time after which a member must have left to still keep a seat against other groups.
func (at Moment) SeatsLapsedBy() time.Time { return at.Now.Add(-at.Settings.SeatTimeout) }

// NextLapse returns when time alone next changes how a member counts, or where it is expected back, and false if it never does.
func (at Moment) NextLapse(l Location) (time.Time, bool) {
	if l.State != Absent && l.State != Presumed {
		return time.Time{}, false
	}
	dormant, ever := at.dormantFrom(l.Member)
	if forgotten := l.Departure.At.Add(at.Settings.SeatTimeout); forgotten.After(at.Now) && (!ever || forgotten.Before(dormant)) {
		return forgotten, true
	}
	return dormant, ever
}

// Runs asks the snapshot, so that the filters see either the member's pod or its seat.
func (at Moment) Runs(m *members.Member) bool {
	for _, pod := range m.Pods {
		if placed := at.Find(pod); placed != nil && placed.Info().GetPod().DeletionTimestamp == nil && members.LongRunning(pod) {
			return true
		}
	}
	return false
}
