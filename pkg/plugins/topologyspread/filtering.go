package topologyspread

import (
	"context"
	"errors"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const filterKey fwk.StateKey = "PreFilter" + names.ZonalTopologySpread

type filterState struct {
	view    *podview.View
	trials  []trial
	returns []skew.Constraint
}

// trial puts one constraint before upstream's plugin. Constraints go one by one because a zonal
// seat counts on the zone key and not on the hostname.
type trial struct {
	pod *v1.Pod
	// seated counts all seats; kept those that block, if some do not; bare none, if there are any.
	seated, kept, bare fwk.CycleState
	// fixed are the pods of the seats' members, which count at home wherever they are nominated.
	fixed sets.Set[types.UID]
}

func (t *trial) states() []*fwk.CycleState { return []*fwk.CycleState{&t.seated, &t.kept, &t.bare} }

func (s *filterState) Clone() fwk.StateData {
	clone := *s
	clone.trials = slices.Clone(s.trials)
	for i := range clone.trials {
		for _, state := range clone.trials[i].states() {
			if *state != nil {
				*state = (*state).Clone()
			}
		}
	}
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
		t, err := p.newTrial(ctx, c, constraint)
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		s.trials = append(s.trials, t)
	}
	cs.Write(filterKey, s)
	if len(s.trials) == 0 {
		return nil, cycle.Skip()
	}
	return nil, nil
}

func (p *Plugin) newTrial(ctx context.Context, c *cycle.Cycle, constraint skew.Constraint) (trial, error) {
	view := c.View
	pod := *view.Pod
	pod.Labels, pod.Spec.TopologySpreadConstraints = view.Labels, []v1.TopologySpreadConstraint{constraint.TopologySpreadConstraint}
	t := trial{pod: &pod}
	var errs error
	judge := func(shown []fwk.NodeInfo) fwk.CycleState {
		state := framework.NewCycleState()
		_, status := p.stock.PreFilter(ctx, state, t.pod, shown)
		errs = errors.Join(errs, status.AsError())
		return state
	}
	if constraint.Returns() {
		// What is left of the constraint is that the node must have the label.
		pod.Spec.TopologySpreadConstraints[0].MaxSkew = math.MaxInt32
		t.seated = judge(nil)
		return t, errs
	}

	census, err := constraint.Census(view.Home.HasChoice(constraint.Domains))
	if err != nil {
		return t, err
	}
	base := make([]fwk.NodeInfo, 0, len(census.Pods)+2)
	for _, placed := range census.Pods {
		base = append(base, placed)
	}
	// Two empty domains keep the minimum right when a nominated pod is added to one.
	empty := 2
	if wanted := constraint.DomainsWanted(); wanted <= len(constraint.Domains.Names) {
		empty = max(empty, wanted)
	}
	for _, position := range census.Empty(empty) {
		base = append(base, snapshot.NewStandIn(view.Nodes[position], nil))
	}
	seated, kept, bare := slices.Clip(base), slices.Clip(base), slices.Clip(base)
	yielded := false
	t.fixed = sets.New[types.UID]()
	for _, seat := range census.Seats {
		taken, free := snapshot.NewStandIn(view.Nodes[seat.Position], seat.Pod), snapshot.NewStandIn(view.Nodes[seat.Position], nil)
		seated, bare = append(seated, taken), append(bare, free)
		if seat.Blocks() {
			kept = append(kept, taken)
		} else {
			kept, yielded = append(kept, free), true
		}
		for _, pod := range seat.Member.Pods {
			t.fixed.Insert(pod.UID)
		}
	}
	t.seated = judge(seated)
	if len(census.Seats) > 0 {
		t.bare, c.SeatRules = judge(bare), append(c.SeatRules, census.SeatRule())
	}
	if yielded {
		t.kept = judge(kept)
	}
	return t, errs
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	for _, t := range s.trials {
		status := p.stock.Filter(ctx, t.seated, t.pod, node)
		passes := func(state fwk.CycleState) bool {
			return state != nil && p.stock.Filter(ctx, state, t.pod, node).IsSuccess()
		}
		// Seats also open domains, by raising the minimum, so giving way must only ever add nodes.
		if status.IsSuccess() || passes(t.kept) {
			continue
		}
		if passes(t.bare) {
			return fwk.NewStatus(status.Code(), names.ReasonSeatKept)
		}
		return status
	}
	return nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod implements fwk.PreFilterExtensions.
func (p *Plugin) AddPod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, node, p.stock.AddPod)
}

// RemovePod implements fwk.PreFilterExtensions.
func (p *Plugin) RemovePod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, node, p.stock.RemovePod)
}

// podChange is upstream's AddPod or RemovePod.
type podChange func(ctx context.Context, state fwk.CycleState, pod *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status

func update(ctx context.Context, cs fwk.CycleState, other fwk.PodInfo, node fwk.NodeInfo, change podChange) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	for _, t := range s.trials {
		if t.fixed.Has(other.GetPod().UID) {
			continue
		}
		for _, state := range t.states() {
			if *state == nil {
				continue
			}
			if status := change(ctx, *state, t.pod, other, node); !status.IsSuccess() {
				return status
			}
		}
	}
	return nil
}
