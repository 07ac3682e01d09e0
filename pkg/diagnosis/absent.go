package diagnosis

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// An absent member that has no room now keeps none, so no filter speaks of it. It is first in line for any that a remedy makes.

const roomWanted = "an absent member may need that room too"

// absentSiblings counts, up to most, the seats of the pod's group that it would have to leave alone, in the homes that pass a test.
func (e *exam) absentSiblings(most int, in func(home *reach.Set) bool) (count int) {
	away := &e.Group().Away
	for i := 0; e.HasChoiceOfNode() && i < len(away.Keys); i++ {
		if !in(away.Keys[i].Home) {
			continue
		}
		for _, sibling := range away.Values[i] {
			if seat, ok := e.SeatOf(sibling); ok && seat.Blocks() {
				if count++; count == most {
					return count
				}
			}
		}
	}
	return count
}

func (e *exam) hasAbsentSibling(in func(home *reach.Set) bool) bool {
	return e.absentSiblings(1, in) > 0
}

// roomIsWanted is empty unless room on a node may be kept for an absent member.
func (e *exam) roomIsWanted(position int) string {
	wants := func(home *reach.Set) bool {
		return home.Has(position) && (home.Narrower(e.Home) || e.Self.Template == nil)
	}
	if (e.RoomIsContested != nil && e.RoomIsContested(position)) || e.hasAbsentSibling(wants) {
		return roomWanted
	}
	return ""
}

// aheadIn counts the absent siblings that would want a new node beside this one. It assumes that they are like this pod.
func (e *exam) aheadIn(position int) (ahead int) {
	zones := e.Topology.Zones()
	if e.Self.Template == nil {
		ahead = e.absentSiblings(math.MaxInt, func(home *reach.Set) bool { return !home.Local() && home.Touches(zones, position) })
	}
	if ahead == 0 || len(e.Info.GetRequiredAffinityTerms()) > 0 {
		return ahead
	}
	for _, other := range zones.Nodes[zones.Of[position]] {
		if ahead > 0 && e.Selects(other) && e.plainObstacle(other) == "" && !e.isAtMaxPerNode(other) {
			ahead--
		}
	}
	return ahead
}

// newNodeIsWanted is for a node that is like none of the present ones. It is empty unless an absent sibling may need it too.
func (e *exam) newNodeIsWanted() string {
	if e.Self.Template == nil && e.hasAbsentSibling(func(home *reach.Set) bool { return !home.Local() }) {
		return roomWanted
	}
	return ""
}

// oneToANode reports whether pods like this one may be unable to share a node.
func (e *exam) oneToANode() bool {
	return e.caps().PerNode > 0 || slices.Contains(e.ruleKeys(), v1.LabelHostname) || len(util.GetHostPorts(e.Pod)) > 0
}

// seatsUnchecked is empty unless a seat may keep the pod off a node on which the filters have given no verdict.
func (e *exam) seatsUnchecked(position int) string {
	if position != reach.None && e.hasAbsentSibling(func(home *reach.Set) bool {
		return home.Has(position) || (e.hasWideRules() && home.Touches(e.Topology.Zones(), position))
	}) {
		return roomWanted
	}
	return ""
}
