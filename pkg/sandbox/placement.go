package sandbox

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/search"
)

// Placement is what a pod's own scheduler would do with it in the end. It is good until the next trial or change.
type Placement struct {
	*Trial
	// Node is nil if the pod stays Pending.
	Node    *v1.Node
	Zone    string
	Victims []*v1.Pod
	// Waited is true if the pod's new volume first waits in vain for a better zone.
	Waited bool

	// unscored is true if we cannot know how the pod's scheduler ranks the nodes that fit.
	unscored bool
}

// Place finds a node for a pod that has been Put, if need be by preempting or by waiting, and changes nothing.
func (s *Sandbox) Place(ctx context.Context, pod *v1.Pod) (*Placement, error) {
	trial, err := s.Try(ctx, pod, ProfileFor(pod))
	if err != nil {
		return nil, err
	}
	p, node := &Placement{Trial: trial}, trial.Node
	switch {
	case node == "":
		node, p.Victims, err = trial.Preempt(ctx)
	case trial.profile == Ours:
	case pod.Spec.SchedulerName == v1.DefaultSchedulerName && len(trial.View().Nodes) <= search.SmallCluster:
		p.Trial, err = s.Try(ctx, pod, Stock)
		node = p.Trial.Node
	default:
		// On a larger cluster, stock scores a sample that depends on the pods before.
		p.unscored = true
	}
	if err != nil {
		return nil, err
	}
	if node == "" && trial.WaitsForZone() {
		impatient := *pod
		impatient.Annotations = labels.Merge(pod.Annotations, labels.Set{names.ZoneWaitAnnotation: "0s"})
		if p, err = s.Place(ctx, &impatient); err == nil {
			p.Waited = true
		}
		return p, err
	}
	topology := trial.View().Topology
	if position, placed := topology.Position(node); placed {
		p.Node, p.Zone = topology.Node(position), topology.Zones().NameOf(position)
	}
	return p, nil
}

// Likeliest returns the position of the best node. Where upstream picks one of equals at random, it takes the first by name.
func (p *Placement) Likeliest() int {
	name := p.Node.Name
	if p.scores != nil {
		name = slices.MinFunc(p.scores, func(a, b fwk.NodePluginScores) int {
			return cmp.Or(cmp.Compare(b.TotalScore, a.TotalScore), cmp.Compare(a.Name, b.Name))
		}).Name
	}
	position, _ := p.View().Topology.Position(name)
	return position
}

// Rivals returns the positions of the nodes that the real scheduler may pick for a placed pod, Node among them: those
// that score within a margin of it or, where we cannot know the scores, one that the filters accept in each zone.
func (p *Placement) Rivals(ctx context.Context, margin int64) (positions []int) {
	view := p.View()
	if p.unscored {
		return p.oneInEachZone(ctx)
	}
	scores := p.scores
	if scores == nil {
		scores = []fwk.NodePluginScores{{Name: p.Node.Name}}
	}
	best := slices.MaxFunc(scores, func(a, b fwk.NodePluginScores) int { return cmp.Compare(a.TotalScore, b.TotalScore) })
	for _, score := range scores {
		if position, _ := view.Topology.Position(score.Name); best.TotalScore-score.TotalScore <= margin {
			positions = append(positions, position)
		}
	}
	slices.Sort(positions)
	return positions
}

// CannotRuleOut reports whether the pod may get a node that Rivals leaves out, because we cannot know the scores.
func (p *Placement) CannotRuleOut(ctx context.Context, position int) bool {
	view := p.View()
	return p.unscored && view.Home.Has(position) &&
		p.sandbox.Framework(p.profile).RunFilterPluginsWithNominatedPods(ctx, p.state, p.pod, view.Nodes[position]).IsSuccess()
}

func (p *Placement) oneInEachZone(ctx context.Context) []int {
	view, fits := p.View(), func(position int) bool { return p.CannotRuleOut(ctx, position) }
	chosen, _ := view.Topology.Position(p.Node.Name)
	zones, positions := view.Topology.Zones(), []int{chosen}
	for zone, nodes := range zones.Nodes {
		if zone == zones.Of[chosen] {
			continue
		}
		if i := slices.IndexFunc(nodes, fits); i >= 0 {
			positions = append(positions, nodes[i])
		}
	}
	slices.Sort(positions)
	return positions
}
