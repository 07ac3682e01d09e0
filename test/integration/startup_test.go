package integration

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// refuses checks that the scheduler exits, and that its last line matches.
func refuses(t *testing.T, c *cluster.Cluster, config *cluster.Config, pattern string) {
	t.Helper()
	scheduler, err := c.Launch(context.Background(), "refused", cluster.Ours(), config)
	require.NoError(t, err)
	defer scheduler.Stop(syscall.SIGKILL)
	require.Eventually(t, scheduler.Exited, patience, patience/1000, "it runs although it should say: %s", pattern)
	lines := strings.Split(strings.TrimSpace(scheduler.Output()), "\n")
	require.Regexp(t, pattern, lines[len(lines)-1])
	require.NoError(t, os.Remove(scheduler.Log))
}

func withPlugins(change func(*configv1.Plugins)) *cluster.Config {
	config := cluster.ShippedConfig()
	change(config.Profiles[0].Plugins)
	return config
}

func without(set *configv1.PluginSet, name string) {
	set.Enabled = slices.DeleteFunc(set.Enabled, func(p configv1.Plugin) bool { return p.Name == name })
}

func TestWrongConfigurationStopsStartUp(t *testing.T) {
	s := newScene(t)
	defaultLease := cluster.ShippedConfig()
	defaultLease.LeaderElection.ResourceName = ""
	for pattern, config := range map[string]*cluster.Config{
		"kube-system/kube-scheduler without serving": defaultLease,
		`unknown field .*seatTimeOut`:                withArgs(names.VolumeZoneSpread, `{"seatTimeOut": "1m"}`),
		`args.dormantAfter: Invalid value`:           withArgs(names.VolumeZoneSpread, `{"dormantAfter": "-1m"}`),
		`args.seatTimeout: Invalid value.*soon`:      withArgs(names.VolumeZoneSpread, `{"seatTimeout": "soon"}`),
		`args.zoneKeys\[1\]: Invalid value`:          withArgs(names.VolumeZonePin, `{"zoneKeys": ["zone", "not a key"]}`),
		`args.zoneKeys: Required`:                    withArgs(names.VolumeZonePin, `{"zoneKeys": []}`),
		`PlacementLimits.*takes none`:                withArgs(names.PlacementLimits, `{"maxPerNode": 2}`),
		"PodTopologySpread does not count absent":    withPlugins(func(p *configv1.Plugins) { p.MultiPoint.Disabled = p.MultiPoint.Disabled[1:] }),
		"ZonalPodAffinity is not enabled": withPlugins(func(p *configv1.Plugins) {
			without(&p.MultiPoint, names.ZonalPodAffinity)
			without(&p.Filter, names.ZonalPodAffinity)
		}),
		"VolumeZoneSpread is enabled at .* preFilter": withPlugins(func(p *configv1.Plugins) { p.PreFilter.Disabled = []configv1.Plugin{{Name: names.VolumeZoneSpread}} }),
		"PendingReason comes before":                  withPlugins(func(p *configv1.Plugins) { p.PostFilter.Enabled = []configv1.Plugin{{Name: names.PendingReason}} }),
		"DynamicResources is not the first":           withPlugins(func(p *configv1.Plugins) { p.PreFilter.Enabled = nil }),
		"VolumeZoneSpread has weight .* add up to 10009": withPlugins(func(p *configv1.Plugins) {
			for _, name := range []string{"ImageLocality", "NodeResourcesBalancedAllocation"} {
				p.MultiPoint.Enabled = append(p.MultiPoint.Enabled, configv1.Plugin{Name: name, Weight: new(int32(5000))})
			}
		}),
		"arguments for Coscheduling, which is not enabled": withArgs("Coscheduling", `{"permitWaitingTimeSeconds": 5}`),
		"give them under the name PodTopologySpread":       withArgs(names.ZonalTopologySpread, `{"defaultingType": "List"}`),
		"hardPodAffinityWeight: Invalid value":             withArgs("InterPodAffinity", `{"hardPodAffinityWeight": 101}`),
		`args.groupLabels\[0\]: Required`:                  withArgs(names.VolumeZoneSpread, `{"groupLabels": [[]]}`),
	} {
		refuses(t, s.Cluster, config, pattern)
	}
}

func TestEarlierWeightsStillGiveTheRules(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withPlugins(func(p *configv1.Plugins) {
		for name, weight := range map[string]int32{
			"NodeAffinity": 2000000, names.ZonalTopologySpread: 2000000, names.ZonalPodAffinity: 2000000, names.PlacementLimits: 10000, names.VolumeZoneSpread: 4000,
		} {
			without(&p.MultiPoint, name)
			p.MultiPoint.Enabled = append(p.MultiPoint.Enabled, configv1.Plugin{Name: name, Weight: &weight})
		}
	}))
	s.nodes("a1 b1 c1")
	s.start(s.StatefulSet("db", 3, f.Zonal, f.Prefers(f.OnNode("a1"))))
	s.perZone("db", 1, 1, 1)
}

func TestMissingPermissionIsNamed(t *testing.T) {
	s := newScene(t)
	account := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: s.ns}
	s.add(&v1.ServiceAccount{ObjectMeta: account}, &rbacv1.ClusterRoleBinding{
		Name: s.ns, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:kube-scheduler"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	})
	config := cluster.ShippedConfig()
	var err error
	config.ClientConnection.Kubeconfig, err = s.AccountKubeconfig(s.ctx, s.ns)
	s.must(err)
	refuses(t, s.Cluster, config, "missing permission to .*list storageclasses.storage.k8s.io.*get leases.coordination.k8s.io kube-system/zonal-scheduler.*list deployments.apps")
}

func TestMissingAPIStopsStartUpAndAnAbsentServerDoesNot(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{Bare: true, APIServerFlags: []string{"--runtime-config=policy/v1=false"}})
	require.NoError(t, err)
	defer c.Stop(false)
	config := cluster.ShippedConfig()
	config.ClientConnection.Kubeconfig = c.Kubeconfig

	c.APIServer.Stop(syscall.SIGKILL)
	scheduler, err := c.Launch(t.Context(), "scheduler", cluster.Ours(), config)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return strings.Count(scheduler.Output(), "Cannot reach the API server") > 4 }, patience, patience/1000)
	require.NoError(t, c.APIServer.Start())
	require.Eventually(t, scheduler.Exited, 2*patience, patience/1000)
	require.Contains(t, scheduler.Output(), "does not serve poddisruptionbudgets in policy/v1")
}

func TestAPluginFromSchedulerPluginsWorksWithOurs(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withPlugins(func(p *configv1.Plugins) {
		p.MultiPoint.Enabled = append(p.MultiPoint.Enabled, configv1.Plugin{Name: "NodeResourcesAllocatable", Weight: new(int32(20))})
	}))
	s.nodes("a1 b1", f.CPUs(64))
	s.nodes("a2 b2", f.CPUs(2))
	s.start(s.StatefulSet("db", 2, f.Zonal))
	nodes := s.running("db", 2)
	require.ElementsMatch(t, []string{"a2", "b2"}, []string{nodes["db-0"], nodes["db-1"]}, "its default picks the smallest node, of the zone that ours picks")
}
