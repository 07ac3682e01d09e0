package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func render(t *testing.T, folder string) []*unstructured.Unstructured {
	objects, err := cluster.Render(folder)
	require.NoError(t, err)
	return objects
}

func generic(objects []*unstructured.Unstructured) (all []runtime.Object) {
	for _, object := range objects {
		all = append(all, object)
	}
	return all
}

func ofKind(objects []*unstructured.Unstructured, kind string) *unstructured.Unstructured {
	return objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind })]
}

// dataIn returns a file from the objects' ConfigMap.
func dataIn(t *testing.T, objects []*unstructured.Unstructured, name string) []byte {
	text, found, err := unstructured.NestedString(ofKind(objects, "ConfigMap").Object, "data", name)
	require.True(t, found, err)
	return []byte(text)
}

func configIn(t *testing.T, objects []*unstructured.Unstructured) *cluster.Config {
	config := &cluster.Config{}
	require.NoError(t, yaml.UnmarshalStrict(dataIn(t, objects, "config.yaml"), config))
	return config
}

func readFile(t *testing.T, path string) []byte {
	text, err := os.ReadFile(filepath.Join(cluster.Root(), path))
	require.NoError(t, err)
	return text
}

// installsAndUninstalls uses a cluster of its own, on which the stock scheduler places our replicas.
func installsAndUninstalls(t *testing.T, objects []*unstructured.Unstructured) {
	ctx := t.Context()
	c, err := cluster.Start(ctx, cluster.Options{})
	require.NoError(t, err)
	defer c.Stop(false)
	s := &scene{site: &site{Cluster: c}, Namespace: metav1.NamespaceSystem, t: t, ctx: ctx, ns: metav1.NamespaceSystem}
	_, err = c.StartStock(ctx, v1.DefaultSchedulerName)
	s.must(err)
	s.patch(c.Client.CoreV1().Namespaces(), s.ns, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	s.nodes("a1 a2 a3", f.CPUs(64))
	s.nodes("b1", f.CPUs(2))
	objects = c.Served(objects)
	s.start(generic(objects)...)
	s.perZone(names.Scheduler, 1, 1)

	ours, err := c.StartScheduler(ctx, "scheduler", cluster.Ours(), configIn(t, objects))
	s.must(err)
	s.start(f.Namespace(metav1.NamespaceDefault).StatefulSet("db", 2, ""))
	app := &scene{site: s.site, Namespace: metav1.NamespaceDefault, t: t, ctx: ctx, ns: metav1.NamespaceDefault}
	app.perZone("db", 1, 1)
	require.NotRegexp(t, "(?i)forbidden", ours.Output())

	// The steps of "Uninstall" in docs/operations.md.
	app.patch(c.Client.AppsV1().StatefulSets(app.ns), "db", `{"spec":{"template":{"spec":{"schedulerName":"default-scheduler"}}}}`)
	app.eventually("the rollout", func() bool {
		pods := app.pods("db")
		return len(pods.Running()) == 2 && !slices.ContainsFunc(pods, func(p v1.Pod) bool { return p.Spec.SchedulerName == names.Scheduler })
	})
	ours.Stop(syscall.SIGTERM)
	s.remove(generic(objects)...)
	s.must(c.Client.CoordinationV1().Leases(s.ns).Delete(ctx, names.Scheduler, metav1.DeleteOptions{}))
	app.scale("db", 3)
	app.running("db", 3)
}

func TestKustomizeInstallsAndUninstalls(t *testing.T) {
	t.Parallel()
	installsAndUninstalls(t, render(t, "."))
}

func TestStockSchedulerStandsInDuringAnEmergency(t *testing.T) {
	s := newScene(t)
	objects := render(t, "overlays/emergency")
	require.Equal(t, cluster.ShippedConfig().LeaderElection.ResourceName, configIn(t, objects).LeaderElection.ResourceName, "both must never lead at once")
	kubernetes := regexp.MustCompile(`k8s.io/kubernetes (v\S+)`).FindSubmatch(readFile(t, "go.mod"))[1]
	text, err := ofKind(objects, "Deployment").MarshalJSON()
	s.must(err)
	require.Contains(t, string(text), "kube-scheduler:"+string(kubernetes))
	s.replaceScheduler(cluster.Stock(), configIn(t, objects))
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Zonal))
	s.running("db", 1)
}

func TestOneProcessServesBothProfiles(t *testing.T) {
	s := newScene(t)
	config := configIn(t, render(t, "overlays/single-process"))
	require.Equal(t, cluster.ShippedConfig().Profiles[0], config.Profiles[1])
	s.replaceScheduler(cluster.Ours(), config)
	s.lopsided()
	s.start(s.Deployment("ours", 3), s.Pod("theirs", f.Scheduler(v1.DefaultSchedulerName)))
	s.perZone("ours", 1, 1, 1)
	s.running("theirs", 1)
}

func TestNamespaceLabelOptsPodsIn(t *testing.T) {
	s := newScene(t)
	s.needPolicies()
	policy := generic(render(t, "overlays/namespace-opt-in"))
	s.add(policy...)
	defer s.remove(policy...)
	schedulerOf := func(ns f.Namespace, options ...f.PodOption) string {
		pod := ns.Pod("probe", append([]f.PodOption{f.Scheduler("")}, options...)...)
		pod, err := s.Client.CoreV1().Pods(pod.Namespace).Create(s.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		s.must(err)
		return pod.Spec.SchedulerName
	}
	s.patch(s.Client.CoreV1().Namespaces(), s.ns, `{"metadata":{"labels":{"zonal-scheduler/enabled":"true"}}}`)
	s.eventually("the policy to apply", func() bool { return schedulerOf(s.Namespace) == names.Scheduler })
	require.Equal(t, "volcano", schedulerOf(s.Namespace, f.Scheduler("volcano")))
	require.Equal(t, v1.DefaultSchedulerName, schedulerOf(metav1.NamespaceDefault))
	for _, exempt := range []f.PodOption{f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent")), f.With(f.Label("app.kubernetes.io/name", names.Scheduler)), f.On("a1")} {
		require.Equal(t, v1.DefaultSchedulerName, schedulerOf(s.Namespace, exempt))
	}
}

func TestExamplesRun(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2 b1 b2 c1 c2")
	for _, name := range []string{"database", "retained-disks", "stateless"} {
		text := strings.ReplaceAll(string(readFile(t, "manifests/examples/"+name+".yaml")), "namespace: default", "namespace: "+s.ns)
		objects, err := cluster.Parse([]byte(text))
		s.must(err)
		for _, object := range objects {
			if kind := object.GetKind(); kind != "StorageClass" && kind != "PersistentVolume" {
				object.SetNamespace(s.ns)
			}
		}
		s.start(generic(objects)...)
	}
	s.perZone("db", 1, 1, 1)
	s.perZone("ledger", 1, 1, 1)
	require.Equal(t, "zone-c", f.ZoneOf(s.running("ledger", 3)["ledger-2"]))
	s.perNode("web", 1, 1, 1, 1, 1, 1)
}

func TestDashboardAlertsAndDocsUseTheMetricsThatWeExport(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"groupMetrics": true}`))
	s.nodes("a1")
	s.start(s.StatefulSet("db", 3, "", f.CPU("3")))
	s.told("db-2", diagnosis.NodesFull)
	for _, risk := range []string{"QuorumAtRisk", "MajorityOnOneNode", "MajorityInOneZone"} {
		s.exports(`zonal_scheduler_group_at_risk\{group="StatefulSet db",group_namespace="` + s.ns + `",profile="zonal-scheduler",risk="` + risk + `"\} 1`)
	}
	exported, err := s.scheduler.Get("/metrics")
	s.must(err)

	objects := render(t, "overlays/monitoring")
	dashboard := dataIn(t, objects, "zonal-scheduler.json")
	require.True(t, json.Valid(dashboard))
	alerts, err := ofKind(objects, "PrometheusRule").MarshalJSON()
	s.must(err)
	used := sets.New[string]()
	for _, match := range regexp.MustCompile(`(\w+)\{job=`).FindAllSubmatch(slices.Concat(dashboard, alerts), -1) {
		used.Insert(string(match[1]))
		require.True(t, regexp.MustCompile(`(?m)^`+string(match[1])+`[{ ]`).MatchString(exported), "%s is not exported", match[1])
	}
	ours := regexp.MustCompile(`# TYPE (zonal_scheduler_\w+)`).FindAllStringSubmatch(exported, -1)
	require.NotEmpty(t, ours)
	for _, match := range ours {
		require.Contains(t, used, match[1])
		require.Contains(t, string(readFile(t, "docs/operations.md")), match[1])
	}
}
