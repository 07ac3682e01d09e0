package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// Settings are one profile's arguments for our plugins, which all of them share.
type Settings struct {
	ZoneKeys               []string
	GroupLabels            [][]string
	InstanceLabels         []string
	DormantAfter           time.Duration
	SeatTimeout            time.Duration
	EnforceSpreadOnReturn  bool
	ZoneWait               time.Duration
	ZoneWaitWithAutoscaler time.Duration
	HoldRoom               bool
	AskForNodes            Asking
	GroupMetrics           bool
	// AddedAffinity, which is AddedTerms parsed, and AddedPreferences are what the arguments of NodeAffinity add to every pod.
	AddedTerms       []v1.NodeSelectorTerm
	AddedAffinity    *nodeaffinity.LazyErrorNodeSelector
	AddedPreferences []v1.PreferredSchedulingTerm
	// IgnoreAbsent counts only pods, which is how kubectl zonal judges the stock scheduler's.
	IgnoreAbsent bool
}

// SettingsOf defaults and validates a profile's arguments.
func SettingsOf(profile *schedulerconfig.KubeSchedulerProfile) (*Settings, error) {
	pin := ArgsOf(profile, names.VolumeZonePin, &VolumeZonePinArgs{})
	spread := ArgsOf(profile, names.VolumeZoneSpread, &VolumeZoneSpreadArgs{})
	err := errors.Join(complete(names.VolumeZonePin, pin), complete(names.VolumeZoneSpread, spread))
	settings := &Settings{
		ZoneKeys:               pin.ZoneKeys,
		GroupLabels:            spread.GroupLabels,
		InstanceLabels:         spread.InstanceLabels,
		DormantAfter:           spread.DormantAfter.Value(),
		SeatTimeout:            spread.SeatTimeout.Value(),
		EnforceSpreadOnReturn:  spread.EnforceSpreadOnReturn,
		ZoneWait:               spread.ZoneWait.Value(),
		ZoneWaitWithAutoscaler: spread.ZoneWaitWithAutoscaler.Value(),
		HoldRoom:               *spread.HoldRoom,
		AskForNodes:            spread.AskForNodes,
		GroupMetrics:           spread.GroupMetrics,
	}
	if added := ArgsOf(profile, stock.NodeAffinity, &schedulerconfig.NodeAffinityArgs{}).AddedAffinity; added != nil {
		settings.AddedPreferences = added.PreferredDuringSchedulingIgnoredDuringExecution
		if required := added.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			settings.AddedTerms, settings.AddedAffinity = required.NodeSelectorTerms, nodeaffinity.NewLazyErrorNodeSelector(required)
		}
	}
	return settings, err
}

// IsZoneKey reports whether a node label names a zone. Drivers and clouds have keys of their own, such as topology.gke.io/zone.
func (s *Settings) IsZoneKey(key string) bool {
	return slices.Contains(s.ZoneKeys, key) || strings.Contains(strings.ToLower(path.Base(key)), "zone")
}

// DefaultSettings returns the settings that apply without arguments.
func DefaultSettings() *Settings {
	settings, _ := SettingsOf(&schedulerconfig.KubeSchedulerProfile{}) // the defaults are valid
	return settings
}

// ArgsOf returns a plugin's arguments in a profile, or the fallback. The decoder has checked their type.
func ArgsOf[A runtime.Object](profile *schedulerconfig.KubeSchedulerProfile, plugin string, fallback A) A {
	if i := slices.IndexFunc(profile.PluginConfig, func(c schedulerconfig.PluginConfig) bool { return c.Name == plugin }); i >= 0 {
		if args, ok := profile.PluginConfig[i].Args.(A); ok {
			return args
		}
	}
	return fallback
}

type arguments interface {
	Default()
	Validate(*field.Path) field.ErrorList
}

func complete(plugin string, args arguments) error {
	args.Default()
	if errs := args.Validate(field.NewPath("args")); errs != nil {
		return fmt.Errorf("%s: %w", plugin, errs.ToAggregate())
	}
	return nil
}
