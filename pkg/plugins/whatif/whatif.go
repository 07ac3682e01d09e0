// Package whatif asks the profile's filters about nodes as they could become: emptied, settled, or newly bought.
package whatif

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Filters is for one cycle whose PreFilters have passed, and for one goroutine.
type Filters struct {
	*cycle.Cycle
	ctx       context.Context
	framework framework.Framework
	state     fwk.CycleState
}

// New returns the filters of a cycle.
func New(ctx context.Context, fw framework.Framework, state fwk.CycleState, c *cycle.Cycle) *Filters {
	return &Filters{c, ctx, fw, state}
}

// passes runs the filters but for some plugins. A plugin that refuses for one of the excused reasons is left out too.
func (f *Filters) passes(state fwk.CycleState, node fwk.NodeInfo, skipped []string, excused ...string) bool {
	usual := state.GetSkipFilterPlugins()
	defer state.SetSkipFilterPlugins(usual)
	for {
		if skipped != nil {
			state.SetSkipFilterPlugins(usual.Union(sets.New(skipped...)))
		}
		status := f.framework.RunFilterPlugins(f.ctx, state, f.Pod, node)
		if !status.IsRejected() || !slices.Contains(excused, status.Message()) {
			return status.IsSuccess()
		}
		skipped = append(slices.Clip(skipped), status.Plugin())
	}
}

// inService are the filters that Readiness stands in for.
func inService() []string { return []string{stock.NodeUnschedulable, stock.TaintToleration} }

// OnceEmptied reports whether only what can pass keeps the pod off a node: its pods, a cordon, or its start.
func (f *Filters) OnceEmptied(position int) bool {
	node, readiness := f.Nodes[position], f.Readiness(position)
	if readiness > snapshot.Paused || f.Harm(position) > 0 {
		return false
	}
	isNew := snapshot.IsNew(node.Node(), f.Now)
	if readiness == snapshot.Open {
		// These go by the node's labels and the cycle's counts, which stay as they are.
		lasting := []string{names.ZonalPodAffinity, names.ZonalTopologySpread}
		if status := f.framework.RunFilterPlugins(f.ctx, f.state, f.Pod, node); status.IsSuccess() || (!isNew && slices.Contains(lasting, status.Plugin())) {
			return status.IsSuccess()
		}
	}
	emptied := framework.NewNodeInfo()
	if emptied.SetNode(node.Node()); isNew {
		emptied.SetNode(f.withDriverLabels(position))
	}
	for _, info := range node.GetPods() {
		if members.IsDaemon(info.GetPod()) {
			emptied.AddPodInfo(info)
		}
	}
	return f.passes(f.state, emptied, append(inService(), stock.NodeVolumeLimits))
}

// withDriverLabels returns a copy of a node that has its zone under each key that the pod's StorageClasses use.
func (f *Filters) withDriverLabels(position int) *v1.Node {
	node, expected := *f.Nodes[position].Node(), labels.Set{}
	for _, terms := range f.classTerms() {
		for _, r := range slices.Concat(terms...) {
			expected[r.Key] = f.Topology.Zones().NameOf(position)
		}
	}
	node.Labels = labels.Merge(expected, node.Labels)
	return &node
}

// OnNewNode reports whether the pod could run on one more node beside some of its home, which share a zone.
// Whether there is such a node with its size, labels and taints is for the autoscaler to say.
func (f *Filters) OnNewNode(zone []int) bool {
	return !f.needsStaticVolume() && f.BesideNode(zone[max(0, slices.IndexFunc(zone, f.Selects))])
}

// BesideNode is OnNewNode for a node like one in particular, which comes with any static volume that the pod needs.
func (f *Filters) BesideNode(like int) bool {
	if name := f.Topology.Zones().NameOf(like); !f.HasChoiceOfNode() || (name != "" && !f.SelectsZone(name)) {
		return false
	}
	for _, rule := range f.SeatRules {
		if slices.ContainsFunc(rule.Displaced(like), func(seat seats.Seat) bool { return seat.Blocks() && seat.Domains.Key != v1.LabelHostname }) {
			return false
		}
	}
	node, bought := f.withDriverLabels(like), framework.NewNodeInfo()
	// Our filters know a node by its name, and upstream's tell it from others by its labels.
	node.Labels = maps.Clone(node.Labels)
	node.Labels[v1.LabelHostname] = "/new"
	bought.SetNode(node)
	skipped := append(inService(), stock.NodeAffinity, stock.NodeResourcesFit, stock.NodeVolumeLimits, stock.DynamicResources, names.VolumeZoneSpread)
	if f.needsStaticVolume() {
		skipped = append(skipped, stock.VolumeBinding)
	}
	return f.passes(f.state, bought, skipped, names.ReasonSeatKept, names.ReasonMaxPerNode)
}

// StockAccepts reports whether nothing but a seat or a wait keeps the pod off a node.
func (f *Filters) StockAccepts(position int) bool {
	return f.passes(f.state, f.Nodes[position], []string{names.VolumeZoneSpread}, names.ReasonSeatKept)
}

// Forgoes is for a pod that found no node. It reports whether it could have had one that was withheld for a reason, if need be by preempting.
func (f *Filters) Forgoes(statuses fwk.NodeToStatusReader, reason string, withheld func(position int) bool) bool {
	return slices.ContainsFunc(f.Home.Nodes, func(position int) bool {
		status := statuses.Get(f.Topology.Node(position).Name)
		return withheld(position) && (slices.Contains(status.Reasons(), reason) ||
			(status.Code() == fwk.Unschedulable && snapshot.MayPreempt(f.Pod) && f.HasVictim(position, f.Pod)))
	})
}

// Forget takes a placed pod out of what the filters have counted.
func (f *Filters) Forget(placed *snapshot.Placed) {
	f.framework.RunPreFilterExtensionRemovePod(f.ctx, f.state, f.Pod, placed.Info(), f.Nodes[placed.Position()])
}

// OnceSettled reports whether the pod could run on a node once that is in service, some of its pods have left, and others
// have arrived. Those count by their labels only, since they may have a seat there too. A node outside the home is taken to await a label.
func (f *Filters) OnceSettled(position int, leaves func(*v1.Pod) bool, arriving []fwk.PodInfo) bool {
	state, settled := f.state.Clone(), framework.NewNodeInfo()
	settled.SetNode(f.Nodes[position].Node())
	for _, info := range f.Nodes[position].GetPods() {
		switch pod := info.GetPod(); {
		case pod.UID == f.Pod.UID:
		case leaves(pod):
			f.framework.RunPreFilterExtensionRemovePod(f.ctx, state, f.Pod, info, settled)
		default:
			settled.AddPodInfo(info)
		}
	}
	for _, info := range arriving {
		f.framework.RunPreFilterExtensionAddPod(f.ctx, state, f.Pod, info, settled)
	}
	skipped := inService()
	if !f.Home.Has(position) {
		skipped = append(skipped, names.VolumeZonePin, stock.VolumeBinding, stock.VolumeZone, stock.NodeVolumeLimits)
	}
	return f.passes(state, settled, skipped)
}
