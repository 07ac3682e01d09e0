// Package rebalance says how a group's members fall into zones.
package rebalance

import (
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Balance leaves out presumed and dormant members.
type Balance struct {
	// InZone holds the members that are tied to a zone or run in it.
	InZone map[int][]seats.Location
	// Size counts those and the members that have no zone yet.
	Size int
}

// BalanceOf counts a group. One that is meant to stay in one zone has no balance: other groups are its replicas.
func BalanceOf(group []seats.Location, index *members.Index) Balance {
	b := Balance{InZone: map[int][]seats.Location{}}
	if i := slices.IndexFunc(group, func(l seats.Location) bool { return l.Pod() != nil }); i >= 0 && index.StaysTogether(group[i].Pod(), group[i].Group) {
		return b
	}
	for _, l := range group {
		if !l.State.Counts() && (l.State != seats.Unplaced || (!l.Wanted() && !l.HasLivePod())) {
			continue
		}
		b.Size++
		if l.Zone != reach.None {
			b.InZone[l.Zone] = append(b.InZone[l.Zone], l)
		}
	}
	return b
}

// CriticalZones returns the zones without which half of the group or less would be left.
// A stateless group has no quorum to lose, and a pair in two zones can do no better.
func (b Balance) CriticalZones() (zones []int) {
	for zone, held := range b.InZone {
		if len(held) >= 2 && 2*len(held) >= b.Size && slices.ContainsFunc(held, seats.Location.Stateful) {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones
}
