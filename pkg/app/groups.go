package app

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/klog/v2"

	ourmetrics "github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// groupMetrics measures one profile's groups at each scrape, so a standby reports them too.
type groupMetrics struct {
	metrics.BaseStableCollector
	logger          klog.Logger
	name            string
	profile         *plugins.Profile
	nodes           corelisters.NodeLister
	kept, imbalance *metrics.Desc
}

// newGroupMetrics returns a collector for the groups that have a pod or template of the profile.
func newGroupMetrics(ctx context.Context, profileName string, profile *plugins.Profile, nodes corelisters.NodeLister) *groupMetrics {
	describe := func(name, help string) *metrics.Desc {
		return metrics.NewDesc(ourmetrics.Namespace+"_"+name, help, nil, metrics.Labels{"profile": profileName}, metrics.ALPHA, "")
	}
	return &groupMetrics{
		logger: klog.FromContext(ctx), name: profileName, profile: profile, nodes: nodes,
		kept:      describe("seats_kept", "Absent members that are counted at home."),
		imbalance: describe("groups_with_majority_in_one_zone", "Stateful groups with two or more members, and at least half of them, in one zone."),
	}
}

// DescribeWithStability implements metrics.StableCollector.
func (g *groupMetrics) DescribeWithStability(ch chan<- *metrics.Desc) {
	ch <- g.kept
	ch <- g.imbalance
}

// CollectWithStability implements metrics.StableCollector.
func (g *groupMetrics) CollectWithStability(ch chan<- metrics.Metric) {
	defer recovery.Log(klog.NewContext(context.Background(), g.logger))
	nodes, _ := g.nodes.List(labels.Everything()) // listing a store cannot fail
	// The profile's own snapshot belongs to the scheduling goroutine.
	settings := g.profile.Settings
	moment := seats.Moment{Snapshot: &snapshot.Snapshot{Topology: reach.NewTopology(nodes, settings.ZoneKeys)}, Settings: settings, Now: g.profile.Clock.Now()}
	kept, imbalanced := 0, 0
	for _, group := range moment.Groups(g.profile.Index.All()) {
		if !slices.ContainsFunc(group, func(l seats.Location) bool { return l.Scheduler == g.name }) {
			continue
		}
		for _, member := range group {
			if member.KeepsSeat() {
				kept++
			}
		}
		if len(rebalance.BalanceOf(group, g.profile.Index).CriticalZones()) > 0 {
			imbalanced++
		}
	}
	ch <- metrics.NewLazyConstMetric(g.kept, metrics.GaugeValue, float64(kept))
	ch <- metrics.NewLazyConstMetric(g.imbalance, metrics.GaugeValue, float64(imbalanced))
}
