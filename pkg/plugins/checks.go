package plugins

import (
	"cmp"
	"fmt"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

// check refuses the ways of enabling our plugins that would start and then break the rules or ignore a setting.
func check(profile *config.KubeSchedulerProfile, enabled *config.Plugins, weights map[string]int64, extenders []config.Extender) error {
	return cmp.Or(checkWhole(enabled), checkCompany(enabled), checkOrder(enabled), checkWeights(weights, extenders), checkArguments(profile, enabled))
}

type point struct {
	name    string
	plugins config.PluginSet
}

func indexOf(set config.PluginSet, name string) int {
	return slices.IndexFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == name })
}

func has(set config.PluginSet, name string) bool { return indexOf(set, name) >= 0 }

// checkWhole wants each plugin at all of its extension points or at none.
func checkWhole(p *config.Plugins) error {
	preFilter, filter, reserve := point{"preFilter", p.PreFilter}, point{"filter", p.Filter}, point{"reserve", p.Reserve}
	preScore, score := point{"preScore", p.PreScore}, point{"score", p.Score}
	for _, plugin := range []struct {
		name   string
		points []point
	}{
		{names.VolumeZonePin, []point{preFilter, filter, reserve}},
		{names.VolumeZoneSpread, []point{preFilter, filter, preScore, score, reserve}},
		{names.ZonalTopologySpread, []point{preFilter, filter, preScore, score, reserve}},
		{names.ZonalPodAffinity, []point{preFilter, filter, preScore, score}},
		{names.NeighbourPreferences, []point{preScore, score}},
		{names.PlacementLimits, []point{preFilter, filter}},
	} {
		on := slices.IndexFunc(plugin.points, func(at point) bool { return has(at.plugins, plugin.name) })
		off := slices.IndexFunc(plugin.points, func(at point) bool { return !has(at.plugins, plugin.name) })
		if on >= 0 && off >= 0 {
			return fmt.Errorf("%s is enabled at %s but not at %s; enable it under multiPoint", plugin.name, plugin.points[on].name, plugin.points[off].name)
		}
	}
	return nil
}

func checkCompany(p *config.Plugins) error {
	for _, pair := range [][2]string{{stock.PodTopologySpread, names.ZonalTopologySpread}, {stock.InterPodAffinity, names.ZonalPodAffinity}} {
		theirs, ours := pair[0], pair[1]
		if has(p.Filter, theirs) || has(p.Score, theirs) {
			return fmt.Errorf("%s does not count absent members and would overrule our plugins; disable it and enable %s", theirs, ours)
		}
		if !has(p.Filter, ours) {
			return fmt.Errorf("%s is not enabled, so the rules that %s enforces would be ignored; enable it", ours, theirs)
		}
	}
	if !has(p.Filter, names.VolumeZoneSpread) {
		return fmt.Errorf("%s is not enabled, so absent members would lose their place; enable it", names.VolumeZoneSpread)
	}
	for _, needed := range []string{names.VolumeZonePin, stock.VolumeBinding} {
		if !has(p.Filter, needed) {
			return fmt.Errorf("%s is not enabled, so pods could be kept from their volumes; enable it", needed)
		}
	}
	return nil
}

func checkOrder(p *config.Plugins) error {
	if i := indexOf(p.PostFilter, names.PendingReason); i >= 0 && i < indexOf(p.PostFilter, stock.DefaultPreemption) {
		return fmt.Errorf("%s comes before %s, so it would report pods that preemption is about to place; list it last", names.PendingReason, stock.DefaultPreemption)
	}
	if has(p.PostFilter, names.PendingReason) && indexOf(p.PreFilter, stock.DynamicResources) > 0 {
		return fmt.Errorf("%s is not the first preFilter, so its postFilter would fail and keep %s from running; list it first", stock.DynamicResources, names.PendingReason)
	}
	return nil
}

// checkWeights wants one point of VolumeZoneSpread to outweigh full marks from all the scores that break its ties.
// The scores for a pod's own preferences are not among them: where VolumeZoneSpread ranks, it weighs those itself.
func checkWeights(weights map[string]int64, extenders []config.Extender) error {
	var below int64
	for plugin, weight := range weights {
		if plugin != names.VolumeZoneSpread && !slices.Contains(cycle.PreferencePlugins(), plugin) {
			below += weight
		}
	}
	for _, extender := range extenders {
		if extender.PrioritizeVerb != "" {
			below += extender.Weight
		}
	}
	if above := weights[names.VolumeZoneSpread]; above <= below*fwk.MaxScore {
		return fmt.Errorf("%s has weight %d and must outrank the other scores, whose weights add up to %d; give it more than %d",
			names.VolumeZoneSpread, above, below, below*fwk.MaxScore)
	}
	return nil
}

// checkArguments finds what upstream drops in silence: the arguments of a plugin that is not enabled.
func checkArguments(profile *config.KubeSchedulerProfile, enabled *config.Plugins) error {
	read := append(enabled.Names(), stock.PodTopologySpread, stock.InterPodAffinity)
	for _, args := range profile.PluginConfig {
		if !slices.Contains(read, args.Name) && !has(profile.Plugins.MultiPoint, args.Name) {
			return fmt.Errorf("pluginConfig has arguments for %s, which is not enabled, so they would go unread; enable it or remove them", args.Name)
		}
	}
	return nil
}
