//go:build linux

package perf

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// Six nodes of 10 CPUs run 12 members of 1.5 and 24 other pods of 1.5, which leaves a tenth of each node free.
const (
	upgradeNodes   = "a1 a2 b1 b2 c1 c2"
	databases      = 4
	runningOthers  = 24
	queuedOthers   = 8
	stopTime       = 4 * time.Second
	upgradeSpace   = f.Namespace("upgrade")
	allMembers     = 3 * databases
	upgradePodSize = "1500m"
	nodeStartTime  = time.Second
	// patienceForANode is how long a drain waits for a budget, and then the upgrade for the members, before it goes on regardless.
	patienceForANode = 20 * time.Second
)

// BenchmarkNodePoolUpgrade drains and replaces each node of a full cluster in turn, with the stock scheduler alone and with ours beside it.
// The new node is added either as the drain begins, and is then ready while pods still stop, or after the old one has gone.
func BenchmarkNodePoolUpgrade(b *testing.B) {
	require.NoError(b, cluster.Build())
	for _, added := range []string{withTheDrain, "after-the-drain"} {
		for _, priorities := range []bool{false, true} {
			for _, config := range []Config{Stock, Zonal} {
				b.Run(fmt.Sprintf("%s/priorities=%t/%s", added, priorities, config), func(b *testing.B) {
					c, err := cluster.Start(b.Context(), cluster.Options{})
					require.NoError(b, err)
					defer c.Stop(false)
					u := &upgrade{c, b, b.Context(), added}
					u.populate(config, priorities)
					u.measure()
				})
			}
		}
	}
}

const withTheDrain = "with-the-drain"

type upgrade struct {
	*cluster.Cluster
	b   *testing.B
	ctx context.Context
	// added says when a new node is.
	added string
}

func (u *upgrade) populate(config Config, priorities bool) {
	_, err := u.StartStock(u.ctx, v1.DefaultSchedulerName)
	require.NoError(u.b, err)
	scheduler, class := v1.DefaultSchedulerName, ""
	if config == Zonal {
		_, err = u.StartOurs(u.ctx)
		require.NoError(u.b, err)
		scheduler = names.Scheduler
	}
	objects := slices.Concat(f.Classes(), f.Nodes(upgradeNodes, f.CPUs(10)), []runtime.Object{upgradeSpace.Object()})
	if priorities {
		class = "database"
		objects = append(objects, &schedulingv1.PriorityClass{Name: class, Value: 1000})
	}
	for i := range databases {
		name := fmt.Sprint("db", i)
		objects = append(append(objects, upgradeSpace.Disks(name, "abc")...),
			upgradeSpace.StatefulSet(name, 3, f.Zonal, f.CPU(upgradePodSize), f.Scheduler(scheduler), f.Priority(class)),
			&policyv1.PodDisruptionBudget{Namespace: string(upgradeSpace), Name: name,
				Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects(name), MaxUnavailable: new(intstr.FromInt32(1))}})
	}
	require.NoError(u.b, u.Create(u.ctx, objects...))
	require.True(u.b, u.await(time.Minute, func() bool { return len(u.pods("db").Running()) == allMembers }))
	require.NoError(u.b, u.Create(u.ctx, upgradeSpace.Deployment("web", runningOthers+queuedOthers, f.CPU(upgradePodSize), f.Scheduler(v1.DefaultSchedulerName))))
	require.True(u.b, u.await(time.Minute, func() bool {
		return len(u.pods("web").Running()) == runningOthers && len(u.pods("web").Unschedulable()) == queuedOthers
	}))
	u.Hardware.SetFaults(cluster.Faults{Admission: true, SlowToStop: cluster.StopsWithin(stopTime)})
}

func (u *upgrade) pods(prefix string) cluster.Pods {
	pods, err := u.Pods(u.ctx, string(upgradeSpace), prefix)
	require.NoError(u.b, err)
	return pods
}

func (u *upgrade) await(limit time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(u.ctx, 100*time.Millisecond, limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// measure counts a member as down from when its pod begins to terminate until the next one runs.
func (u *upgrade) measure() {
	var down float64
	var meter sync.WaitGroup
	metering, stop := context.WithCancel(u.ctx)
	meter.Go(func() {
		last := time.Now()
		wait.UntilWithContext(metering, func(ctx context.Context) {
			if pods, err := u.Pods(ctx, string(upgradeSpace), "db"); err == nil {
				down += float64(allMembers-len(pods.Running())) * time.Since(last).Seconds()
				last = time.Now()
			}
		}, 100*time.Millisecond)
	})
	forced := 0
	for node := range strings.FieldsSeq(upgradeNodes) {
		forced += u.replace(node)
	}
	stop()
	meter.Wait()

	preempted, err := u.Client.CoreV1().Events(string(upgradeSpace)).List(u.ctx, metav1.ListOptions{FieldSelector: "reason=Preempted"})
	require.NoError(u.b, err)
	rejected := u.Hardware.Rejected(string(upgradeSpace))
	u.b.ReportMetric(down, "member-s-down")
	u.b.ReportMetric(float64(allMembers-len(u.pods("db").Running())), "stranded")
	u.b.ReportMetric(float64(forced), "over-budget")
	u.b.ReportMetric(float64(len(preempted.Items)), "preempted")
	u.b.ReportMetric(float64(len(rejected)), "rejected")
	u.b.ReportMetric(float64(len(slices.DeleteFunc(rejected, func(pod *v1.Pod) bool { return !strings.HasPrefix(pod.Name, "db") }))), "members-rejected")
	u.b.ReportMetric(0, "ns/op")
}

// replace drains a node, deletes it, and adds another that takes a while to get ready. It returns how many pods it deleted against their budget.
func (u *upgrade) replace(node string) (forced int) {
	nodes, pods := u.Client.CoreV1().Nodes(), u.Client.CoreV1().Pods(string(upgradeSpace))
	patch := func(name, text string) {
		_, err := nodes.Patch(u.ctx, name, types.MergePatchType, []byte(text), metav1.PatchOptions{})
		assert.NoError(u.b, err)
	}
	drain := func(limit time.Duration, remove func(*v1.Pod)) {
		u.await(limit, func() bool {
			left, err := pods.List(u.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
			require.NoError(u.b, err)
			for _, pod := range left.Items {
				if pod.DeletionTimestamp == nil {
					remove(&pod)
				}
			}
			return len(left.Items) == 0
		})
	}
	var booting sync.WaitGroup
	add := func() {
		require.NoError(u.b, u.Create(u.ctx, f.Node(node+"-new", f.CPUs(10), f.Tainted(v1.TaintNodeNotReady, v1.TaintEffectNoSchedule))))
		booting.Go(func() {
			time.Sleep(nodeStartTime)
			patch(node+"-new", `{"spec":{"taints":null}}`)
		})
	}
	if patch(node, `{"spec":{"unschedulable":true}}`); u.added == withTheDrain {
		add()
	}
	drain(patienceForANode, func(pod *v1.Pod) {
		// Without retries, which would wait out a budget's refusal here.
		_ = u.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0).Body(&policyv1.Eviction{Name: pod.Name}).Do(u.ctx)
	})
	drain(time.Minute, func(pod *v1.Pod) {
		if pods.Delete(u.ctx, pod.Name, metav1.DeleteOptions{}) == nil {
			forced++
		}
	})
	require.NoError(u.b, u.Delete(u.ctx, f.Node(node)))
	if u.added != withTheDrain {
		add()
	}
	booting.Wait()
	u.await(patienceForANode, func() bool { return len(u.pods("db").Running()) == allMembers })
	return forced
}
