package app

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/component-base/metrics"
	"k8s.io/klog/v2"

	ourmetrics "github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// groupMetrics measures one profile's groups at each scrape, so a standby reports them too.
type groupMetrics struct {
	metrics.BaseStableCollector
	logger                  klog.Logger
	name                    string
	profile                 *plugins.Profile
	informers               informers.SharedInformerFactory
	kept, imbalance, atRisk *metrics.Desc
}

// newGroupMetrics returns a collector for the groups that have a pod or template of the profile.
func newGroupMetrics(ctx context.Context, profileName string, profile *plugins.Profile, factory informers.SharedInformerFactory) *groupMetrics {
	describe := func(name, help string, labels ...string) *metrics.Desc {
		return metrics.NewDesc(ourmetrics.Namespace+"_"+name, help, labels, metrics.Labels{"profile": profileName}, metrics.ALPHA, "")
	}
	return &groupMetrics{
		logger: klog.FromContext(ctx), name: profileName, profile: profile, informers: factory,
		kept:      describe("seats_kept", "Absent members that are counted at home."),
		imbalance: describe("groups_with_majority_in_one_zone", "Stateful groups with two or more members, and at least half of them, in one zone."),
		// Prometheus would rename a label called namespace, which it gives to the scheduler's own.
		atRisk: describe("group_at_risk", "1 for each risk that a stateful group has. It needs the argument groupMetrics.", "group_namespace", "group", "risk"),
	}
}

// DescribeWithStability implements metrics.StableCollector.
func (g *groupMetrics) DescribeWithStability(ch chan<- *metrics.Desc) {
	ch <- g.kept
	ch <- g.imbalance
	ch <- g.atRisk
}

// CollectWithStability implements metrics.StableCollector.
func (g *groupMetrics) CollectWithStability(ch chan<- metrics.Metric) {
	defer recovery.Log(klog.NewContext(context.Background(), g.logger))
	nodes, _ := g.informers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a store cannot fail
	// The profile's own snapshot belongs to the scheduling goroutine.
	settings := g.profile.Settings
	moment := seats.Moment{Snapshot: &snapshot.Snapshot{Topology: reach.NewTopology(nodes, settings.ZoneKeys)}, Settings: settings, Now: g.profile.Clock.Now()}
	survey := quorum.Survey{Moment: moment, Index: g.profile.Index, Informers: g.informers}
	// A set, because a family can have the name of a group, and a repeated series fails the whole scrape.
	kept, imbalanced, series := 0, 0, sets.New[[3]string]()
	for _, group := range survey.Judged(survey.Groups(metav1.NamespaceAll)) {
		if !group.Stateful() || !slices.ContainsFunc(group.Members, func(m quorum.Member) bool { return m.Scheduler == g.name }) {
			continue
		}
		for _, member := range group.Members {
			if member.State != seats.Present && moment.Locate(member.Member).KeepsSeat() {
				kept++
			}
		}
		for _, risk := range group.Risks() {
			if risk == quorum.MajorityInOneZone {
				imbalanced++
			}
			if settings.GroupMetrics {
				series.Insert([3]string{group.Namespace, group.String(), string(risk)})
			}
		}
	}
	for values := range series {
		ch <- metrics.NewLazyConstMetric(g.atRisk, metrics.GaugeValue, 1, values[:]...)
	}
	ch <- metrics.NewLazyConstMetric(g.kept, metrics.GaugeValue, float64(kept))
	ch <- metrics.NewLazyConstMetric(g.imbalance, metrics.GaugeValue, float64(imbalanced))
}
