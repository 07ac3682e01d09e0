package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/explain"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func (s *scene) zonal(args ...string) (output string, code int) {
	text, err := exec.Command(cluster.Binary("kubectl-zonal"), slices.Concat(args[:1], []string{"--kubeconfig", s.Kubeconfig, "-n", s.ns}, args[1:])...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(text), exit.ExitCode()
	}
	s.must(err)
	return string(text), 0
}

// printed returns the output of a command that does not fail.
func (s *scene) printed(args ...string) string {
	s.t.Helper()
	output, code := s.zonal(args...)
	require.NotEqual(s.t, kubectl.ExitError, code, output)
	return output
}

// explains checks that kubectl zonal gives the same cause as the scheduler.
func (s *scene) explains(cause diagnosis.Cause) {
	s.t.Helper()
	output, code := s.zonal("explain", "-o", "json")
	require.Equal(s.t, kubectl.ExitFindings, code, output)
	var report explain.Report
	s.must(json.Unmarshal([]byte(output), &report))
	require.True(s.t, slices.ContainsFunc(report.Pods, func(p explain.Pod) bool { return p.Finding != nil && p.Cause == cause }), output)
}

func TestExplainAgreesWithTheStockScheduler(t *testing.T) {
	s := newScene(t)
	stock := cluster.StockConfig(v1.DefaultSchedulerName)
	s.replaceScheduler(cluster.Stock(), stock)
	s.nodes("a1 b1 c1")
	s.add(s.Disks("db", "aab")...)
	s.start(s.StatefulSet("db", 3, f.Zonal, hardSpread, f.Scheduler(v1.DefaultSchedulerName)))
	s.eventually("stock to refuse db-1", func() bool { return s.pods("db").Unschedulable()["db-1"] != "" })
	output, code := s.zonal("explain", "db-1")
	require.Equal(t, kubectl.ExitFindings, code)
	require.Regexp(t, "(?s)TopologySpread.*zonal-scheduler would have placed this pod, on node a1", output)

	output, _ = s.zonal("__complete", "explain", "")
	require.Regexp(t, "^db-1\n:4", output)
}

func TestKubectlNamesWhatKeepsItFromTheCluster(t *testing.T) {
	s := newScene(t)
	s.add(&v1.ServiceAccount{Namespace: metav1.NamespaceSystem, Name: s.ns})
	powerless, err := s.AccountKubeconfig(s.ctx, s.ns)
	s.must(err)
	closed, err := cluster.FreePorts(1)
	s.must(err)
	for flag, cause := range map[string]string{
		"--kubeconfig=" + powerless:                          "permission to list nodes, pods",
		fmt.Sprint("--server=https://127.0.0.1:", closed[0]): "cannot read the cluster.*connection refused",
	} {
		output, code := s.zonal("status", flag)
		require.Equal(t, kubectl.ExitError, code)
		require.Regexp(t, "^error: .*"+cause+".*\n$", output)
	}
}
