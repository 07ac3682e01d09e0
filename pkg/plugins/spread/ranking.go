package spread

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
)

// ranking orders the nodes of a pod's home. Nodes without a zone form one zone, which loses ties.
type ranking struct {
	*cycle.Cycle
	choosesZone, together bool
	zones                 *reach.Domains
	candidates            map[int][]int
	inZone                map[int]count
	zoneRanks             map[int]rank
	// onNode is by position, and nil if the pod is not ranked.
	onNode []level
	// These are empty unless the pod has others to keep apart from.
	group, workload, family, familyInGroup *roster.Roster
	refusals                               map[int]int
}

// newRanking takes over the levels of the last one.
func newRanking(c *cycle.Cycle, levels *[]level) *ranking {
	nobody := &roster.Roster{}
	r := &ranking{Cycle: c, zones: c.Topology.Zones(), group: nobody, workload: nobody, family: nobody, familyInGroup: nobody}
	if !c.Ranked {
		return r
	}
	r.candidates, r.inZone = c.Home.Span(r.zones).Nodes, map[int]count{}
	if c.Spreads() {
		r.group, r.workload, r.refusals = c.Group(), c.Workload(), c.Refusals
		r.family, r.familyInGroup = c.Family()
		r.countZones()
		// Beside a single zone, nothing says that the nodes without one are elsewhere.
		r.choosesZone = len(r.candidates) > 2 || (len(r.candidates) == 2 && r.candidates[reach.None] == nil)
		r.together = r.choosesZone && c.Index().StaysTogether(c.Pod, c.Self.Group)
	}
	*levels = slices.Grow((*levels)[:0], len(c.Nodes))[:len(c.Nodes)]
	r.onNode = *levels
	r.countNodes()
	return r
}

// rankZones ranks the zones once; later calls do nothing.
func (r *ranking) rankZones(anyFeasible func(nodes []int) bool) {
	if r.zoneRanks != nil || !r.choosesZone {
		return
	}
	r.zoneRanks = map[int]rank{}
	group := func(zone int) int { return r.inZone[zone].members }
	workload := func(zone int) int { return r.inZone[zone].own }
	var blocks map[int]blockCount
	if r.Self.Ordinal >= 0 && !r.together && len(r.inZone) > 0 {
		if zones := r.zonesInUse(anyFeasible); len(zones) > 0 {
			group, workload, blocks = r.unevennessAmong(zones, inGroup), r.unevennessAmong(zones, inWorkload), r.countBlocks(len(zones))
		}
	}
	for zone := range r.candidates {
		c, block := r.inZone[zone], blocks[zone]
		z := rank{
			zoneRefusals: c.refusals, groupEvenness: group(zone), workloadEvenness: workload(zone),
			ordinalPrefix: block.prefix, ordinalBlock: block.own, groupMembers: c.members, workloadMembers: c.own,
			zoneOptions: c.options, zonePresumed: c.presumed, zoneRelatives: c.relatives, equalOrdinals: block.equalOrdinals(),
			blockDormant: block.dormant, zoneDormant: c.dormant,
		}
		if r.together {
			z = rank{zoneRefusals: z[zoneRefusals], groupEvenness: -c.members, zonePresumed: -c.presumed, zoneDormant: -c.dormant}
		}
		if zone == reach.None {
			z[noZone] = 1
		}
		r.zoneRanks[zone] = z
	}
}

func (r *ranking) rankIn(zone int, c level) rank {
	n := r.zoneRanks[zone]
	n[nodeRefusals], n[nodeMembers], n[nodeRelatives], n[nodeDormant] = int(c.refusals), int(c.members), int(c.relatives), int(c.dormant)
	if !c.last {
		n[notLastNode] = 1
	}
	return n
}

// rankNodes applies every criterion to feasible nodes.
func (r *ranking) rankNodes(ctx context.Context, nodes []fwk.NodeInfo, weights map[string]int64) ([]rank, *fwk.Status) {
	ranks := make([]rank, len(nodes))
	r.rankZones(func(zone []int) bool { return slices.ContainsFunc(zone, r.SetOf(nodes).Has) })
	for i, node := range nodes {
		position := r.PositionOf(node)
		if r.Ranked {
			ranks[i] = r.rankIn(r.zones.Of[position], r.onNode[position])
		}
		if ranks[i][harm] = r.Harm(position); r.OverCaps != nil {
			ranks[i][overCaps] = r.OverCaps(position)
		}
	}
	if !r.Ranked {
		return ranks, nil
	}
	for _, preference := range r.Preferences {
		scores, status := preference.Score(ctx, nodes)
		if !status.IsSuccess() && !status.IsSkip() {
			return nil, status
		}
		stated := [...]criterion{cycle.AboveEvenness: statedAboveEvenness, cycle.BelowEvenness: statedBelowEvenness}[preference.Precedence]
		for i, score := range scores {
			ranks[i][stated] -= int(score.Score * weights[preference.Plugin])
		}
	}
	return ranks, nil
}

// Tiers implements cycle.Ranking. A zone's nodes are one part that is never copied.
func (r *ranking) Tiers(anyFeasible func(nodes []int) bool) []cycle.Tier {
	r.rankZones(anyFeasible)
	byRank := map[rank]cycle.Tier{}
	for zone, nodes := range r.candidates {
		var levels catalog.Table[level, bool]
		for i, position := range nodes {
			if i == 0 || r.onNode[position] != r.onNode[nodes[i-1]] {
				levels.Edit(r.onNode[position])
			}
		}
		for _, l := range levels.Keys {
			n := r.rankIn(zone, l)
			byRank[n] = cycle.Tier{Parts: append(byRank[n].Parts, nodes), Except: func(position int) bool { return r.onNode[position] != l }}
		}
	}
	var tiers []cycle.Tier
	for _, n := range slices.SortedFunc(maps.Keys(byRank), rank.compare) {
		tiers = append(tiers, byRank[n])
	}
	return tiers
}

// MembersByZone implements cycle.Ranking.
func (r *ranking) MembersByZone() map[int]int {
	if len(r.inZone) == 0 || r.together || (!r.choosesZone && r.Index().StaysTogether(r.Pod, r.Self.Group)) {
		return nil
	}
	members := make(map[int]int, len(r.candidates))
	for zone := range r.candidates {
		members[zone] = r.inZone[zone].members
	}
	return members
}

// ChoosesZone implements cycle.Ranking.
func (r *ranking) ChoosesZone() bool { return r.choosesZone }

// BestZone implements cycle.Ranking. A provisioner's refusals do not count: they are what a volume may be waiting out.
func (r *ranking) BestZone(usable func(zone int) bool) int {
	r.rankZones(func(nodes []int) bool { return usable(r.zones.Of[nodes[0]]) })
	best, bestRank := reach.None, rank{harm: math.MaxInt}
	for zone, z := range r.zoneRanks {
		if z[zoneRefusals] = 0; usable(zone) && z.compare(bestRank) < 0 {
			best, bestRank = zone, z
		}
	}
	return best
}

// Zones implements cycle.Ranking.
func (r *ranking) Zones() (described []string) {
	for _, zone := range slices.SortedFunc(maps.Keys(r.zoneRanks), func(a, b int) int { return r.zoneRanks[a].compare(r.zoneRanks[b]) }) {
		described = append(described, strings.TrimSpace(r.zoneName(zone)+" "+r.zoneRanks[zone].describeZone()))
	}
	return described
}

func (r *ranking) zoneName(zone int) string {
	if zone == reach.None {
		return "no zone"
	}
	return r.zones.Names[zone]
}
