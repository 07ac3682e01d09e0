package perf

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerperf "k8s.io/kubernetes/test/integration/scheduler_perf"
	"k8s.io/kubernetes/test/utils/ktesting"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
)

var (
	workloadFlag = flag.String("workload", "", "the workload for BenchmarkThroughput")
	configFlag   = flag.String("config", string(Zonal), "the configuration for BenchmarkThroughput")
	resultFlag   = flag.String("result", "", "a file for BenchmarkThroughput's result")
)

func TestMain(m *testing.M) {
	if err := schedulerperf.InitTests(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// testCase is scheduler_perf's format, of which we change little.
type testCase struct {
	Name                   string            `json:"name"`
	Labels                 []string          `json:"labels,omitempty"`
	SchedulerConfigPath    string            `json:"schedulerConfigPath"`
	DefaultPodTemplatePath string            `json:"defaultPodTemplatePath,omitempty"`
	WorkloadTemplate       []json.RawMessage `json:"workloadTemplate"`
	Workloads              []perfWorkload    `json:"workloads"`
}

type perfWorkload struct {
	Name         string          `json:"name"`
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	Params       json.RawMessage `json:"params,omitempty"`
}

// BenchmarkThroughput runs one workload on one configuration under scheduler_perf.
// hack/bench starts a process for each pair, so that none inherits another's heap.
func BenchmarkThroughput(b *testing.B) {
	i := slices.IndexFunc(Workloads(), func(w Workload) bool { return w.Name == *workloadFlag })
	if i < 0 {
		b.Skip("needs -workload; run it with make bench")
	}
	w, config, dir := Workloads()[i], Config(*configFlag), b.TempDir()
	require.NoError(b, os.Symlink(cluster.Binary("controlplane"), filepath.Join(dir, "etcd")))
	b.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	require.NoError(b, flag.Set("data-items-dir", dir))

	tc, profile, namespace := ownCase(w), names.Scheduler, string(Measured)
	if w.Upstream.Case != "" {
		tc, profile, namespace = upstreamCase(b, w), v1.DefaultSchedulerName, w.Upstream.Namespace
	}
	tc.Labels, tc.SchedulerConfigPath = []string{"performance"}, writeYAML(b, dir, "config.yaml", config.File(profile))

	decoded, err := options.LoadConfigFromFile(klog.Background(), tc.SchedulerConfigPath)
	require.NoError(b, err)
	suite, m := plugins.NewSuite(decoded), &meter{namespace: namespace}
	var backlog []*v1.Pod
	// This is scheduler_perf's only hook that is given the Scheduler. It runs after each createNodes step.
	hook := func(ctx ktesting.TContext, sched *scheduler.Scheduler, _ *schedulerperf.Workload, _ *v1.NodeList) (err error) {
		if backlog != nil {
			return m.drain(ctx, backlog, w.Pods)
		}
		if err := suite.Install(sched); err != nil {
			return err
		}
		if err := placeholders.Attach(ctx, sched, suite, ctx.Client(), sched.Profiles[profile].SharedInformerFactory()); err != nil {
			return err
		}
		m.attach(b, sched, profile)
		if w.Upstream.Case == "" {
			// Set-up takes longer than most measurements, and much of it is garbage collection.
			defer debug.SetGCPercent(debug.SetGCPercent(600))
			backlog, err = w.Populate(ctx, ctx.Client(), profile)
		}
		if err == nil && w.Disks == ToProvision {
			err = provision(ctx, m.informers)
		}
		return err
	}
	schedulerperf.RunBenchmarkPerfScheduling(b, writeYAML(b, dir, "case.yaml", []testCase{tc}), "zonal", suite.Registry(), schedulerperf.WithNodeUpdateFn(hook))

	require.NotZero(b, m.bound.Load(), "no pod was measured")
	if config != Floor {
		m.checkPlacement(b, w, config)
	}
	if *resultFlag != "" {
		writeYAML(b, "", *resultFlag, m.result())
	}
}

// ownCase leaves the making of objects to the hook: templates cannot give a pod its owner's UID.
func ownCase(w Workload) testCase {
	const callHook = `{"opcode": "createNodes", "count": 0}`
	return testCase{Name: w.Name, Workloads: []perfWorkload{{Name: "run"}}, WorkloadTemplate: []json.RawMessage{
		[]byte(callHook),
		[]byte(`{"opcode": "startCollectingMetrics", "name": "measured", "namespaces": ["` + Measured + `"]}`),
		[]byte(callHook),
		[]byte(`{"opcode": "stopCollectingMetrics"}`),
	}}
}

func upstreamCase(b *testing.B, w Workload) testCase {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/kubernetes").Output()
	require.NoError(b, err)
	root := filepath.Join(strings.TrimSpace(string(module)), "test/integration/scheduler_perf")
	text, err := os.ReadFile(filepath.Join(root, w.Upstream.File, "performance-config.yaml"))
	require.NoError(b, err)
	var cases []testCase
	require.NoError(b, yaml.Unmarshal([]byte(strings.ReplaceAll(string(text), "../templates/", root+"/templates/")), &cases))
	tc := cases[slices.IndexFunc(cases, func(tc testCase) bool { return tc.Name == w.Upstream.Case })]
	tc.Workloads = slices.DeleteFunc(tc.Workloads, func(pw perfWorkload) bool { return pw.Name != w.Upstream.Workload })
	return tc
}

func writeYAML[T []testCase | *cluster.Config | Result](b testing.TB, dir, name string, value T) string {
	text, err := yaml.Marshal(value)
	require.NoError(b, err)
	path := filepath.Join(dir, name)
	require.NoError(b, os.WriteFile(path, text, 0o600))
	return path
}
