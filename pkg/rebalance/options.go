package rebalance

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// newZones stand for the zone to open in a cluster that has one or two. With three, one can fail and leave a majority.
var newZones = map[int]string{1: "a-second-zone", 2: "a-third-zone"}

// option is a member that would leave the group more even by going elsewhere.
type option struct {
	member  quorum.Member
	rebuild bool
	// zones are where it should go. A zone without a name stands for a cluster that has none.
	zones []string
	// helps reports whether a place would do.
	helps func(zone, node string) bool
}

// likeness is the same for options whose rehearsals would end alike.
type likeness struct {
	workload members.Ref
	from, to string
	rebuild  bool
	home     reach.HomeKey
}

func (o option) likeness() likeness {
	l := likeness{workload: o.member.Workload, from: o.member.Zone, to: strings.Join(o.zones, "\x00"), rebuild: o.rebuild}
	if !o.rebuild {
		l.home = reach.HomeKeyOf(o.member.Claims)
	}
	return l
}

// layout counts the members in each zone that has a node.
func (r *rehearsal) layout() map[string]int {
	counts, held := map[string]int{}, r.group.ByZone()
	for _, zone := range r.now.Topology.Zones().Names {
		counts[zone] = len(held[zone])
	}
	return counts
}

// options returns what is worth a rehearsal, best first: into the emptiest zones, then into fuller ones, then off a node that holds a majority.
func (r *rehearsal) options() (options []option) {
	counts, critical := r.layout(), len(r.group.CriticalZones()) > 0
	if zone, wanted := newZones[len(counts)]; wanted && critical {
		counts[zone] = 0
	}
	for _, level := range slices.Compact(slices.Sorted(maps.Values(counts))) {
		options = append(options, r.intoZonesWith(level, counts, critical)...)
	}
	options = append(options, r.offCriticalNodes(counts)...)
	return slices.DeleteFunc(options, func(o option) bool { return r.only != "" && o.member.Name != r.only })
}

// intoZonesWith returns the options for the zones that have so many members. Only a majority is worth opening a zone to the group.
func (r *rehearsal) intoZonesWith(level int, counts map[string]int, critical bool) (options []option) {
	targets := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(zone string) bool { return counts[zone] != level })
	open := map[members.Ref][]string{}
	for _, m := range r.group.Members {
		if m.Health == "" || counts[m.Zone] < level+2 {
			continue
		}
		if _, known := open[m.Workload]; !known {
			open[m.Workload] = slices.DeleteFunc(slices.Clone(targets), func(zone string) bool { return !critical && !r.isOpen(zone, m) })
		}
		o := option{member: m, zones: open[m.Workload], helps: func(zone, _ string) bool { return zone != "" && counts[zone] <= level }}
		if reached := slices.DeleteFunc(slices.Clone(o.zones), func(zone string) bool { return !r.reaches(m, zone) }); len(reached) > 0 {
			o.zones = reached
		} else {
			o.rebuild = true
		}
		if len(o.zones) > 0 {
			options = append(options, o)
		}
	}
	return r.cheapestFirst(options, counts)
}

func (r *rehearsal) offCriticalNodes(counts map[string]int) (options []option) {
	held := r.group.ByNode()
	for _, crowded := range r.group.CriticalNodes() {
		for _, m := range held[crowded] {
			options = append(options, option{
				member: m, zones: []string{m.Zone}, rebuild: r.now.Topology.Home(pinning(m)...).Local(),
				helps: func(zone, node string) bool {
					return len(held[node])+2 <= len(held[crowded]) && (zone == m.Zone || (zone != "" && counts[zone] < counts[m.Zone]))
				},
			})
		}
	}
	return r.cheapestFirst(options, counts)
}

// cheapestFirst takes from the fullest zone, which needs the fewest steps. The last ordinal leaves the first ones even.
func (r *rehearsal) cheapestFirst(options []option, counts map[string]int) []option {
	onNode, costs := r.group.ByNode(), map[*members.Member]int{}
	for _, o := range options {
		costs[o.member.Member] = o.cost()
	}
	slices.SortFunc(options, func(a, b option) int {
		return cmp.Or(counts[b.member.Zone]-counts[a.member.Zone], costs[a.member.Member]-costs[b.member.Member], len(onNode[b.member.Node])-len(onNode[a.member.Node]),
			b.member.Ordinal-a.member.Ordinal, cmp.Compare(b.member.Name, a.member.Name))
	})
	return options
}

// cost puts first the members that keep their data, and of those alike the ones that need no failover.
func (o option) cost() (cost int) {
	pod := o.member.Pod()
	switch {
	case pod == nil:
		return 0
	case keepsDataOnNode(o.member):
		cost = 4
	case o.rebuild:
		cost = 2
	}
	for key, value := range pod.Labels {
		if strings.HasSuffix(strings.ToLower(key), "role") && slices.Contains([]string{"primary", "master", "leader"}, strings.ToLower(value)) {
			return cost + 1
		}
	}
	return cost
}

// isOpen reports whether a zone has a node that is meant for the member, though it may be full or cordoned.
func (r *rehearsal) isOpen(zone string, m quorum.Member) bool {
	if m.Pod() == nil {
		return false
	}
	access := r.now.AccessOf(m.Pod())
	return slices.ContainsFunc(r.now.Topology.Zones().Named(zone), func(position int) bool { return access.Readiness(position) != snapshot.Closed })
}

// reaches reports whether the member's volumes can be used in a zone.
func (r *rehearsal) reaches(m quorum.Member, zone string) bool {
	zones, home := r.now.Topology.Zones(), r.now.Topology.Home(pinning(m)...)
	return !home.Tied() || (zones.Named(zone) != nil && home.Touches(zones, zones.Named(zone)[0]))
}
