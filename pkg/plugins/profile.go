package plugins

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/pendingreason"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/search"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/shortlist"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/requeue"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Profile is what our plugins share in one of the scheduler's profiles.
type Profile struct {
	podview.Source
	Backlog *backlog.Backlog

	config *schedulerconfig.KubeSchedulerProfile
	waker  *requeue.Waker
	// reasons is nil if the profile does without PendingReason.
	reasons  *pendingreason.Plugin
	searcher search.Searcher
	// shortlister is nil unless DefaultPreemption alone preempts, and requests are filtered.
	shortlister *shortlist.Shortlister
	// mayHideClaim is nil if no claim may be hidden from the scheduler's snapshot.
	mayHideClaim func(key string) bool
	// watchingArrivals are the plugins whose refusal another pod can lift by getting a node.
	watchingArrivals []string
	// weights is by score plugin.
	weights map[string]int64
	// refused is the last cycle, if it found no node and its failure has yet to be handled.
	refused atomic.Pointer[refusal]
}

// listener passes the index's news on to those who wait for it.
type listener struct {
	*requeue.Waker
	backlog *backlog.Backlog
}

func (l listener) GroupChanged(group members.Ref) {
	l.Waker.GroupChanged(group)
	l.backlog.Notify()
}

func (l listener) StoppedWaiting(pod types.UID) {
	l.Waker.StoppedWaiting(pod)
	l.backlog.Remove(pod)
}

func newProfile(ctx context.Context, handle fwk.Handle, profile *schedulerconfig.KubeSchedulerProfile, c clock.WithDelayedExecution) (*Profile, error) {
	settings, err := config.SettingsOf(profile)
	if err != nil {
		return nil, err
	}
	logger, informers := klog.FromContext(ctx), handle.SharedInformerFactory()
	waker := requeue.New(c, func(pod *v1.Pod) { handle.Activate(logger, map[string]*v1.Pod{string(pod.UID): pod}) })
	refused := backlog.New(c, waker.NeedsChanged)
	index, err := members.NewIndex(ctx, informers, settings, c, listener{waker, refused})
	spreadArgs := config.ArgsOf(profile, stock.PodTopologySpread, &schedulerconfig.PodTopologySpreadArgs{DefaultingType: schedulerconfig.SystemDefaulting})
	return &Profile{
		config: profile, waker: waker, Backlog: refused,
		Settings: settings, Index: index, Snapshot: snapshot.New(), Rosters: roster.NewBook(index), Clock: c,
		Defaults: podview.NewDefaultSpread(spreadArgs, informers), Namespaces: informers.Core().V1().Namespaces().Lister(),
	}, err
}

func (p *Profile) affinityArgs() *schedulerconfig.InterPodAffinityArgs {
	return config.ArgsOf(p.config, stock.InterPodAffinity, &schedulerconfig.InterPodAffinityArgs{HardPodAffinityWeight: 1})
}

// complete reads and checks what is known only once the framework is built.
func (p *Profile) complete(fw framework.Framework, whole *schedulerconfig.KubeSchedulerConfiguration) error {
	enabled := fw.ListPlugins()
	p.weights = map[string]int64{}
	for _, plugin := range enabled.Score.Enabled {
		p.weights[plugin.Name] = int64(plugin.Weight)
	}
	p.searcher.Percentage = int(ptr.Deref(fw.PercentageOfNodesToScore(), ptr.Deref(whole.PercentageOfNodesToScore, 0)))
	for _, plugin := range enabled.Filter.Enabled {
		p.searcher.Filters = append(p.searcher.Filters, plugin.Name)
	}
	if preemption := PreemptionOf(fw); preemption != nil {
		p.SpareVictims(preemption)
		usual := []string{stock.DefaultPreemption, stock.DynamicResources, names.PendingReason}
		if slices.Contains(p.searcher.Filters, stock.NodeResourcesFit) && !slices.ContainsFunc(enabled.PostFilter.Enabled, func(plugin schedulerconfig.Plugin) bool { return !slices.Contains(usual, plugin.Name) }) {
			p.shortlister = shortlist.New(preemption)
		}
	}
	p.searcher.CustomScores = p.hasCustomScores()
	var err error
	p.watchingArrivals, err = watchingArrivals(fw)
	return errors.Join(err, check(p.config, enabled, p.weights, whole.Extenders))
}

func (p *Profile) hasCustomScores() bool {
	usual := append(cycle.PreferencePlugins(), names.VolumeZoneSpread, names.NeighbourPreferences, stock.TaintToleration, stock.NodeResourcesFit,
		stock.NodeResourcesBalancedAllocation, stock.ImageLocality, stock.VolumeBinding, stock.DynamicResources)
	for plugin := range p.weights {
		if !slices.Contains(usual, plugin) {
			return true
		}
	}
	strategy := config.ArgsOf(p.config, stock.NodeResourcesFit, &schedulerconfig.NodeResourcesFitArgs{}).ScoringStrategy
	return strategy != nil && strategy.Type != schedulerconfig.LeastAllocated
}
