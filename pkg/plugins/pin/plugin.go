// Package pin offers a pod only the nodes that can use its volumes.
package pin

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// Plugin is VolumeZonePin.
type Plugin struct {
	handle fwk.Handle
	index  *members.Index
}

var (
	_ fwk.PreFilterPlugin   = &Plugin{}
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.ReservePlugin     = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
)

// New returns the plugin.
func New(handle fwk.Handle, index *members.Index) *Plugin { return &Plugin{handle, index} }

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.VolumeZonePin }

// PreFilter narrows the nodes to the pod's home, and holds the pod back while a reserved volume is being bound.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(state)
	if c == nil {
		return nil, status
	}
	for _, claim := range c.Claims {
		if claim.Tie == reach.Reserved || (claim.Tie == reach.Mismatched && !c.Settings.IgnoreAbsent) {
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
				fmt.Sprintf("waiting for claim %s to be bound to its reserved volume %s", claim.Name, claim.Volume.Name))
		}
		if claim.IsNew() && !c.Rehearsed {
			for _, volume := range p.index.Volumes.Released(claim.PersistentVolumeClaim) {
				cycle.Warn(p.handle, pod, "ReleasedVolume", diagnosis.ReleasedVolume(volume))
			}
		}
	}
	p.offerFingerprint(c)
	if !c.Home.Tied() {
		return nil, cycle.Skip()
	}
	// A rehearsal is also about the nodes that await their storage driver's label.
	if len(c.Home.Nodes) == 0 && !c.Rehearsed {
		return nil, outsideHome()
	}
	if c.Searched {
		return nil, nil
	}
	return &fwk.PreFilterResult{NodeNames: c.Home.Names()}, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin. Other pods do not change a home.
func (*Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter is for a nominated node, which is tried before PreFilter's nodes apply.
func (*Plugin) Filter(ctx context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(state)
	if c == nil {
		return status
	}
	if !c.Home.Has(c.PositionOf(node)) {
		return outsideHome()
	}
	return nil
}

func outsideHome() *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, names.ReasonOutsideHome)
}

// Reserve ties the pod's new claims to the node before the API shows it.
func (p *Plugin) Reserve(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, node string) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	p.index.Choose(pod, node)
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (p *Plugin) Unreserve(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	defer recovery.Log(ctx)
	p.index.Unchoose(pod)
}

// EventsToRegister leaves out claims and volumes: package requeue wakes a pod when one of its claims is tied differently.
func (*Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		// A node may join the home.
		cycle.OnAny(fwk.Node, fwk.Add|fwk.UpdateNodeLabel),
	}, nil
}
