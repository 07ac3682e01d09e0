//go:build linux

package perf

import (
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// BenchmarkRollingRestart rolls 334 StatefulSets of three at once on 252 nodes, with holds and without.
// The tight cluster has room for just its members.
func BenchmarkRollingRestart(b *testing.B) {
	const sets, ns = 334, f.Namespace("restart")
	require.NoError(b, cluster.Build())
	for _, size := range []struct {
		name string
		cpu  string
	}{{"roomy", "500m"}, {"tight", "2"}} {
		b.Run(size.name, func(b *testing.B) {
			ctx := b.Context()
			c, err := cluster.Start(ctx, cluster.Options{})
			require.NoError(b, err)
			defer c.Stop(false)
			require.NoError(b, c.Install(ctx))
			nodes := f.Nodes(f.Numbered("a", 84) + f.Numbered("b", 84) + f.Numbered("c", 84))
			require.NoError(b, c.Create(ctx, slices.Concat(f.Classes(), nodes, []runtime.Object{ns.Object()})...))
			for i := range sets {
				require.NoError(b, c.Create(ctx, f.Parallel(ns.StatefulSet(fmt.Sprint("db", i), 3, f.Zonal, f.CPU(size.cpu), f.With(f.Label("round", "0"))))))
			}
			for round, holds := range []bool{false, false, true, false, true} {
				config := cluster.ShippedConfig()
				config.Profiles[0].PluginConfig = []configv1.PluginConfig{{Name: names.VolumeZoneSpread, Args: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"holdRoom": %t}`, holds)}}}
				scheduler, err := c.StartScheduler(ctx, "scheduler", cluster.Ours(), config)
				require.NoError(b, err)
				roll := func(b *testing.B) {
					made, cpuBefore, start := countPlaceholders(b, c), cpuSeconds(b, scheduler), time.Now()
					for i := range sets {
						_, err := c.Client.AppsV1().StatefulSets(string(ns)).Patch(ctx, fmt.Sprint("db", i), types.MergePatchType,
							fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{"round":"%d"}}}}}`, round), metav1.PatchOptions{})
						require.NoError(b, err)
					}
					require.Eventually(b, func() bool {
						pods, err := c.Client.CoreV1().Pods(string(ns)).List(ctx, metav1.ListOptions{
							LabelSelector: fmt.Sprint("round=", round), FieldSelector: "status.phase=" + string(v1.PodRunning), ResourceVersion: "0"})
						return err == nil && len(pods.Items) == 3*sets
					}, 10*time.Minute, 500*time.Millisecond)
					b.ReportMetric(3*sets/time.Since(start).Seconds(), "members/s")
					b.ReportMetric(1000*(cpuSeconds(b, scheduler)-cpuBefore)/(3*sets), "cpu-ms/member")
					b.ReportMetric(float64(made.Load()), "placeholders")
					b.ReportMetric(0, "ns/op")
				}
				// The first round only starts the members.
				if round == 0 {
					roll(b)
					c.Hardware.SetFaults(cluster.Faults{SlowToStop: cluster.StopsWithin(time.Second)})
				} else {
					b.Run(fmt.Sprint("holdRoom=", holds), roll)
				}
				scheduler.Stop(syscall.SIGTERM)
			}
		})
	}
}

func countPlaceholders(b *testing.B, c *cluster.Cluster) *atomic.Int64 {
	events, err := c.Client.CoreV1().Pods(names.PlaceholderNamespace).Watch(b.Context(), metav1.ListOptions{})
	require.NoError(b, err)
	made := &atomic.Int64{}
	go func() {
		for event := range events.ResultChan() {
			if event.Type == watch.Added {
				made.Add(1)
			}
		}
	}()
	return made
}

func cpuSeconds(b *testing.B, scheduler *cluster.Scheduler) float64 {
	process, err := procfs.NewProc(scheduler.PID())
	require.NoError(b, err)
	stat, err := process.Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}
