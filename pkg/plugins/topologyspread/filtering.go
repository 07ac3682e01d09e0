package topologyspread

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

const filterKey fwk.StateKey = "PreFilter" + names.ZonalTopologySpread

type filterState struct {
	view   *podview.View
	trials []*trial
	// changes are by trial, and are never written in place.
	changes [][]skew.Change
	returns []skew.Constraint
}

func (s *filterState) Clone() fwk.StateData {
	clone := *s
	clone.changes = slices.Clone(s.changes)
	return &clone
}

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return nil, status
	}
	if err := p.addPreferences(c); err != nil {
		return nil, fwk.AsStatus(err)
	}
	if len(c.SpreadConstraints) == 0 {
		return nil, cycle.Skip()
	}
	s := &filterState{view: c.View}
	for _, constraint := range skew.Hard(c.View) {
		if constraint.Returns() {
			s.returns = append(s.returns, constraint)
			if c.Home.Span(constraint.Domains).Nodes[reach.None] == nil {
				continue
			}
		}
		t, err := p.newTrial(c, constraint)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		s.trials, s.changes = append(s.trials, t), append(s.changes, nil)
	}
	cs.Write(filterKey, s)
	if len(s.trials) == 0 {
		return nil, cycle.Skip()
	}
	c.OfferFingerprint(p.Name(), func() cycle.Fingerprint { return s.fingerprint })
	return nil, nil
}

func (s *filterState) fingerprint(position int) (hash uint64) {
	for _, t := range s.trials {
		hash = t.fingerprint(hash, position)
	}
	return hash
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	for i, t := range s.trials {
		status := t.judge(ctx, t.seated, s.changes[i], node)
		passes := func(counts *skew.Counts) bool {
			return counts != nil && t.judge(ctx, counts, s.changes[i], node).IsSuccess()
		}
		// Seats also open domains, by raising the minimum, so giving way must only ever add nodes.
		if status.IsSuccess() || passes(t.kept) {
			continue
		}
		if passes(t.bare) {
			return fwk.NewStatus(status.Code(), names.ReasonSeatKept)
		}
		return cycle.Repeat(status)
	}
	return nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod implements fwk.PreFilterExtensions.
func (p *Plugin) AddPod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, node, 1)
}

// RemovePod implements fwk.PreFilterExtensions.
func (p *Plugin) RemovePod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, node, -1)
}

func update(ctx context.Context, cs fwk.CycleState, other fwk.PodInfo, node fwk.NodeInfo, sign int) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	position := s.view.PositionOf(node)
	for i, t := range s.trials {
		if t.counts(other, position) {
			s.changes[i] = append(slices.Clip(s.changes[i]), skew.Change{Domain: t.census.Domains.Of[position], Pods: sign})
		}
	}
	return nil
}
