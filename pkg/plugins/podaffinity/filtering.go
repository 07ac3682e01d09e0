package podaffinity

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const filterKey fwk.StateKey = "PreFilter" + names.ZonalPodAffinity

// trial is one pod's. Upstream is shown one witness for each rule that applies to a node, and its verdict holds for all nodes like that one.
type trial struct {
	view            *podview.View
	attracting, all []*witnesses
	// verdicts are by fingerprint. The plugin's lock guards them.
	verdicts map[uint64]*fwk.Status
}

// filterState adds what preemption and nominations change. Its lists are never written in place.
type filterState struct {
	*trial
	added   []fwk.NodeInfo
	removed []types.UID
}

func (s *filterState) Clone() fwk.StateData { return new(*s) }

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (_ *fwk.PreFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return nil, status
	}
	if c.InvalidTerms {
		return p.stock.PreFilter(ctx, cs, pod, nil) // for its message
	}
	p.addPreferences(c)
	t := &trial{view: c.View, verdicts: map[uint64]*fwk.Status{}}
	if t.attracting, t.all = findWitnesses(c.View); len(t.all) == 0 {
		return nil, cycle.Skip()
	}
	c.OfferFingerprint(p.Name(), func() cycle.Fingerprint {
		for _, w := range t.all {
			w.markDomains()
		}
		return func(position int) uint64 {
			return t.fingerprint(func(d *reach.Domains) (int, bool) { return d.Of[position], d.Of[position] != reach.None })
		}
	})
	cs.Write(filterKey, &filterState{trial: t})
	return nil, nil
}

func (t *trial) fingerprint(domainIn func(*reach.Domains) (domain int, labelled bool)) (hash uint64) {
	for _, w := range t.all {
		switch domain, labelled := domainIn(w.domains); {
		case !labelled:
			hash = cycle.Mix(hash, 0)
		case w.anyIn(domain):
			hash = cycle.Mix(hash, 1)
		default:
			hash = cycle.Mix(hash, 2)
		}
	}
	return hash
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	unchanged := len(s.added)+len(s.removed) == 0
	fingerprint := s.fingerprint(func(d *reach.Domains) (int, bool) { return d.NumberOf(node.Node()), d.Labels(node.Node()) })
	p.mu.Lock()
	defer p.mu.Unlock()
	verdict, known := s.verdicts[fingerprint]
	if !known || !unchanged {
		if verdict = p.judge(ctx, pod, s.shown(node.Node()), node); unchanged {
			s.verdicts[fingerprint] = verdict
		}
	}
	return cycle.Repeat(verdict)
}

func (s *filterState) shown(node *v1.Node) []fwk.NodeInfo {
	shown := slices.Clone(s.added)
	show := func(placed *snapshot.Placed) {
		if placed != nil {
			shown = append(shown, snapshot.StandIn{NodeInfo: s.view.Nodes[placed.Position()], Pods: []fwk.PodInfo{placed.Info()}})
		}
	}
	for _, w := range s.all {
		show(w.in(w.domains.NumberOf(node), s.removed))
	}
	// A pod satisfies its own affinity only while no other does, anywhere.
	for _, w := range s.attracting {
		show(w.anywhere(s.removed))
	}
	return shown
}

func (p *Plugin) judge(ctx context.Context, pod *v1.Pod, shown []fwk.NodeInfo, node fwk.NodeInfo) *fwk.Status {
	defer p.handle.Show(shown)()
	state := framework.NewCycleState()
	switch _, status := p.stock.PreFilter(ctx, state, pod, shown); {
	case status.IsSkip():
		return nil
	case !status.IsSuccess():
		return status
	}
	return p.stock.Filter(ctx, state, pod, node)
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod implements fwk.PreFilterExtensions.
func (*Plugin) AddPod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, func(s *filterState) {
		s.added = append(slices.Clip(s.added), snapshot.Imagine(node.Node().Labels, other))
	})
}

// RemovePod implements fwk.PreFilterExtensions.
func (*Plugin) RemovePod(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, other fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	return update(ctx, cs, other, func(s *filterState) {
		s.added = slices.DeleteFunc(slices.Clone(s.added), func(node fwk.NodeInfo) bool { return node.GetPods()[0].GetPod().UID == other.GetPod().UID })
		s.removed = append(slices.Clip(s.removed), other.GetPod().UID)
	})
}

// update leaves the state as it is for a pod that has nothing to do with this one, so that the verdicts still hold.
func update(ctx context.Context, cs fwk.CycleState, other fwk.PodInfo, change func(*filterState)) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	own := s.view.Info
	if catalog.AnyMaySelect(own.GetRequiredAffinityTerms(), other.GetPod()) || catalog.AnyMaySelect(own.GetRequiredAntiAffinityTerms(), other.GetPod()) || catalog.AnyMaySelect(other.GetRequiredAntiAffinityTerms(), own.GetPod()) {
		change(s)
	}
	return nil
}
