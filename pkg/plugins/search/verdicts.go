package search

import (
	"cmp"
	"context"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

// refusalsBeforeSharing is where it starts to pay to look for nodes that would be refused alike.
const refusalsBeforeSharing = 32

// verdicts is what the filters have said of each node in one cycle.
type verdicts struct {
	*cycle.Cycle
	ctx       context.Context
	framework framework.Framework
	state     fwk.CycleState

	// judged and statuses are by position.
	judged      []bool
	statuses    []*fwk.Status
	refusals    int
	lastRefusal *fwk.Status
	// filters are the profile's, in order.
	filters []string
	// likeness is nil until there have been many refusals.
	likeness *likeness
}

func (v *verdicts) passed(position int) bool {
	return v.judged[position] && v.statuses[position].IsSuccess()
}

func (v *verdicts) record(position int, status *fwk.Status) {
	if v.judged[position], v.statuses[position] = true, status; !status.IsSuccess() {
		v.refusals++
	}
}

// judge gives each of the nodes a verdict.
func (v *verdicts) judge(positions []int) {
	unknown := v.shareRefusals(positions)
	if len(unknown) == 0 {
		return
	}
	statuses := make([]*fwk.Status, len(unknown))
	filterWorkers.Until(v.ctx, len(unknown), func(i int) {
		statuses[i] = v.framework.RunFilterPluginsWithNominatedPods(v.ctx, v.state, v.Pod, v.Nodes[unknown[i]])
	}, "Filter")
	// Workers that stopped early left statuses that read as success.
	stopped := fwk.AsStatus(v.ctx.Err())
	for i, position := range unknown {
		// What comes after reads each distinct status once.
		status := cmp.Or(stopped, statuses[i])
		if last := v.lastRefusal; status.IsRejected() && last != nil && status.Code() == last.Code() && status.Plugin() == last.Plugin() && slices.Equal(status.Reasons(), last.Reasons()) {
			status = last
		} else if status.IsRejected() {
			v.lastRefusal = status
		}
		v.record(position, status)
	}
}

// shareRefusals refuses the nodes that are like a refused one, and returns those that still have no verdict.
func (v *verdicts) shareRefusals(positions []int) (unknown []int) {
	if v.likeness == nil && v.refusals >= refusalsBeforeSharing {
		v.likeness = v.newLikeness()
	}
	for _, position := range positions {
		if v.judged[position] {
			continue
		}
		if status := v.likeness.refusalOf(position); status != nil {
			v.record(position, status)
		} else {
			unknown = append(unknown, position)
		}
	}
	return unknown
}

func (v *verdicts) anyFeasible(positions []int) bool {
	for size := 1; len(positions) > 0; size = min(4*size, maxBatch) {
		batch := positions[:min(size, len(positions))]
		if v.judge(batch); slices.ContainsFunc(batch, v.passed) {
			return true
		}
		positions = positions[len(batch):]
	}
	return false
}

// judgeTheRest is for the nodes that a search has passed over. Of those that are withheld,
// a few in each zone show what the pod gives up, and the slow filters are spared the others.
func (v *verdicts) judgeTheRest() {
	const enough = 16
	if len(v.Home.Nodes) > SmallCluster {
		v.refusals += refusalsBeforeSharing
	}
	for _, nodes := range v.Home.Span(v.Topology.Zones()).Nodes {
		var withheld catalog.Table[string, []*fwk.Status]
		for batch := range slices.Chunk(v.shareRefusals(nodes), enough) {
			for _, position := range batch {
				if seen := withheld.Get(v.WhyWithheld(position)); len(seen) >= enough {
					v.record(position, seen[0])
				}
			}
			v.judge(batch)
			for _, position := range batch {
				if reason := v.WhyWithheld(position); reason != "" && len(withheld.Get(reason)) < enough && slices.Contains(v.statuses[position].Reasons(), reason) {
					*withheld.Edit(reason) = append(withheld.Get(reason), v.statuses[position])
				}
			}
		}
	}
}
