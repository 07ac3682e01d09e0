package search

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
)

// Unfit is a search that found no node. It takes the place of upstream's algorithm, which would list a status for every node.
type Unfit struct {
	*verdicts
	narrowedBy sets.Set[string]
}

// Preemptible returns the nodes whose refusal an eviction might lift.
func (u *Unfit) Preemptible() (positions []int) {
	vitals, priority := u.Vitals(), corehelpers.PodPriority(u.Pod)
	for _, position := range u.Home.Nodes {
		if vitals[position].LowestPriority < priority && u.statuses[position].Code() == fwk.Unschedulable {
			positions = append(positions, position)
		}
	}
	return positions
}

// Report returns the error that upstream would, with only some nodes left to preemption. Upstream finds out
// that a node has no victim by copying it and the cycle's state, which is most of what a pod that fits nowhere costs.
func (u *Unfit) Report(preemptible []int) error {
	diagnosis := framework.Diagnosis{UnschedulablePlugins: u.narrowedBy}
	outside := fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", sets.List(u.narrowedBy)))
	type tally struct {
		nodes int
		final *fwk.Status
	}
	var tallies catalog.Table[*fwk.Status, tally]
	commonest := tally{len(u.Nodes) - len(u.Home.Nodes), outside}
	for _, position := range u.Home.Nodes {
		status := u.statuses[position]
		t := tallies.Edit(status)
		if t.nodes++; t.final == nil {
			if !status.IsRejected() {
				return status.AsError()
			}
			if diagnosis.AddPluginStatus(status); status.Code() == fwk.Unschedulable {
				status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...).WithPlugin(status.Plugin())
			}
			t.final = status
		}
		if t.nodes > commonest.nodes {
			commonest = *t
		}
	}
	listed := make(map[string]*fwk.Status, len(u.Nodes)-commonest.nodes+len(preemptible))
	for position := range u.Nodes {
		status := outside
		if u.Home.Has(position) {
			status = tallies.Get(u.statuses[position]).final
		}
		if status != commonest.final {
			listed[u.Topology.Names()[position]] = status
		}
	}
	for _, position := range preemptible {
		listed[u.Topology.Names()[position]] = u.statuses[position]
	}
	diagnosis.NodeToStatus = framework.NewNodeToStatus(listed, commonest.final)
	return &framework.FitError{Pod: u.Pod, NumAllNodes: len(u.Nodes), Diagnosis: diagnosis}
}
