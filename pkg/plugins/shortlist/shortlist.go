// Package shortlist finds the best node to preempt on with few of upstream's dry runs.
//
// Upstream tries a tenth of the nodes at random, and takes the one with the cheapest victims. We estimate the
// victims of all nodes from their requests, and try the cheapest first, until no node that is left promises better.
package shortlist

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

const (
	largestBatch = 256
	// triedInOrder is how many nodes are tried cheapest first. It is also the fewest that upstream tries.
	triedInOrder = 100
)

// Shortlister is one profile's, and belongs to the scheduling goroutine.
type Shortlister struct {
	stock *defaultpreemption.DefaultPreemption
	// estimates is a buffer for one cycle at a time.
	estimates []estimate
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

// try returns the candidates that it has found. Where the estimates prove too low, it goes on as upstream would:
// at random, until it has enough candidates, of which one breaks no disruption budget.
func (s *Shortlister) try(ctx context.Context, c *cycle.Cycle, state fwk.CycleState, preemptible []int) ([]preemption.Candidate, error) {
	r := &dryRuns{Cycle: c, evaluator: s.stock.Evaluator, state: state, cheapest: cost{overBudget: math.MaxInt}}
	r.budgets, _ = s.stock.Evaluator.PdbLister.List(labels.Everything()) // listing a store cannot fail
	s.estimates = appendEstimates(s.estimates[:0], c, preemptible, r.budgets)
	left := s.estimates
	if len(left) == 0 {
		return nil, nil
	}
	trusted := isTrusted(c, state)
	// The first node nearly always does, so the others are not sorted yet.
	if first := slices.MinFunc(left, estimate.compare); trusted {
		if r.run(ctx, first); !r.mayBeBeatenBy(first) {
			return r.found, r.err
		}
	}
	slices.SortFunc(left, estimate.compare)
	for size := 4; len(left) > 0 && len(s.estimates)-len(left) < triedInOrder && (!trusted || r.mayBeBeatenBy(left[0])); size *= 2 {
		n := min(size, len(left))
		r.run(ctx, left[:n]...)
		left = left[n:]
	}
	if len(left) == 0 || (r.found != nil && r.cheapest.compareVictims(left[0].cost) <= 0) {
		return r.found, r.err
	}
	_, enough := s.stock.GetOffsetAndNumCandidates(int32(len(preemptible)))
	rand.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
	seen := -len(r.found)
	for batch := range slices.Chunk(left, largestBatch) {
		// A node that can do no better counts as seen.
		promising := slices.DeleteFunc(batch, func(e estimate) bool { return r.found != nil && r.cheapest.compareVictims(e.cost) <= 0 })
		r.run(ctx, promising...)
		if seen += len(batch) - len(promising); r.cheapest.overBudget == 0 && seen+len(r.found) >= int(enough) {
			break
		}
	}
	return r.found, r.err
}

// isTrusted is false if a filter that the estimates know nothing of can call for victims.
// One of those may free all of the room at once, so that a node costs less than its estimate.
func isTrusted(c *cycle.Cycle, state fwk.CycleState) bool {
	return state.GetSkipFilterPlugins().HasAll(stock.NodeVolumeLimits, stock.VolumeRestrictions, names.VolumeZoneSpread, names.ZonalTopologySpread) &&
		c.Fingerprints.Get(names.PlacementLimits) == nil && len(c.Info.CalculateResource().Resource.GetScalarResources()) == 0
}
