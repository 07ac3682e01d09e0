package perf

import (
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
)

// Config names a scheduler configuration.
type Config string

// The configurations.
const (
	Stock Config = "stock"
	// Tuned scores as few nodes as upstream allows.
	Tuned Config = "tuned"
	// Floor does next to nothing, and so shows what the API server allows.
	Floor Config = "floor"
	Zonal Config = "zonal"
)

// Configs lists them all.
func Configs() []Config { return []Config{Stock, Tuned, Floor, Zonal} }

// File returns the configuration, with one profile of the given name.
func (c Config) File(profile string) *cluster.Config {
	config := cluster.StockConfig(profile)
	switch c {
	case Tuned:
		config.PercentageOfNodesToScore = new(int32(1))
	case Floor:
		only := func(name string) configv1.PluginSet {
			return configv1.PluginSet{Enabled: []configv1.Plugin{{Name: name}}}
		}
		config.Profiles[0].Plugins = &configv1.Plugins{
			MultiPoint: configv1.PluginSet{Disabled: []configv1.Plugin{{Name: "*"}}},
			QueueSort:  only(names.PrioritySort), Bind: only(names.DefaultBinder),
			PreFilter: only(names.NodeResourcesFit), Filter: only(names.NodeResourcesFit),
		}
	case Zonal:
		config = cluster.ShippedConfig()
		config.Profiles[0].SchedulerName = &profile
	case Stock:
	}
	return config
}

// Result is what one run of one workload on one configuration measured.
type Result struct {
	PodsPerSecond float64
	// CycleMicros is the mean time from taking a pod to asking for the next.
	CycleMicros float64
	// NodeDeviation is the standard deviation of the number of pods on a node.
	NodeDeviation float64
}
