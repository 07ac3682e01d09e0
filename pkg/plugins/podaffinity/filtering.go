package podaffinity

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// PreFilter shows upstream the pods that the pod's terms select as its argument, and those that repel it through its lister.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return nil, status
	}
	if p.addPreferences(cs, c); !c.Ranked {
		classifyByNeighbours(c)
	}
	shown := repelling(c.View)
	if pod.Spec.Affinity == nil && len(shown) == 0 {
		return nil, cycle.Skip()
	}
	defer p.handle.Show(shown)()
	return p.stock.PreFilter(ctx, cs, pod, selected(c.View))
}

// selected returns the pods that the pod's required terms may select. For anti-affinity, only those
// near its home matter; for affinity, it matters whether there is one anywhere.
func selected(view *podview.View) (shown []fwk.NodeInfo) {
	attract, repel := view.Info.GetRequiredAffinityTerms(), view.Info.GetRequiredAntiAffinityTerms()
	domains := domainsOf(view, repel)
	// A pod must match every affinity term, so one of them finds it.
	for placed := range view.Pods.SelectedBy(slices.Concat(attract[:min(1, len(attract))], repel)...) {
		if len(attract) > 0 || touches(view.Home, domains, placed.Position()) {
			shown = append(shown, placed)
		}
	}
	return shown
}

func repelling(view *podview.View) (shown []fwk.NodeInfo) {
	for placed := range view.Pods.Selecting(view.Pod) {
		if slices.ContainsFunc(placed.Info().GetRequiredAntiAffinityTerms(), func(term fwk.AffinityTerm) bool {
			return view.Home.Touches(view.Topology.Domains(term.TopologyKey), placed.Position())
		}) {
			shown = append(shown, placed)
		}
	}
	return shown
}

func domainsOf(view *podview.View, terms []fwk.AffinityTerm) []*reach.Domains {
	domains := make([]*reach.Domains, len(terms))
	for i, term := range terms {
		domains[i] = view.Topology.Domains(term.TopologyKey)
	}
	return domains
}

func touches(nodes *reach.Set, domains []*reach.Domains, position int) bool {
	return slices.ContainsFunc(domains, func(d *reach.Domains) bool { return nodes.Touches(d, position) })
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	return p.stock.Filter(ctx, cs, pod, node)
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p.stock.PreFilterExtensions() }
