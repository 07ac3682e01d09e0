package diagnosis

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
)

// verdicts says what each filter thinks of each node. The scheduler stops at a node's first
// refusal, so the filters that come after that one are asked here, when it matters.
type verdicts struct {
	statuses fwk.NodeToStatusReader
	// order holds the filters that had something to check.
	order, passedOver []string
	// first holds the refusals that have been looked up, by position.
	first []*fwk.Status
	view  *podview.View
	ask   func(plugin string, position int) *fwk.Status
	all   sets.Set[string]
}

func newVerdicts(ctx context.Context, fw framework.Framework, view *podview.View, state fwk.CycleState, statuses fwk.NodeToStatusReader, known Circumstances) *verdicts {
	v := &verdicts{statuses: statuses, view: view, first: known.Refused, passedOver: known.PassedOver, all: sets.New[string]()}
	for _, plugin := range fw.ListPlugins().Filter.Enabled {
		if v.all.Insert(plugin.Name); !state.GetSkipFilterPlugins().Has(plugin.Name) {
			v.order = append(v.order, plugin.Name)
		}
	}
	alone := map[string]fwk.CycleState{}
	v.ask = func(plugin string, position int) *fwk.Status {
		if alone[plugin] == nil {
			alone[plugin] = state.Clone()
			alone[plugin].SetSkipFilterPlugins(v.all.Clone().Delete(plugin))
		}
		return fw.RunFilterPlugins(ctx, alone[plugin], view.Pod, view.Nodes[position])
	}
	return v
}

// preFilterRefusal returns the status of a PreFilter that refused all nodes at once, or nil.
func (v *verdicts) preFilterRefusal() *fwk.Status {
	if status := v.statuses.Get(""); status != nil && status.Plugin() != "" {
		return status
	}
	return nil
}

func (v *verdicts) enforcesLimits() bool { return v.all.Has(names.PlacementLimits) }

func (v *verdicts) firstRefusal(position int) *fwk.Status {
	if v.first == nil {
		v.first = make([]*fwk.Status, len(v.view.Nodes))
	}
	if v.first[position] == nil {
		v.first[position] = v.statuses.Get(v.view.Topology.Node(position).Name)
	}
	return v.first[position]
}

// active returns those of the plugins that had something to check.
func (v *verdicts) active(plugins []string) []string {
	return slices.DeleteFunc(slices.Clone(plugins), func(plugin string) bool { return !slices.Contains(v.order, plugin) })
}

// reasons returns why an active filter refuses a node, if it does.
func (v *verdicts) reasons(plugin string, position int) []string {
	status := v.firstRefusal(position)
	if status == nil {
		return nil
	}
	if v.neverAsked(plugin, status) {
		status = v.ask(plugin, position)
	} else if status.Plugin() != plugin {
		return nil
	}
	if !status.IsRejected() {
		return nil
	}
	return status.Reasons()
}

// neverAsked reports whether a node was refused before an active filter had its turn.
func (v *verdicts) neverAsked(plugin string, first *fwk.Status) bool {
	if first == nil {
		return false
	}
	refuser := slices.Index(v.order, first.Plugin())
	return refuser >= 0 && first.Plugin() != plugin && (refuser < slices.Index(v.order, plugin) || slices.Contains(v.passedOver, plugin))
}
