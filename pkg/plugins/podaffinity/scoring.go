package podaffinity

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// addPreferences runs at PreFilter, because the search must know how the preferences divide the nodes.
func (p *Plugin) addPreferences(c *cycle.Cycle) {
	var pulls [2][]pull
	// Being near another pod is worth nothing in the wrong zone.
	for _, term := range c.Info.GetPreferredAffinityTerms() {
		if domains := c.Topology.Domains(term.TopologyKey); !c.Ranked || c.Home.HasChoice(domains) {
			pulls[cycle.AboveEvenness] = append(pulls[cycle.AboveEvenness], pull{domains: domains, weight: term.Weight, pods: c.Pods.Find(c.SelectedBy(term.AffinityTerm))})
		}
	}
	repel := c.Info.GetPreferredAntiAffinityTerms()
	for precedence, terms := range c.Split(repel, func(term fwk.WeightedAffinityTerm) bool { return c.NamesZones(term.TopologyKey) }) {
		for _, term := range terms {
			if domains := c.Topology.Domains(term.TopologyKey); !c.Ranked || c.Home.HasChoice(domains) {
				pods := c.Pods.Find(c.WithoutOutgoing(c.SelectedBy(term.AffinityTerm)))
				pulls[precedence] = append(pulls[precedence], pull{domains, -term.Weight, pods, seatsSelected(c, term.AffinityTerm, domains)})
			}
		}
	}
	// A pod that is not ranked gets upstream's whole score: its own terms and its neighbours'.
	if own := &pulls[cycle.AboveEvenness]; !c.Ranked && (len(*own) > 0 || !p.args.IgnorePreferredTermsOfExistingPods) {
		*own = append(*own, p.neighboursPulls(c.View)...)
	}
	for precedence := range pulls {
		if sums := sum(pulls[precedence]); sums != nil {
			c.ScoreClasses = append(c.ScoreClasses, sums...)
			c.Preferences = append(c.Preferences, cycle.Preference{Plugin: p.Name(), Precedence: cycle.Precedence(precedence), Score: p.scoreBy(sums)})
		}
	}
}

// seatsSelected returns the domain of each absent member that a term selects.
func seatsSelected(c *cycle.Cycle, term fwk.AffinityTerm, domains *reach.Domains) (seats []int) {
	// Upstream counts a terminating pod.
	onNode := func(pod *v1.Pod) bool { return members.LongRunning(pod) && c.Find(pod) != nil }
	for m := range c.ConfinedAway(c.Away().Find(catalog.Query[*members.Member]{Term: c.SelectedBy(term).Term}), domains) {
		if seat, ok := c.SeatUnderSpread(m, term.TopologyKey); ok && !slices.ContainsFunc(m.Pods, onNode) {
			seats = append(seats, seat.Home.Only(domains))
		}
	}
	return seats
}

// PreScore implements fwk.PreScorePlugin.
func (p *Plugin) PreScore(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	return p.RecordUnranked(ctx, cs, p.Name(), nodes)
}
