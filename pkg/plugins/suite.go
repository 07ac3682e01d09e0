// Package plugins makes our plugins available to a scheduler, ours or another build.
//
// Pass Suite.Registry to the scheduler, and call Suite.Install on it before it runs.
// Without Install, every pod of a profile that uses them fails with cycle.ErrNotInstalled.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/pendingreason"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/pin"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/placementlimits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/podaffinity"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/spread"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/topologyspread"
)

// Suite is our plugins for one scheduler.
type Suite struct {
	// Profiles holds those that use our plugins, by name. It is filled while the scheduler is built.
	Profiles map[string]*Profile
	// Clock may be replaced before the scheduler is built.
	Clock clock.WithDelayedExecution

	config *schedulerconfig.KubeSchedulerConfiguration
}

// NewSuite takes the scheduler's configuration, because the plugins that we wrap are disabled and so get no arguments from it.
func NewSuite(config *schedulerconfig.KubeSchedulerConfiguration) *Suite {
	return &Suite{Profiles: map[string]*Profile{}, Clock: clock.RealClock{}, config: config}
}

// Registry returns the plugins' factories.
func (s *Suite) Registry() frameworkruntime.Registry {
	features := func() feature.Features { return feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate) }
	return frameworkruntime.Registry{
		names.VolumeZonePin: s.factory(func(_ context.Context, handle fwk.Handle, p *Profile) (fwk.Plugin, error) {
			return pin.New(handle, p.Index), nil
		}),
		names.VolumeZoneSpread: s.factory(func(_ context.Context, handle fwk.Handle, p *Profile) (fwk.Plugin, error) {
			return spread.New(handle, func() map[string]int64 { return p.weights }), nil
		}),
		names.ZonalTopologySpread: s.withoutArgs(stock.PodTopologySpread, func(ctx context.Context, handle fwk.Handle, p *Profile) (fwk.Plugin, error) {
			return topologyspread.New(ctx, handle, p.Defaults, features())
		}),
		names.ZonalPodAffinity: s.withoutArgs(stock.InterPodAffinity, func(ctx context.Context, handle fwk.Handle, p *Profile) (fwk.Plugin, error) {
			return podaffinity.New(ctx, handle, p.affinityArgs(), features())
		}),
		names.NeighbourPreferences: s.withoutArgs(stock.InterPodAffinity, func(ctx context.Context, handle fwk.Handle, p *Profile) (fwk.Plugin, error) {
			return podaffinity.NewNeighbours(ctx, handle, p.affinityArgs(), features())
		}),
		names.PlacementLimits: s.withoutArgs("", func(_ context.Context, handle fwk.Handle, _ *Profile) (fwk.Plugin, error) {
			return placementlimits.New(handle), nil
		}),
		names.PendingReason: s.withoutArgs("", func(_ context.Context, handle fwk.Handle, p *Profile) (_ fwk.Plugin, err error) {
			p.reasons, err = pendingreason.New(handle, p.Index.Volumes)
			return p.reasons, err
		}),
	}
}

// Install checks the profiles that use our plugins, and has the scheduler run our cycle for their pods.
func (s *Suite) Install(sched *scheduler.Scheduler) error {
	for name, p := range s.Profiles {
		if err := p.complete(sched.Profiles[name], s.config); err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
	}
	schedulePod, handleFailure := sched.SchedulePod, sched.FailureHandler
	sched.SchedulePod = func(ctx context.Context, fw framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		if p := s.Profiles[fw.ProfileName()]; p != nil {
			return p.schedule(ctx, fw, state, pod, schedulePod)
		}
		return schedulePod(ctx, fw, state, pod)
	}
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		if p := s.Profiles[fw.ProfileName()]; p != nil {
			fw = pendingreason.Leading(ctx, fw, p.failed(ctx, pod.Pod, status, nomination))
		}
		handleFailure(ctx, fw, pod, status, nomination, start)
	}
	s.throttleRetries(sched)
	s.hideClaims(sched)
	sched.SchedulingQueue = quietQueue{sched.SchedulingQueue, slices.Collect(maps.Values(s.Profiles))}
	return nil
}

type constructor func(context.Context, fwk.Handle, *Profile) (fwk.Plugin, error)

func (s *Suite) factory(construct constructor) frameworkruntime.PluginFactory {
	return func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		metrics.Register()
		p, err := s.profileOf(ctx, handle)
		if err != nil {
			return nil, err
		}
		return construct(ctx, handle, p)
	}
}

// withoutArgs is for a plugin that takes none of its own. wraps names the upstream plugin whose arguments it reads, if any.
func (s *Suite) withoutArgs(wraps string, construct constructor) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		switch {
		case args == nil:
			return s.factory(construct)(ctx, nil, handle)
		case wraps != "":
			return nil, fmt.Errorf("args: this plugin takes none; give them under the name %s", wraps)
		}
		return nil, errors.New("args: this plugin takes none")
	}
}

func (s *Suite) profileOf(ctx context.Context, handle fwk.Handle) (*Profile, error) {
	name := handle.ProfileName()
	if s.Profiles[name] != nil {
		return s.Profiles[name], nil
	}
	i := slices.IndexFunc(s.config.Profiles, func(p schedulerconfig.KubeSchedulerProfile) bool { return p.SchedulerName == name })
	if i < 0 {
		return nil, fmt.Errorf("the configuration that NewSuite was given has no profile %s", name)
	}
	p, err := newProfile(ctx, handle, &s.config.Profiles[i], s.Clock)
	if err == nil {
		s.Profiles[name] = p
	}
	return p, err
}
