package podaffinity

import (
	"context"
	"iter"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Neighbours is NeighbourPreferences: for a ranked pod, the half of upstream's score that comes from other pods' terms.
// It is a plugin of its own so that it can rank below spreading. Otherwise clients that like
// to sit beside a database would draw all its replicas into their zone.
type Neighbours struct{ wrapped }

var (
	_ fwk.PreScorePlugin = &Neighbours{}
	_ fwk.ScorePlugin    = &Neighbours{}
)

// NewNeighbours returns the plugin.
func NewNeighbours(ctx context.Context, handle fwk.Handle, args *config.InterPodAffinityArgs, features feature.Features) (*Neighbours, error) {
	w, err := wrap(ctx, names.NeighbourPreferences, handle, args, features)
	return &Neighbours{w}, err
}

// Name implements fwk.Plugin.
func (*Neighbours) Name() string { return names.NeighbourPreferences }

// PreScore implements fwk.PreScorePlugin.
func (n *Neighbours) PreScore(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return status
	}
	if !c.Ranked {
		return cycle.Skip()
	}
	indifferent := *pod
	indifferent.Spec.Affinity = nil
	return n.scoreWithNeighbours(ctx, cs, c, &selection{pod: &indifferent}, nodes)
}

// scoreWithNeighbours adds the pods near the nodes whose own terms may select the pod.
func (w wrapped) scoreWithNeighbours(ctx context.Context, cs fwk.CycleState, c *cycle.Cycle, s *selection, nodes []fwk.NodeInfo) *fwk.Status {
	sample, neighbours := c.SetOf(nodes), sets.New[*snapshot.Placed]()
	for placed := range c.Pods.Selecting(c.Pod) {
		for term := range scoredTerms(placed.Info()) {
			if sample.Touches(c.Topology.Domains(term.TopologyKey), placed.Position()) {
				neighbours.Insert(placed)
				break
			}
		}
	}
	shown := s.shown(sample, neighbours)
	if len(shown) == 0 {
		return cycle.Skip()
	}
	return w.Record(ctx, cs, nodes, func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
		return w.handle.Score(ctx, w.stock, s.pod, shown, nodes)
	})
}

// classifyByNeighbours has the search find the domains that other pods' terms draw the pod to or push it from.
func classifyByNeighbours(c *cycle.Cycle) {
	weights := map[*reach.Domains]map[int]int{}
	for placed := range c.Pods.Selecting(c.Pod) {
		for term, weight := range scoredTerms(placed.Info()) {
			domains := c.Topology.Domains(term.TopologyKey)
			if domains.Of[placed.Position()] == reach.None || !catalog.MaySelect(term, c.Pod) {
				continue
			}
			if weights[domains] == nil {
				weights[domains] = c.ClassifyBy(domains)
			}
			weights[domains][domains.Of[placed.Position()]] += int(weight)
		}
	}
}

// scoredTerms yields the terms by which a placed pod changes another's score, with their pull.
// Required anti-affinity only filters.
func scoredTerms(info fwk.PodInfo) iter.Seq2[fwk.AffinityTerm, int32] {
	return func(yield func(fwk.AffinityTerm, int32) bool) {
		for _, term := range info.GetRequiredAffinityTerms() {
			if !yield(term, 1) {
				return
			}
		}
		for _, term := range info.GetPreferredAffinityTerms() {
			if !yield(term.AffinityTerm, term.Weight) {
				return
			}
		}
		for _, term := range info.GetPreferredAntiAffinityTerms() {
			if !yield(term.AffinityTerm, -term.Weight) {
				return
			}
		}
	}
}
