package plugins_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func withArgs(t *testing.T, plugin string, args runtime.Object, objects ...runtime.Object) *sandboxtest.Box {
	return sandboxtest.Configured(t, func(c *config.KubeSchedulerConfiguration) {
		profile := &c.Profiles[0]
		others := slices.DeleteFunc(profile.PluginConfig, func(p config.PluginConfig) bool { return p.Name == plugin })
		profile.PluginConfig = append(others, config.PluginConfig{Name: plugin, Args: args})
	}, objects...)
}

func service(app string) *v1.Service {
	return &v1.Service{Namespace: string(home), Name: app, Spec: v1.ServiceSpec{Selector: map[string]string{f.App: app}}}
}

func TestMostAllocatedPacksPodsWithNothingToSpread(t *testing.T) {
	strategy := &config.ScoringStrategy{Type: config.MostAllocated, Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}}}
	box := withArgs(t, "NodeResourcesFit", &config.NodeResourcesFitArgs{ScoringStrategy: strategy}, f.Nodes(f.Numbered("a", 45)+f.Numbered("b", 45))...)
	used := sets.New[string]()
	for i := range 8 {
		used.Insert(box.Schedule(home.Pod(fmt.Sprint("batch-", i), f.With(f.ControlledBy("batch/v1", "Job", "batch")))).Node)
	}
	require.Len(t, used, 1)
}

func TestListedDefaultConstraintsApply(t *testing.T) {
	args := &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting,
		DefaultConstraints: []v1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: f.Zone, WhenUnsatisfiable: v1.DoNotSchedule}}}
	box := withArgs(t, "PodTopologySpread", args, f.Node("a1"), f.Node("b1", f.Cordoned), service("web"), home.Pod("web", f.On("a1")))
	require.Contains(t, box.Refuses(home.Pod("second", f.With(f.Label(f.App, "web"))), diagnosis.NodesCordoned).Note, "topology spread")
	require.Equal(t, "a1", box.Schedule(home.Pod("unrelated")).Node)
}

func TestBuiltInDefaultConstraintsSpreadBarePodsBehindAService(t *testing.T) {
	objects := func() []runtime.Object {
		return []runtime.Object{f.Node("a1", f.CPUs(64)), f.Node("b1"), service("web"), home.Pod("web", f.On("a1"))}
	}
	second := func() *v1.Pod { return home.Pod("second", f.With(f.Label(f.App, "web"))) }
	require.Equal(t, "b1", sandboxtest.New(t, objects()...).Schedule(second()).Node)
	require.Equal(t, "a1", withArgs(t, "PodTopologySpread", &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}, objects()...).Schedule(second()).Node)
}

func TestInterPodAffinityArgumentsApply(t *testing.T) {
	for _, pod := range []*v1.Pod{home.Pod("web"), home.Pod("web-1-x", f.Revision("web", "1"))} {
		for ignore, want := range map[bool]string{false: "a2", true: "a1"} {
			box := withArgs(t, "InterPodAffinity", &config.InterPodAffinityArgs{IgnorePreferredTermsOfExistingPods: ignore},
				f.Node("a1", f.CPUs(64)), f.Node("a2"), home.Deployment("web", 2), home.Pod("fan", f.On("a2"), f.RatherBeside("web", f.Host)))
			require.Equal(t, want, box.Schedule(pod.DeepCopy()).Node, "%s, ignoring: %t", pod.Name, ignore)
		}
	}
}

func TestAddedNodeAffinityAppliesToAGroup(t *testing.T) {
	added := home.Pod("model", f.Prefers(f.OnNode("a2"))).Spec.Affinity.NodeAffinity
	box := withArgs(t, "NodeAffinity", &config.NodeAffinityArgs{AddedAffinity: added}, f.Node("a1", f.CPUs(64)), f.Node("a2"), home.Deployment("web", 2))
	require.Equal(t, "a2", box.Schedule(home.Pod("web-1-x", f.Revision("web", "1"))).Node)
}
