// Package placementlimits enforces max-per-node, max-per-zone and zone-pod-capacity.
package placementlimits

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

const stateKey fwk.StateKey = names.PlacementLimits

// Plugin is PlacementLimits.
type Plugin struct {
	handle fwk.Handle
	// checked is the last topology whose labels were checked for mistakes.
	checked *reach.Topology
}

var (
	_ fwk.PreFilterPlugin   = &Plugin{}
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
)

// New returns the plugin.
func New(handle fwk.Handle) *Plugin { return &Plugin{handle: handle} }

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.PlacementLimits }

type state struct {
	view  *podview.View
	tally *limits.Tally
	freed limits.Freed
}

func (s *state) Clone() fwk.StateData {
	clone := *s
	return &clone
}

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return nil, status
	}
	if !c.Rehearsed {
		p.reportMistakes(c.View)
	}
	caps, err := limits.CapsOf(pod)
	if err != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}
	s := &state{view: c.View, tally: limits.Count(c.View, caps)}
	if s.tally == nil {
		return nil, cycle.Skip()
	}
	if s.tally.Caps != (limits.Caps{}) {
		c.SeatRules = append(c.SeatRules, s.tally.SeatRules()...)
		preferRoomBesideOldRevisions(c, s.tally)
	}
	c.OfferFingerprint(p.Name(), func() cycle.Fingerprint {
		reasons := []string{"", names.ReasonMaxPerZone, names.ReasonZoneFull, names.ReasonMaxPerNode, names.ReasonSeatKept}
		return func(position int) uint64 {
			return uint64(slices.Index(reasons, s.tally.Refusal(position, limits.Freed{})))
		}
	})
	cs.Write(stateKey, s)
	return nil, nil
}

// preferRoomBesideOldRevisions steers a rollout to the nodes that stay under the caps with all revisions counted.
func preferRoomBesideOldRevisions(c *cycle.Cycle, tally *limits.Tally) {
	old := c.OtherRevisions()
	if len(old.OnNode.Keys) == 0 {
		return
	}
	c.OverCaps = func(position int) int { return tally.OverWith(old, position) }
	byNode := c.ClassifyBy(nil)
	for _, position := range c.Home.Nodes {
		byNode[position] = int32(c.OverCaps(position))
	}
}

func (p *Plugin) reportMistakes(view *podview.View) {
	const reason = "IgnoredSetting"
	if mistakes := limits.PodMistakes(view.Pod); mistakes != nil {
		cycle.Warn(p.handle, view.Pod, reason, strings.Join(mistakes, ". "))
	}
	if hidden := limits.HiddenCaps(view); hidden != nil {
		cycle.Warn(p.handle, view.Pod, "CapHiddenFromAutoscalers", hidden.String())
	}
	if p.checked == view.Topology {
		return
	}
	for position, info := range view.Nodes {
		if node := view.Topology.Node(position); p.checked == nil || !p.checked.Holds(position, node) {
			if mistakes := limits.NodeMistakes(node); mistakes != nil {
				cycle.Warn(p.handle, info.Node(), reason, strings.Join(mistakes, ". "))
			}
		}
	}
	p.checked = view.Topology
}

// Filter implements fwk.FilterPlugin.
func (*Plugin) Filter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*state](cs, stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if reason := s.tally.Refusal(s.view.PositionOf(node), s.freed); reason != "" {
		return fwk.NewStatus(fwk.Unschedulable, reason)
	}
	return nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod puts back a victim. Nominated pods, which are added too, are in the tally already.
func (*Plugin) AddPod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	if other.GetPod().Spec.NodeName == "" {
		return nil
	}
	return free(ctx, cs, other, -1)
}

// RemovePod implements fwk.PreFilterExtensions.
func (*Plugin) RemovePod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	return free(ctx, cs, other, 1)
}

func free(ctx context.Context, cs fwk.CycleState, victim fwk.PodInfo, sign int) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*state](cs, stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	freed := s.tally.Frees(victim.GetPod())
	s.freed.Members += sign * freed.Members
	s.freed.PodIPs += sign * freed.PodIPs
	return nil
}

// EventsToRegister covers capacity and topology. Package requeue wakes a pod when a sibling leaves.
func (*Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		// A node or zone arrives, or a capacity changes.
		cycle.OnAny(fwk.Node, cycle.NodesChanged),
		// Any pod's IP may be the one that a full zone needs, and a failed bind is reported as a deletion.
		cycle.On(fwk.Pod, fwk.Delete, func(_, before, after *v1.Pod) bool { return cycle.Left(before, after) }),
		// The pod's own annotation may have been corrected.
		cycle.On(fwk.Pod, fwk.Update, func(pod, before, after *v1.Pod) bool {
			changed := func(key string) bool { return before.Annotations[key] != after.Annotations[key] }
			return before != nil && after != nil && after.UID == pod.UID && (changed(names.MaxPerNodeAnnotation) || changed(names.MaxPerZoneAnnotation))
		}),
	}, nil
}
