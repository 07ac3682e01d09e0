// Package search chooses the nodes that the scheduler scores.
//
// Upstream scores the first few hundred feasible nodes that it meets, which is slow and may miss the
// best zone altogether. We filter the best tier first and stop at a small sample, moving on to the next
// tier, and in the end to every node of the pod's home, only while nothing fits. Upstream's own
// algorithm then runs on that sample.
package search

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

const (
	// smallSample is enough for the default scores to fill nodes evenly.
	smallSample = 24
	// SmallCluster is the size up to which stock scores every node, and the fewest that it ever scores.
	SmallCluster  = 100
	filterWorkers = cycle.InlineUpTo(SmallCluster)
)

// Searcher is one profile's.
type Searcher struct {
	// Percentage is percentageOfNodesToScore, or zero.
	Percentage int
	// CustomScores is true if the profile has scores that may favour a few nodes, as MostAllocated does.
	CustomScores bool
	// Filters are the profile's, in order.
	Filters []string

	// These are buffers for one cycle at a time.
	classes  classifier
	judged   []bool
	statuses []*fwk.Status
}

// cleared returns a buffer of zeros, which is the given one if that is large enough.
func cleared[T bool | int32 | uint64 | *fwk.Status](buffer *[]T, size int) []T {
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	clear(*buffer)
	return *buffer
}

func (s *Searcher) sampleSize(c *cycle.Cycle) int {
	size, percentage := SmallCluster, s.Percentage
	switch {
	case s.CustomScores && percentage == 0:
		percentage = max(5, 50-len(c.Home.Nodes)/125) // stock's default, which it does not export
	case !s.CustomScores && len(c.Nodes) > SmallCluster:
		size = smallSample
	}
	return max(size, len(c.Home.Nodes)*percentage/100)
}

// PreFiltered is the framework as upstream's algorithm sees it once we have run the PreFilters and the search.
// It repeats their answers.
type PreFiltered struct {
	framework.Framework
	cycle      *cycle.Cycle
	state      fwk.CycleState
	nodes      *fwk.PreFilterResult
	status     *fwk.Status
	narrowedBy sets.Set[string]
	// verdicts is nil unless there was a search.
	verdicts *verdicts
}

// PreFilter runs the profile's PreFilters.
func PreFilter(ctx context.Context, fw framework.Framework, state fwk.CycleState, c *cycle.Cycle) *PreFiltered {
	f := &PreFiltered{Framework: fw, cycle: c, state: state}
	// Upstream ends the cycle before any plugin is asked about a cluster without nodes.
	if f.status = fwk.AsStatus(scheduler.ErrNoNodesAvailable); len(c.Nodes) > 0 {
		f.nodes, f.status, f.narrowedBy = fw.RunPreFilterPlugins(ctx, state, c.Pod)
	}
	return f
}

// Passed reports whether no PreFilter refused the pod.
func (f *PreFiltered) Passed() bool { return f.status.IsSuccess() }

// Narrow leaves upstream a sample of the best feasible nodes. If there is none, it returns an Unfit that is good until the next cycle.
func (s *Searcher) Narrow(ctx context.Context, f *PreFiltered) *Unfit {
	c := f.cycle
	if !f.status.IsSuccess() || !c.Searched {
		return nil
	}
	if c.Home.Tied() {
		f.narrowedBy.Insert(names.VolumeZonePin)
	}
	// An extender may refuse a whole sample, so it gets every feasible node.
	if !f.nodes.AllNodes() || slices.ContainsFunc(f.Extenders(), func(e fwk.Extender) bool { return e.IsInterested(c.Pod) }) {
		if c.Home.Tied() {
			f.nodes = f.nodes.Merge(&fwk.PreFilterResult{NodeNames: c.Home.Names()})
		}
		return nil
	}
	v := &verdicts{
		Cycle: c, ctx: ctx, framework: f.Framework, state: f.state, filters: s.Filters,
		judged: cleared(&s.judged, len(c.Nodes)), statuses: cleared(&s.statuses, len(c.Nodes)),
	}
	f.verdicts, c.Refused = v, v.statuses
	sample := (&search{verdicts: v, size: s.sampleSize(c)}).run(&s.classes)
	if len(sample) == 0 {
		// The diagnosis of a trial may come after the next one.
		s.statuses = nil
		v.judgeTheRest()
		return &Unfit{v, f.narrowedBy}
	}
	f.nodes = &fwk.PreFilterResult{NodeNames: sample}
	return nil
}

// RunPreFilterPlugins implements framework.Framework.
func (f *PreFiltered) RunPreFilterPlugins(context.Context, fwk.CycleState, *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	return f.nodes, f.status, f.narrowedBy
}

// RunFilterPluginsWithNominatedPods repeats the search's verdict where there is one.
func (f *PreFiltered) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if position := f.cycle.PositionOf(node); f.verdicts != nil && f.verdicts.judged[position] {
		return f.verdicts.statuses[position]
	}
	return f.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
}

// RunPreScorePlugins keeps a ranked pod's preferences from counting a second time.
func (f *PreFiltered) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	status := f.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
	if f.cycle.Ranked {
		state.GetSkipScorePlugins().Insert(cycle.PreferencePlugins()...)
	}
	return status
}

// Parallelizer starts no workers to look up verdicts.
func (f *PreFiltered) Parallelizer() fwk.Parallelizer {
	if f.verdicts == nil {
		return filterWorkers
	}
	return cycle.InlineUpTo(math.MaxInt)
}

// PercentageOfNodesToScore keeps upstream from sampling our sample.
func (f *PreFiltered) PercentageOfNodesToScore() *int32 { return new(int32(100)) }
