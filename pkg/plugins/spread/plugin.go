// Package spread keeps a group's members apart, counting each one where its data is,
// and leaves the absent ones a way back.
package spread

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
)

const (
	stateKey fwk.StateKey = names.VolumeZoneSpread
	scoreKey fwk.StateKey = "PreScore" + names.VolumeZoneSpread
)

// Plugin is VolumeZoneSpread. It rejects a node only for a seat, or while that node is withheld.
type Plugin struct {
	cycle.Scored
	handle fwk.Handle
	// weights are the profile's, by score plugin.
	weights func() map[string]int64
	// levels is a buffer for one cycle at a time.
	levels []level
}

var (
	_ fwk.PreFilterPlugin   = &Plugin{}
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.PreScorePlugin    = &Plugin{}
	_ fwk.ScorePlugin       = &Plugin{}
	_ fwk.ReservePlugin     = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
)

// New returns the plugin. The weights are known only once the profile is built.
func New(handle fwk.Handle, weights func() map[string]int64) *Plugin {
	return &Plugin{cycle.Scored{Key: scoreKey}, handle, weights, nil}
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.VolumeZoneSpread }

type state struct {
	ranking *ranking
	keeper  *room.Keeper
}

func (s *state) Clone() fwk.StateData { return s }

// PreFilter tells the search which nodes to try first, and finds the seats that compete with the pod.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return nil, status
	}
	s := &state{newRanking(c, &p.levels), room.NewKeeper(c.View)}
	cs.Write(stateKey, s)
	if c.Ranked {
		c.Ranking, c.Preferences = s.ranking, append(c.Preferences, nodePreferences(c)...)
	}
	if s.keeper != nil {
		c.SeatRules, c.RoomIsContested = append(c.SeatRules, s.keeper.Rules()...), s.keeper.IsContested
	} else if !c.MayWait() && !c.OnlyHeldNode {
		return nil, cycle.Skip()
	}
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin. Filter reads preemption's changes from the node that it is given.
func (*Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter refuses a node on which the pod would take an absent member's place, or that is withheld from it.
func (*Plugin) Filter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	switch s, err := cycle.Read[*state](cs, stateKey); {
	case err != nil:
		return fwk.AsStatus(err)
	case s.keeper != nil && s.keeper.Repelled(node):
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, names.ReasonSeatKept)
	case s.keeper != nil && s.keeper.Crowded(node):
		return fwk.NewStatus(fwk.Unschedulable, names.ReasonRoomKept)
	default:
		if reason := s.ranking.WhyWithheld(s.ranking.PositionOf(node)); reason != "" {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
		}
	}
	return nil
}

// PreScore gives the best nodes full marks and each next rank one less, so that stock's scores only break ties.
func (p *Plugin) PreScore(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*state](cs, stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return p.Record(ctx, cs, nodes, func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
		ranks, status := s.ranking.rankNodes(ctx, nodes, p.weights())
		if !status.IsSuccess() {
			return nil, status
		}
		var order []rank
		for _, r := range ranks {
			if place, found := slices.BinarySearchFunc(order, r, rank.compare); !found {
				order = slices.Insert(order, place, r)
			}
		}
		if len(order) == 1 {
			return nil, cycle.Skip()
		}
		scores := make(fwk.NodeScoreList, len(ranks))
		for i := range ranks {
			place, _ := slices.BinarySearchFunc(order, ranks[i], rank.compare)
			scores[i].Score = max(fwk.MinScore, fwk.MaxScore-int64(place))
		}
		return scores, nil
	})
}

// Reserve records the choices that someone may have to put right.
func (p *Plugin) Reserve(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, node string) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*state](cs, stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	position, _ := s.ranking.Topology.Position(node)
	if note := s.ranking.unevenVolume(position); note != "" {
		cycle.Warn(p.handle, pod, "UnevenVolumePlacement", note)
	}
	if note := seatsThatGaveWay(s.ranking.Cycle, position); note != "" {
		cycle.Warn(p.handle, pod, "SeatGaveWay", note)
	}
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (*Plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

// EventsToRegister covers what gives a seat other room. Package requeue wakes a pod when the seat itself changes.
func (*Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		// A home may gain a domain or room, or lose its last node.
		cycle.OnAny(fwk.Node, cycle.NodesChanged),
		// Any pod's place may be the one that an absent member can take instead. It counts from when that pod terminates.
		cycle.On(fwk.Pod, fwk.Delete|fwk.Update, func(pod, before, after *v1.Pod) bool {
			// The pod's own labels, requests, tolerations or wait may have changed. The index can hear of a new wait
			// before the queue does, and the attempt that it wakes then has the old one.
			changed := before != nil && after != nil && after.UID == pod.UID && (after.Generation != before.Generation || !maps.Equal(after.Labels, before.Labels) ||
				after.Annotations[names.ZoneWaitAnnotation] != before.Annotations[names.ZoneWaitAnnotation])
			return changed || cycle.Left(before, after)
		}),
		// A pod that has shrunk leaves room too.
		cycle.OnAny(fwk.Pod, fwk.UpdatePodScaleDown),
	}, nil
}
