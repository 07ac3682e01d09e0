package soak

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var (
	histories = flag.Int("histories", 4, "how many histories to play")
	firstSeed = flag.Int("seed", 1, "the first history's seed; each next one adds 1")
	clusters  = flag.Int("clusters", 1, "how many clusters play histories at once")
)

// tally counts what happened, by name.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(name string, n int) {
	t.Lock()
	defer t.Unlock()
	t.counts[name] += n
}

func TestSoak(t *testing.T) {
	// The shipped Lease would make each kill cost a quarter of a minute. BenchmarkFailover times that one.
	config := cluster.ShippedConfig()
	config.LeaderElection.LeaseDuration, config.LeaderElection.RenewDeadline = metav1.Duration{Duration: 6 * time.Second}, metav1.Duration{Duration: 4 * time.Second}
	// Waits end well within promise 5's deadline. Asks are made, though nobody answers them.
	config.Profiles[0].PluginConfig = []configv1.PluginConfig{
		{Name: names.VolumeZoneSpread, Args: runtime.RawExtension{Raw: []byte(`{"zoneWait": "2s", "zoneWaitWithAutoscaler": "3s", "askForNodes": "Always"}`)}},
	}
	var next atomic.Int64
	played := &tally{counts: map[string]int{}}
	var players sync.WaitGroup
	for i := range *clusters {
		players.Go(func() {
			t.Run(fmt.Sprint("cluster-", i), func(t *testing.T) {
				r := newRig(t, config)
				for n := int(next.Add(1)); n <= *histories; n = int(next.Add(1)) {
					if seed := *firstSeed + n - 1; !r.play(uint64(seed), played) {
						t.Fail()
					}
				}
				r.churn()
				for _, replica := range r.replicas {
					r.noCrash(replica)
				}
			})
		})
	}
	players.Wait()
	for _, name := range slices.Sorted(maps.Keys(played.counts)) {
		t.Logf("%5d %s", played.counts[name], name)
	}
}

// churn checks promise 6 on a leader that lives through several rounds of making and deleting everything.
func (r *rig) churn() {
	round := func(n int) {
		ns := fixture.Namespace(fmt.Sprint("churn-", n))
		objects := append(fixture.Classes(), ns.Object(), ns.Deployment("stuck", 10, fixture.NodeSelector("no", "such")),
			fixture.Parallel(ns.StatefulSet("db", 20, fixture.Zonal, fixture.CPU("10m"))), ns.Deployment("web", 40, fixture.CPU("10m")))
		require.NoError(r.t, r.Create(r.ctx, append(fixture.Nodes("a1 b1 c1"), objects...)...))
		require.Eventually(r.t, func() bool {
			r.revive()
			pods, err := r.Pods(r.ctx, string(ns), "")
			return err == nil && len(pods.Running()) == 60
		}, 2*time.Minute, 100*time.Millisecond)
		require.NoError(r.t, r.Wipe(r.ctx, string(ns)))
	}
	round(0)
	leader := r.leader()
	before := r.footprint(leader)
	for n := range 4 {
		round(n + 1)
	}
	after := r.footprint(leader)
	r.t.Logf("footprint before and after churn: %+.0f, %+.0f", before, after)
	require.NoError(r.t, before.Returned(after))
}

// BenchmarkFailover times, with the shipped Lease, how long after the leader's end a new pod runs.
func BenchmarkFailover(b *testing.B) {
	r := newRig(b, cluster.ShippedConfig())
	ns := fixture.Namespace(metav1.NamespaceDefault)
	require.NoError(b, r.Create(r.ctx, fixture.Node("a1")))
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGTERM} {
		var slowest time.Duration
		for i := range 5 {
			leader, pod := r.leader(), ns.Pod(fmt.Sprint(name, "-", i), fixture.CPU("10m"))
			for _, replica := range r.replicas {
				require.NoError(b, replica.AwaitReady(r.ctx))
			}
			start := time.Now()
			leader.Stop(signal)
			require.NoError(b, r.Create(r.ctx, pod))
			require.Eventually(b, func() bool {
				pods, err := r.Pods(r.ctx, pod.Namespace, pod.Name)
				return err == nil && len(pods.Running()) == 1
			}, time.Minute, 20*time.Millisecond)
			slowest = max(slowest, time.Since(start))
		}
		b.ReportMetric(slowest.Seconds(), "s/slowest-"+name)
	}
	b.ReportMetric(0, "ns/op")
}
