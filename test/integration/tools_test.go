//go:build tools

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// The tests here need programs that "make test" does without. "make test-tools" runs them.

func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, output)
	return string(output)
}

func helm(t *testing.T, chart string, flags ...string) []*unstructured.Unstructured {
	objects, err := cluster.Parse([]byte(run(t, cluster.Root(), nil, append([]string{"helm", "template", "zonal-scheduler", chart}, flags...)...)))
	require.NoError(t, err)
	return objects
}

// comparableText leaves out the way in which each tool restarts pods on a change of configuration.
func comparableText(t *testing.T, objects []*unstructured.Unstructured) (texts []string) {
	config, err := yaml.Marshal(configIn(t, objects))
	require.NoError(t, err)
	for _, object := range objects {
		object = object.DeepCopy()
		unstructured.RemoveNestedField(object.Object, "data")
		unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "annotations")
		text, err := yaml.Marshal(object.Object)
		require.NoError(t, err)
		texts = append(texts, regexp.MustCompile(`zonal-scheduler-config-\w+`).ReplaceAllString(string(text), "zonal-scheduler-config"))
	}
	return append(texts, string(config))
}

func TestToolChartEqualsKustomizeAndInstalls(t *testing.T) {
	t.Parallel()
	objects := helm(t, "manifests/chart", "--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
	require.ElementsMatch(t, comparableText(t, render(t, ".")), comparableText(t, objects))
	installsAndUninstalls(t, objects)
}

func TestToolInstallHasThePolicyWhereItIsServed(t *testing.T) {
	for _, c := range []struct {
		name   string
		flags  []string
		served bool
	}{
		{"1.36", nil, true},
		{"1.34", []string{"--emulated-version=1.34"}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			old, err := cluster.Start(t.Context(), cluster.Options{APIServerFlags: c.flags, Controllers: []string{"namespace"}})
			require.NoError(t, err)
			defer old.Stop(false)
			env := []string{"KUBECONFIG=" + old.Kubeconfig}
			installed := func() {
				require.Contains(t, run(t, "", env, "kubectl", "get", "deployments", "-n", "kube-system", "-o", "yaml"), "image: example.org/zonal:v1")
				if c.served {
					run(t, "", env, "kubectl", "get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "zonal-scheduler-caps")
				}
			}
			// This API server calls itself v0.0.0, which the chart's kubeVersion refuses.
			chart := t.TempDir()
			require.NoError(t, os.CopyFS(chart, os.DirFS(filepath.Join(cluster.Root(), "manifests/chart"))))
			require.NoError(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), regexp.MustCompile(`kubeVersion.*`).ReplaceAll(readFile(t, "manifests/chart/Chart.yaml"), nil), 0o600))
			run(t, "", env, "helm", "install", "zonal-scheduler", chart, "-n", "kube-system", "--set", "image.repository=example.org/zonal,image.tag=v1")
			installed()
			run(t, "", env, "helm", "uninstall", "zonal-scheduler", "-n", "kube-system")
			run(t, "", env, "kubectl", "wait", "--for=delete", "--timeout=2m", "namespace/zonal-scheduler-placeholders")

			run(t, cluster.Root(), env, "make", "install", "IMAGE=example.org/zonal:v1")
			installed()
		})
	}
}

func TestToolChartValues(t *testing.T) {
	t.Parallel()
	run(t, cluster.Root(), nil, "helm", "lint", "--strict", "manifests/chart")
	changed := helm(t, "manifests/chart", "--set", "pluginConfig[0].name=VolumeZoneSpread,pluginConfig[0].args.seatTimeout=10m,config.clientConnection.qps=100")
	config := configIn(t, changed)
	require.JSONEq(t, `{"seatTimeout": "10m"}`, string(config.Profiles[0].PluginConfig[0].Args.Raw))
	require.InDelta(t, 100, config.ClientConnection.QPS, 0)
	require.NotEqual(t, ofKind(helm(t, "manifests/chart"), "Deployment"), ofKind(changed, "Deployment"), "the pods must restart")

	output, err := exec.Command("helm", "template", filepath.Join(cluster.Root(), "manifests/chart"), "--set", "replicaCount=3").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "replicaCount")
}

func TestToolAlertsFire(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rules, err := yaml.Marshal(ofKind(render(t, "overlays/monitoring"), "PrometheusRule").Object["spec"])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), rules, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.yaml"), readFile(t, "test/integration/testdata/alerts_test.yaml"), 0o600))
	require.Contains(t, run(t, dir, nil, "promtool", "test", "rules", "test.yaml"), "SUCCESS")
}

func TestToolDeschedulerEvensOutStatelessPodsAndThenStops(t *testing.T) {
	s := newScene(t)
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	s.must(os.WriteFile(policy, dataIn(t, render(t, "overlays/descheduler"), "policy.yaml"), 0o600))
	s.nodes("a1 a2 a3 b1", f.CPUs(32))
	soft := func(app string) f.PodOption { return f.Spread(app, f.Zone, v1.ScheduleAnyway) }
	s.start(s.Deployment("web", 12, soft("web")), s.StatefulSet("db", 4, f.Zonal, soft("db")))
	s.perZone("web", 6, 6)
	s.perZone("db", 2, 2)
	s.nodes("c1 c2", f.CPUs(32))
	uids := func(prefix string) sets.Set[types.UID] {
		all := sets.New[types.UID]()
		for _, pod := range s.pods(prefix) {
			all.Insert(pod.UID)
		}
		return all
	}
	members, rounds := uids("db"), 0
	for before := sets.New[types.UID](); !before.Equal(uids("web")); s.running("web", 12) {
		rounds++
		require.Less(t, rounds, 6, "the evictions do not stop")
		before = uids("web")
		run(t, "", nil, cluster.Binary("descheduler"), "--kubeconfig", s.Kubeconfig, "--policy-config-file", policy, "--disable-metrics", "--secure-port=0")
	}
	s.perZone("web", 4, 4, 4)
	require.Equal(t, members, uids("db"))
}

func TestToolReleaseWorksOutsideTheCheckout(t *testing.T) {
	dist, platform := t.TempDir(), goruntime.GOOS+"/"+goruntime.GOARCH
	run(t, cluster.Root(), []string{"DIST=" + dist, "PLATFORMS=" + platform}, "make", "dist", "VERSION=v9.8.7")
	run(t, dist, nil, "shasum", "-c", "checksums.txt")
	archive := "zonal-scheduler_v9.8.7_" + strings.ReplaceAll(platform, "/", "_") + ".tar.gz"
	run(t, dist, nil, "tar", "-xzf", archive)
	for _, program := range []string{"./scheduler", "./kubectl-zonal"} {
		require.Regexp(t, `v9\.8\.7 \(Kubernetes v1\.`, run(t, dist, nil, program, "--version"))
	}
	krew, err := os.ReadFile(filepath.Join(dist, "zonal.yaml"))
	require.NoError(t, err)
	require.Contains(t, string(krew), archive+"\n      sha256: "+strings.Fields(run(t, dist, nil, "shasum", "-a", "256", archive))[0])
	require.Contains(t, fmt.Sprint(ofKind(helm(t, filepath.Join(dist, "zonal-scheduler-9.8.7.tgz")), "Deployment")), "zonal-scheduler:v9.8.7")
}

// This installs the last commit, with the module's URL mapped to the checkout.
func TestToolGoInstallFromGit(t *testing.T) {
	const module = "github.com/zonal-scheduler/zonal-scheduler"
	dir, commit := t.TempDir(), strings.TrimSpace(run(t, cluster.Root(), nil, "git", "rev-parse", "HEAD"))
	run(t, dir, []string{
		"GOBIN=" + dir, "GOPRIVATE=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + cluster.Root() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/...@"+commit)
	for _, program := range []string{"./scheduler", "./kubectl-zonal"} {
		require.Regexp(t, `v\d.* \(Kubernetes v1\.`, run(t, dir, nil, program, "--version"))
	}
}
