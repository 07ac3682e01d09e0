package spread

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// unevenVolume describes a new volume that misses the zone that it should have had, which is permanent.
func (r *ranking) unevenVolume(position int) string {
	if r.NewVolume == "" {
		return ""
	}
	chosen, missed := r.zones.Of[position], ""
	if better, ok := r.betterZone(chosen); ok {
		missed = fmt.Sprintf("%s, which has %d: %s", r.zoneName(better), r.inZone[better].members, r.whyNot(better))
	} else if r.GotNoOtherZone && r.inZone[chosen].members > 0 {
		missed = "another zone: no autoscaler has added a node in one"
	} else {
		return ""
	}
	return fmt.Sprintf("The volume for claim %s is being made in %s, which has %d other member(s) of %s, and not in %s. "+
		"A volume cannot move. Once that is put right, kubectl zonal rebalance says how to even the group out.",
		r.NewVolume, r.zoneName(chosen), r.inZone[chosen].members, r.Self.Group, missed)
}

// betterZone returns the best zone that would have suited the group better, of those that the pod's node affinity allows.
func (r *ranking) betterZone(chosen int) (int, bool) {
	if !r.choosesZone {
		return reach.None, false
	}
	selected := func(nodes []int) bool { return slices.ContainsFunc(nodes, r.Selects) }
	cost := func(zone int) int { return -r.inZone[zone].members }
	if !r.together {
		cost = r.unevennessAmong(r.zonesInUse(selected).Insert(chosen), inGroup)
	}
	better := slices.DeleteFunc(slices.Collect(maps.Keys(r.candidates)), func(zone int) bool {
		return zone == reach.None || cost(zone) >= cost(chosen) || !selected(r.candidates[zone])
	})
	if len(better) == 0 {
		return reach.None, false
	}
	return slices.MinFunc(better, func(a, b int) int {
		return cmp.Or(cost(a)-cost(b), r.inZone[a].members-r.inZone[b].members, cmp.Compare(r.zoneName(a), r.zoneName(b)))
	}), true
}

// whyNot reads the reason from what the search found in the zone.
func (r *ranking) whyNot(zone int) string {
	if refusals := r.inZone[zone].refusals; refusals > 0 {
		return fmt.Sprintf("the provisioner refused the volume there %d time(s)", refusals)
	}
	refused, open := map[string]int{}, false
	var needed []string
	for _, position := range r.candidates[zone] {
		switch {
		case !r.Selects(position):
		case r.Refused != nil && r.Refused[position] != nil:
			refused[strings.Join(r.Refused[position].Reasons(), ", ")]++
		case r.Harm(position) > 0:
			needed = append(needed, memberNames(r.Displaced(position))...)
		default:
			open = true
		}
	}
	switch {
	case open && r.Pod.Status.NominatedNodeName != "":
		return "an earlier attempt nominated the pod to node " + r.Pod.Status.NominatedNodeName
	case open && r.Refused == nil:
		return "a filter, an extender or the pod's own preferences ruled it out"
	case open:
		return "the pod's own preferences rank that zone lower"
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(refused)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", refused[reason], reason))
	}
	if needed != nil {
		reasons = append(reasons, "a place there would leave absent member "+diagnosis.List(needed)+" no way back")
	}
	return "in that zone, " + strings.Join(reasons, "; ")
}

func seatsThatGaveWay(c *cycle.Cycle, position int) string {
	gaveWay := slices.DeleteFunc(c.Displaced(position), func(seat seats.Seat) bool { return seat.Firmness != seats.GaveWay })
	if len(gaveWay) == 0 {
		return ""
	}
	return fmt.Sprintf("After waiting %s, the pod takes the place that was kept for absent member %s, which may need another node when it comes back.",
		c.Settings.SeatTimeout, diagnosis.List(memberNames(gaveWay)))
}

func memberNames(all []seats.Seat) []string {
	names := make([]string, len(all))
	for i, seat := range all {
		names[i] = seat.Member.Name
	}
	return names
}
