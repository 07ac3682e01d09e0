package shortlist

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

// dryRuns are those of one cycle.
type dryRuns struct {
	*cycle.Cycle
	evaluator *preemption.Evaluator
	state     fwk.CycleState
	budgets   []*policyv1.PodDisruptionBudget

	found    []preemption.Candidate
	cheapest cost
	err      error
}

func (r *dryRuns) run(ctx context.Context, estimates ...estimate) {
	if len(estimates) == 0 || r.err != nil {
		return
	}
	nodes := make([]fwk.NodeInfo, len(estimates))
	for i, e := range estimates {
		nodes[i] = r.Nodes[e.position]
	}
	var candidates []preemption.Candidate
	candidates, _, r.err = r.evaluator.DryRunPreemption(ctx, r.state, r.Pod, nodes, r.budgets, 0, int32(len(nodes)))
	for _, candidate := range candidates {
		r.found, r.cheapest = append(r.found, candidate), slices.MinFunc([]cost{r.cheapest, costOf(candidate)}, cost.compare)
	}
}

func (r *dryRuns) mayBeBeatenBy(e estimate) bool {
	return r.found == nil || r.cheapest.compare(e.cost) > 0
}
