package podaffinity

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// pull is what one term adds to the score of a domain for each pod there.
type pull struct {
	domains *reach.Domains
	weight  int32
	pods    *snapshot.Tally
	// seats holds a domain for each absent member that counts too.
	seats []int
}

// sum adds up pulls, with one ScoreClass for each key.
func sum(pulls []pull) (sums []cycle.ScoreClass) {
	for _, p := range pulls {
		if len(p.pods.Keys)+len(p.seats) == 0 {
			continue
		}
		i := slices.IndexFunc(sums, func(s cycle.ScoreClass) bool { return s.Domains == p.domains })
		if i < 0 {
			i, sums = len(sums), append(sums, cycle.ScoreClass{Domains: p.domains, Weights: make([]int32, len(p.domains.Names))})
		}
		weights := sums[i].Weights
		for i, position := range p.pods.Keys {
			if domain := p.domains.Of[position]; domain != reach.None {
				weights[domain] += p.weight * int32(len(p.pods.Values[i]))
			}
		}
		for _, domain := range p.seats {
			weights[domain] += p.weight
		}
	}
	return sums
}

// scoreBy shows upstream each of the nodes' domains with one pod, whose preference for the scored pod weighs as much as the domain's sum.
func (w wrapped) scoreBy(sums []cycle.ScoreClass) cycle.ScoreFunc {
	return func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
		var shown []fwk.NodeInfo
		for _, s := range sums {
			term, done := fwk.AffinityTerm{Selector: labels.Everything(), NamespaceSelector: labels.Everything(), TopologyKey: s.Domains.Key}, sets.New(reach.None)
			for _, node := range nodes {
				if domain := s.Domains.NumberOf(node.Node()); !done.Has(domain) && s.Weights[domain] != 0 {
					done.Insert(domain)
					fan := &framework.PodInfo{Pod: anyPod, PreferredAffinityTerms: []fwk.WeightedAffinityTerm{{AffinityTerm: term, Weight: s.Weights[domain]}}}
					shown = append(shown, snapshot.StandIn{NodeInfo: node, Pods: []fwk.PodInfo{fan}})
				}
			}
		}
		if len(shown) == 0 {
			return nil, cycle.Skip()
		}
		return w.handle.Score(ctx, w.stock, anyPod, shown, nodes)
	}
}

// anyPod has no terms of its own. It is never written to.
var anyPod = &v1.Pod{}
