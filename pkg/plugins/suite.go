// Package plugins makes our plugins available to a scheduler, ours or another build.
//
// Pass Suite.Registry to the scheduler, and call Suite.Install on it before it runs.
// Without Install the rules hold, but spreading sees only upstream's sample of the nodes.
package plugins

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/pendingreason"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/pin"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/placementlimits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/podaffinity"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/search"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/spread"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/topologyspread"
)

// Suite is our plugins for one scheduler. The plugins of a profile share one index.
type Suite struct {
	// Indexes is by profile name, and is filled while the scheduler is built.
	Indexes map[string]*members.Index
	// Clock may be replaced before the scheduler is built.
	Clock clock.WithDelayedExecution
}

// NewSuite returns a Suite for one scheduler.
func NewSuite() *Suite { return &Suite{Indexes: map[string]*members.Index{}, Clock: clock.RealClock{}} }

// parts is what a plugin is made from.
type parts struct {
	args     runtime.Object
	handle   fwk.Handle
	index    *members.Index
	features feature.Features
}

// Registry returns the plugins' factories.
func (s *Suite) Registry() frameworkruntime.Registry {
	return frameworkruntime.Registry{
		names.VolumeZonePin: s.factory(func(_ context.Context, p parts) (fwk.Plugin, error) {
			args, err := config.Complete[*config.VolumeZonePinArgs](p.args)
			if err != nil {
				return nil, err
			}
			p.index.Settings.ZoneKeys = args.ZoneKeys
			return pin.New(p.handle, p.index), nil
		}),
		names.VolumeZoneSpread: s.factory(func(_ context.Context, p parts) (fwk.Plugin, error) {
			args, err := config.Complete[*config.VolumeZoneSpreadArgs](p.args)
			if err != nil {
				return nil, err
			}
			applySpreadArgs(&p.index.Settings, args)
			return spread.New(p.handle, p.index), nil
		}),
		names.ZonalTopologySpread: s.withoutArgs(func(ctx context.Context, p parts) (fwk.Plugin, error) {
			return topologyspread.New(ctx, p.handle, p.index, p.features)
		}),
		names.ZonalPodAffinity: s.withoutArgs(func(ctx context.Context, p parts) (fwk.Plugin, error) {
			return podaffinity.New(ctx, p.handle, p.index, p.features)
		}),
		names.NeighbourPreferences: s.withoutArgs(func(ctx context.Context, p parts) (fwk.Plugin, error) {
			return podaffinity.NewNeighbours(ctx, p.handle, p.index, p.features)
		}),
		names.PlacementLimits: s.withoutArgs(func(_ context.Context, p parts) (fwk.Plugin, error) {
			return placementlimits.New(p.handle, p.index), nil
		}),
		names.PendingReason: s.withoutArgs(func(_ context.Context, p parts) (fwk.Plugin, error) {
			return pendingreason.New(p.handle, p.index)
		}),
	}
}

// Install checks the profiles that use our plugins, and has the scheduler search for their pods' best nodes.
// percentage is the configuration's percentageOfNodesToScore.
func (s *Suite) Install(sched *scheduler.Scheduler, percentage int32) error {
	for name := range s.Indexes {
		if err := checkProfile(sched.Profiles[name]); err != nil {
			return err
		}
	}
	search.Install(sched, sets.KeySet(s.Indexes), percentage)
	upstream := sched.FailureHandler
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		if index := s.Indexes[fw.ProfileName()]; index != nil && nomination.Mode() == fwk.ModeOverride {
			index.Nominate(pod.Pod, nomination.NominatedNodeName)
		}
		upstream(ctx, fw, pod, status, nomination, start)
	}
	return nil
}

type constructor func(context.Context, parts) (fwk.Plugin, error)

func (s *Suite) factory(construct constructor) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		metrics.Register()
		index, err := s.indexFor(ctx, handle)
		if err != nil {
			return nil, err
		}
		return construct(ctx, parts{args, handle, index, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)})
	}
}

func (s *Suite) withoutArgs(construct constructor) frameworkruntime.PluginFactory {
	return s.factory(func(ctx context.Context, p parts) (fwk.Plugin, error) {
		if p.args != nil {
			return nil, errors.New("args: this plugin takes none")
		}
		return construct(ctx, p)
	})
}

func (s *Suite) indexFor(ctx context.Context, handle fwk.Handle) (*members.Index, error) {
	if index := s.Indexes[handle.ProfileName()]; index != nil {
		return index, nil
	}
	logger := klog.FromContext(ctx)
	index, err := members.NewIndex(handle.SharedInformerFactory(), s.Clock, func(pod *v1.Pod) {
		handle.Activate(logger, map[string]*v1.Pod{string(pod.UID): pod})
	})
	if err != nil {
		return nil, err
	}
	index.Settings = DefaultSettings()
	s.Indexes[handle.ProfileName()] = index
	return index, nil
}

// DefaultSettings returns the settings that apply without plugin arguments.
func DefaultSettings() members.Settings {
	pinArgs, spreadArgs := &config.VolumeZonePinArgs{}, &config.VolumeZoneSpreadArgs{}
	pinArgs.Default()
	spreadArgs.Default()
	settings := members.Settings{ZoneKeys: pinArgs.ZoneKeys}
	applySpreadArgs(&settings, spreadArgs)
	return settings
}

func applySpreadArgs(settings *members.Settings, args *config.VolumeZoneSpreadArgs) {
	settings.InstanceLabels = args.InstanceLabels
	settings.DormantAfter, settings.SeatTimeout = args.DormantAfter.Value(), args.SeatTimeout.Value()
	settings.EnforceSpreadOnReturn = args.EnforceSpreadOnReturn
}
