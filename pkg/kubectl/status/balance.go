package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

func checkBalance(ref members.Ref, group []seats.Location, index *members.Index, moment seats.Moment) []Finding {
	if !slices.ContainsFunc(group, seats.Location.Stateful) {
		return nil
	}
	balance, zoneNames := rebalance.BalanceOf(group, index), moment.Topology.Zones().Names
	finding := Finding{Kind: UnevenGroup, Namespace: ref.Namespace, Subject: ref.String(), Message: "its members are uneven over the zones"}
	critical := balance.CriticalZones()
	if len(critical) > 0 {
		var zones []string
		for _, zone := range critical {
			zones = append(zones, zoneNames[zone])
		}
		finding.Kind = MajorityInOneZone
		finding.Message = fmt.Sprintf("it loses its majority with %s, which holds %d of its %d members",
			strings.Join(slices.Sorted(slices.Values(zones)), " or "), len(balance.InZone[critical[0]]), balance.Size)
	}
	var restarts, rebuilds, steps []string
	for _, m := range movesToEvenOut(balance, moment.Topology, usableZones(group, moment)) {
		if m.keepsItsData {
			restarts = append(restarts, m.member+" to "+m.zone)
		} else {
			finding.Rebuild, rebuilds = append(finding.Rebuild, m.member), append(rebuilds, m.member+" in "+m.zone)
		}
	}
	if restarts != nil {
		steps = append(steps, "move "+diagnosis.List(restarts)+", one at a time, by deleting only the pod")
	}
	if rebuilds != nil {
		steps = append(steps, "rebuild "+diagnosis.List(rebuilds)+", one at a time, by deleting the member's claims and pod")
	}
	switch {
	case steps != nil:
		finding.Message += "; to even it out, " + strings.Join(steps, ", and ")
	case len(critical) > 0:
		finding.Message += "; no rebuild would help, so it takes a usable node in another zone or another number of replicas"
	default:
		return nil
	}
	return []Finding{finding}
}

// usableZones returns, for each workload of the group, the zones with a node that is open to its pods.
func usableZones(group []seats.Location, moment seats.Moment) map[members.Ref][]int {
	models := map[members.Ref]*v1.Pod{}
	for _, s := range group {
		if models[s.Workload] = cmp.Or(models[s.Workload], s.Pod()); models[s.Workload] == nil && s.Set != nil {
			models[s.Workload] = members.PodOf(s.Set, s.Ordinal)
		}
	}
	usable := map[members.Ref][]int{}
	for workload, pod := range models {
		access := moment.AccessOf(cmp.Or(pod, &v1.Pod{}))
		for zone, nodes := range moment.Topology.Zones().Nodes {
			if slices.ContainsFunc(nodes, access.Admits) {
				usable[workload] = append(usable[workload], zone)
			}
		}
	}
	return usable
}

type move struct {
	member, zone string
	// keepsItsData is true if the member's volumes reach the zone already.
	keepsItsData bool
}

// movesToEvenOut returns the fewest moves: first of members that keep their data, and last ordinal first.
func movesToEvenOut(balance rebalance.Balance, topology *reach.Topology, usable map[members.Ref][]int) (moves []move) {
	zones, held := topology.Zones(), maps.Clone(balance.InZone)
	type option struct{ index, to, rebuilds int }
	for len(held) > 0 {
		from := slices.MaxFunc(slices.Collect(maps.Keys(held)), func(a, b int) int {
			return cmp.Or(len(held[a])-len(held[b]), cmp.Compare(zones.Names[a], zones.Names[b]))
		})
		var options []option
		for i, s := range held[from] {
			for _, to := range usable[s.Workload] {
				if len(held[from])-len(held[to]) <= 1 {
					continue
				}
				o := option{i, to, 1}
				if topology.Home(s.Claims...).Touches(zones, zones.Nodes[to][0]) {
					o.rebuilds = 0
				}
				options = append(options, o)
			}
		}
		if options == nil {
			break
		}
		best := slices.MinFunc(options, func(a, b option) int {
			return cmp.Or(len(held[a.to])-len(held[b.to]), a.rebuilds-b.rebuilds, cmp.Compare(zones.Names[a.to], zones.Names[b.to]), b.index-a.index)
		})
		moved := held[from][best.index]
		held[from], held[best.to] = slices.Delete(slices.Clone(held[from]), best.index, best.index+1), append(slices.Clip(held[best.to]), moved)
		moves = append(moves, move{moved.Name, zones.Names[best.to], best.rebuilds == 0})
	}
	return moves
}
