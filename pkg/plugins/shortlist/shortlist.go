// Package shortlist finds the best node to preempt on with few of upstream's dry runs.
//
// Upstream tries a tenth of the nodes at random, and takes the one with the cheapest victims. We estimate the
// victims of all nodes from their requests, and try the cheapest first, until no node that is left promises better.
package shortlist

import (
	"context"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

const (
	largestBatch = 256
	// triedForAge is how many candidates it is worth finding only for the sake of younger victims. Upstream finds at least as many.
	triedForAge = 100
)

// Shortlister is one profile's, and belongs to the scheduling goroutine.
type Shortlister struct {
	stock     *defaultpreemption.DefaultPreemption
	estimator estimator
}

// New also gives upstream's dry runs their workers, whatever the configured parallelism.
func New(stock *defaultpreemption.DefaultPreemption) *Shortlister {
	stock.Evaluator.Handler = withWorkers{stock.Evaluator.Handler}
	return &Shortlister{stock: stock}
}

type withWorkers struct{ fwk.Handle }

func (withWorkers) Parallelizer() fwk.Parallelizer { return cycle.InlineUpTo(4) }

// Narrow returns those of the preemptible nodes that upstream should try.
func (s *Shortlister) Narrow(ctx context.Context, c *cycle.Cycle, state fwk.CycleState, preemptible []int) []int {
	// Upstream has a pod preempt again if its nominated node is ruled out, and reads the nomination from the API's latest.
	pod := c.Pod
	if _, current := c.Index().MemberOf(pod); current != nil {
		pod = current
	}
	var kept []int
	nominatedStatus := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	if nominated, ok := c.Topology.Position(pod.Status.NominatedNodeName); ok && slices.Contains(preemptible, nominated) {
		kept, nominatedStatus = []int{nominated}, c.Refused[nominated]
	}
	if eligible, _ := s.stock.PodEligibleToPreemptOthers(ctx, pod, nominatedStatus); !eligible {
		return kept
	}
	found, err := s.try(ctx, c, state, preemptible)
	if err != nil {
		return preemptible // upstream will meet the error too, and report it
	}
	if best := s.stock.Evaluator.SelectCandidate(ctx, found); best != nil {
		position, _ := c.Topology.Position(best.Name())
		kept = append(kept, position)
	}
	return kept
}

// try also stops where upstream would: with enough candidates, of which one breaks no disruption budget.
func (s *Shortlister) try(ctx context.Context, c *cycle.Cycle, state fwk.CycleState, preemptible []int) (found []preemption.Candidate, _ error) {
	budgets, _ := s.stock.Evaluator.PdbLister.List(labels.Everything()) // listing a store cannot fail
	estimates := s.estimator.estimate(c, preemptible, budgets)
	if len(estimates) == 0 {
		return nil, nil
	}
	_, enough := s.stock.GetOffsetAndNumCandidates(int32(len(preemptible)))
	// The first node nearly always does, so the others are not sorted yet.
	first := slices.Index(estimates, slices.MinFunc(estimates, estimate.compare))
	estimates[0], estimates[first] = estimates[first], estimates[0]
	cheapest := cost{overBudget: math.MaxInt}
	for size := 1; ; size = min(4*size, largestBatch) {
		var batch []fwk.NodeInfo
		for _, e := range estimates[:min(size, len(estimates))] {
			batch = append(batch, c.Nodes[e.position])
		}
		candidates, _, err := s.stock.Evaluator.DryRunPreemption(ctx, state, c.Pod, batch, budgets, 0, int32(len(batch)))
		if err != nil {
			return nil, err
		}
		for _, candidate := range candidates {
			cheapest = slices.MinFunc([]cost{cheapest, costOf(candidate)}, cost.compare)
		}
		found = append(found, candidates...)
		isBest := func() bool {
			if len(found) >= triedForAge {
				return cheapest.compareVictims(estimates[0].cost) <= 0
			}
			return found != nil && cheapest.compare(estimates[0].cost) <= 0
		}
		if isBest() || len(batch) == len(estimates) || (cheapest.overBudget == 0 && len(found) >= int(enough)) {
			return found, nil
		}
		if estimates = estimates[len(batch):]; size == 1 {
			slices.SortFunc(estimates, estimate.compare)
		}
		if isBest() {
			return found, nil
		}
	}
}
