//go:build linux

package perf

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// BenchmarkBinaries times the programs that users run, on a cluster of 5,000 nodes, 50,000 pods and 10,000 volumes.
func BenchmarkBinaries(b *testing.B) {
	ctx := b.Context()
	require.NoError(b, cluster.Build())
	c, err := cluster.Start(ctx, cluster.Options{Bare: true})
	require.NoError(b, err)
	defer c.Stop(false)
	require.NoError(b, c.Install(ctx))
	backlog, residents := populateLarge(b, c)

	for _, config := range []Config{Stock, Zonal} {
		b.Run("backlog/"+string(config), func(b *testing.B) {
			require.NoError(b, c.Client.CoreV1().Pods(string(Measured)).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64)},
				metav1.ListOptions{LabelSelector: "backlog"}))
			drainBacklog(b, c, config, backlog)
		})
	}

	sources := map[string]string{"live": "--kubeconfig=" + c.Kubeconfig}
	for format, file := range writeDumps(b, residents) {
		sources[format] = "--filename=" + file
	}
	for _, source := range []string{"live", "json", "yaml"} {
		for _, line := range []string{"explain", "status", "simulate --drain a0", "simulate --lose-zone zone-a"} {
			if source == "live" || line == "status" {
				b.Run("kubectl/"+source+"/"+line, func(b *testing.B) { timeKubectl(b, append(strings.Fields(line), "-A", sources[source])) })
			}
		}
	}
}

// populateLarge returns the backlog, which it does not create, and everything that it does.
func populateLarge(b *testing.B, c *cluster.Cluster) (backlog []*v1.Pod, all []runtime.Object) {
	create := func(objects []runtime.Object) {
		require.NoError(b, CreateAll(b.Context(), c.Client, objects))
		all = append(all, objects...)
	}
	returning := Returning().Vary("backlog", func(w *Workload) { w.OtherPods = 0 })
	stateful := returning.Vary("db", func(w *Workload) { w.Pods = 10002 - returning.Pods })
	stateless := returning.Vary("web", func(w *Workload) { w.Pods, w.GroupSize, w.Disks, w.Constraints = 40000, 20, Stateless, none })
	for _, stage := range returning.Setting() {
		create(stage)
	}
	create(stateful.Storage())
	for _, w := range []Workload{stateful, stateless} {
		owners := w.Owners(v1.DefaultSchedulerName)
		create(owners)
		var pods []runtime.Object
		for i, pod := range w.Backlog(owners, v1.DefaultSchedulerName) {
			pod.Spec.NodeName = nodeName(i % (w.Nodes - w.Nodes%3))
			pods = append(pods, pod)
		}
		create(pods)
	}
	var stuck []runtime.Object
	for i := range 100 {
		stuck = append(stuck, Others.Pod(fmt.Sprint("too-large-", i), fixture.CPU("32"), fixture.Scheduler("nobody")))
	}
	owners := returning.Owners(names.Scheduler)
	create(append(stuck, owners...))
	return returning.Backlog(owners, names.Scheduler), all
}

// drainBacklog gives both schedulers our client rate limit.
func drainBacklog(b *testing.B, c *cluster.Cluster, config Config, backlog []*v1.Pod) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	pods := make([]*v1.Pod, len(backlog))
	for i, pod := range backlog {
		pods[i] = pod.DeepCopy()
		pods[i].Labels["backlog"] = "true"
	}
	require.NoError(b, CreateAll(ctx, c.Client, pods))
	events, err := c.Client.CoreV1().Pods(string(Measured)).Watch(ctx, metav1.ListOptions{LabelSelector: "backlog", FieldSelector: "spec.nodeName!="})
	require.NoError(b, err)

	file, command := config.File(names.Scheduler), cluster.Ours()
	if file.ClientConnection = cluster.ShippedConfig().ClientConnection; config == Stock {
		command = cluster.Stock()
	}
	scheduler, err := c.Launch(ctx, string(config), command, file)
	require.NoError(b, err)
	defer scheduler.Stop(syscall.SIGKILL)
	var first time.Time
	var cpuAtFirst float64
	for bound := range pods {
		event := <-events.ResultChan()
		require.Equal(b, watch.Added, event.Type)
		if bound == 0 {
			first, cpuAtFirst = time.Now(), cpuSeconds(b, scheduler)
		}
	}
	b.ReportMetric(float64(len(pods))/time.Since(first).Seconds(), "pods/s")
	b.ReportMetric(1000*(cpuSeconds(b, scheduler)-cpuAtFirst)/float64(len(pods)), "cpu-ms/pod")
	b.ReportMetric(peakMebibytes(b, scheduler.PID()), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

// A child's rusage would start from this process's own peak.
func peakMebibytes(b *testing.B, pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may just have exited
	match := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return kibibytes / 1024
}

func writeDumps(b *testing.B, objects []runtime.Object) map[string]string {
	var asJSON, asYAML bytes.Buffer
	for _, object := range objects {
		object.(metav1.Object).SetManagedFields(nil)
	}
	require.NoError(b, fixture.WriteList(&asJSON, objects))
	asYAML.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	for items := range slices.Chunk(objects, 100) {
		text, err := yaml.Marshal(items)
		require.NoError(b, err)
		asYAML.Write(text)
	}
	files := map[string]string{}
	for format, text := range map[string][]byte{"json": asJSON.Bytes(), "yaml": asYAML.Bytes()} {
		files[format] = filepath.Join(b.TempDir(), "dump."+format)
		require.NoError(b, os.WriteFile(files[format], text, 0o600))
	}
	return files
}

func timeKubectl(b *testing.B, args []string) {
	var stderr bytes.Buffer
	cmd := exec.Command(cluster.Binary("kubectl-zonal"), args...)
	cmd.Stderr = &stderr
	start, done, peak := time.Now(), make(chan struct{}), 0.0
	require.NoError(b, cmd.Start())
	go func() {
		_ = cmd.Wait() // the exit code is checked below
		close(done)
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
			peak = max(peak, peakMebibytes(b, cmd.Process.Pid))
		}
	}
	require.Contains(b, []int{kubectl.ExitFine, kubectl.ExitFindings}, cmd.ProcessState.ExitCode(), stderr.String())
	b.ReportMetric(time.Since(start).Seconds(), "s")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(0, "ns/op")
	if file, ok := strings.CutPrefix(args[len(args)-1], "--filename="); ok {
		info, err := os.Stat(file)
		require.NoError(b, err)
		b.ReportMetric(float64(info.Size()>>20), "input-MiB")
	}
}
