package plugins

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/patience"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/search"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/whatif"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Rehearsal is a cycle that places nothing, for a pod that may not exist yet. Nothing else may use the profile's snapshot meanwhile.
type Rehearsal struct {
	*whatif.Filters
	framework *search.PreFiltered
	state     fwk.CycleState
}

// Rehearse returns nil if the pod could run nowhere. It may be a member's last pod, without its node.
func (p *Profile) Rehearse(ctx context.Context, fw framework.Framework, pod *v1.Pod) *Rehearsal {
	state := framework.NewCycleState()
	c, err := p.Begin(fw, state, pod)
	if err != nil {
		return nil
	}
	c.Searched, c.Rehearsed, c.OnlyHeldNode = true, true, false
	r := &Rehearsal{whatif.New(ctx, fw, state, c), search.PreFilter(ctx, fw, state, c), state}
	if !r.framework.Passed() {
		return nil
	}
	if old := c.Find(pod); old != nil {
		r.Forget(old)
	}
	patience.Restrict(r.Filters, p.Backlog)
	return r
}

// Best scores nodes that the pod could run on, and returns reach.None if there are none.
func (r *Rehearsal) Best(ctx context.Context, positions []int) int {
	if len(positions) == 0 {
		return reach.None
	}
	nodes := make([]fwk.NodeInfo, len(positions))
	for i, position := range positions {
		nodes[i] = r.Nodes[position]
	}
	if len(nodes) == 1 || !r.framework.RunPreScorePlugins(ctx, r.state, r.Pod, nodes).IsSuccess() {
		return positions[0]
	}
	scores, status := r.framework.RunScorePlugins(ctx, r.state, r.Pod, nodes)
	if !status.IsSuccess() {
		return positions[0]
	}
	best, _ := r.Topology.Position(slices.MaxFunc(scores, func(a, b fwk.NodePluginScores) int { return cmp.Compare(a.TotalScore, b.TotalScore) }).Name)
	return best
}
