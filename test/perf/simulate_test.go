package perf

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// simulation is a cluster, and a change to it.
type simulation struct {
	cluster, apply []runtime.Object
	flags          string
}

// shape gives a simulation about a number of pods, on a number of nodes.
type shape func(pods, nodes int) simulation

// BenchmarkSimulate runs kubectl zonal simulate for N and 10N pods. Growth is 1 if a pod costs the same in both.
func BenchmarkSimulate(b *testing.B) {
	const few, many = 600, 6000
	three, inProportion := func(int) int { return 3 }, func(pods int) int { return pods / 20 }
	for _, c := range []struct {
		name  string
		shape shape
		nodes func(pods int) int
	}{
		{"scale-deployment-3-nodes", scaleDeployment, three},
		{"scale-deployment", scaleDeployment, inProportion},
		{"scale-ordered-3-nodes", scaleStatefulSet(appsv1.OrderedReadyPodManagement, "10m"), three},
		{"scale-parallel", scaleStatefulSet(appsv1.ParallelPodManagement, "10m"), inProportion},
		{"scale-parallel-pending", scaleStatefulSet(appsv1.ParallelPodManagement, "1M"), three},
		{"roll-deployment", rollDeployment, inProportion},
		{"roll-statefulset", rollStatefulSet, inProportion},
		{"drain-3-nodes", disrupt("--drain a0"), three},
		{"lose-zone", disrupt("--lose-zone zone-a"), inProportion},
		{"upgrade", disrupt("--upgrade " + f.Host), inProportion},
	} {
		b.Run(c.name, func(b *testing.B) {
			var small, large float64
			for b.Loop() {
				small, large = c.shape(few, c.nodes(few)).microsPerPlay(b)/few, c.shape(many, c.nodes(many)).microsPerPlay(b)/many
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small, "µs/pod-N")
			b.ReportMetric(large, "µs/pod-10N")
			b.ReportMetric(large/small, "growth")
		})
	}
}

// A report says how many replays were run, unless all were.
const allReplays = 32

var replaysRun = regexp.MustCompile(`only (\d+) of \d+ replays`)

// microsPerPlay divides the command's CPU time by its plays, as a smaller change is replayed more often.
func (s simulation) microsPerPlay(b *testing.B) float64 {
	args := slices.Concat([]string{"kubectl-zonal", "simulate", "-f", writeList(b, s.cluster)}, strings.Fields(s.flags))
	if s.apply != nil {
		args = append(args, "--apply", writeList(b, s.apply))
	}
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	goruntime.GC()
	start := ownCPU(b)
	code := kubectl.Run(b.Context(), args, streams)
	took := ownCPU(b) - start
	require.NotEqual(b, kubectl.ExitError, code, stderr.String())
	replays := allReplays
	if found := replaysRun.FindStringSubmatch(stdout.String()); found != nil {
		replays, _ = strconv.Atoi(found[1]) // they are digits
	}
	return float64(took.Microseconds()) / float64(1+replays)
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func writeList(b *testing.B, objects []runtime.Object) string {
	var text bytes.Buffer
	require.NoError(b, f.WriteList(&text, objects))
	file := filepath.Join(b.TempDir(), "list.json")
	require.NoError(b, os.WriteFile(file, text.Bytes(), 0o600))
	return file
}

// roomFor returns nodes that hold twice as many small pods, and the StorageClasses.
func roomFor(pods, nodes int) []runtime.Object {
	objects, each := f.Classes(), int64(2*pods/nodes)
	for i := range nodes {
		objects = append(objects, f.Node(nodeName(i), f.CPUs(each), f.MaxPods(each)))
	}
	return objects
}

func runningDeployment(name string, pods, nodes int) []runtime.Object {
	objects := []runtime.Object{Measured.Deployment(name, int32(pods), f.CPU("10m"))}
	for i := range pods {
		objects = append(objects, sandbox.BoundTo(Measured.Pod(fmt.Sprint(name, "-1-", i), f.CPU("10m"), f.Revision(name, "1")), nodeName(i%nodes)))
	}
	return objects
}

func runningStatefulSet(pods, nodes int) []runtime.Object {
	set := Measured.StatefulSet("db", int32(pods), f.Zonal, f.CPU("10m"))
	objects := []runtime.Object{set}
	for i := range pods {
		node := nodeName(i % nodes)
		objects = append(append(objects, sandbox.BoundTo(f.Replica(set, i), node)), Measured.Disk(fmt.Sprint("data-db-", i), f.InZone(node[:1]))...)
	}
	return objects
}

func scaleDeployment(pods, nodes int) simulation {
	return simulation{cluster: slices.Concat(roomFor(pods, nodes), runningDeployment("web", 1, nodes)), flags: fmt.Sprint("--scale deploy/web=", pods)}
}

func scaleStatefulSet(policy appsv1.PodManagementPolicyType, cpu string) shape {
	return func(pods, nodes int) simulation {
		set := Measured.StatefulSet("db", 0, f.Zonal, f.CPU(cpu))
		set.Spec.PodManagementPolicy = policy
		return simulation{cluster: append(roomFor(pods, nodes), set), flags: fmt.Sprint("--scale sts/db=", pods)}
	}
}

// rollDeployment replaces one pod at a time, while as many others wait for room in vain.
func rollDeployment(pods, nodes int) simulation {
	next := Measured.Deployment("web", int32(pods), f.CPU("20m"))
	next.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
	return simulation{
		cluster: slices.Concat(roomFor(pods, nodes), runningDeployment("web", pods, nodes)),
		apply:   []runtime.Object{next, Measured.Deployment("huge", int32(pods), f.CPU("1M"))},
	}
}

func rollStatefulSet(pods, nodes int) simulation {
	return simulation{
		cluster: slices.Concat(roomFor(pods, nodes), runningStatefulSet(pods, nodes)),
		apply:   []runtime.Object{Measured.StatefulSet("db", int32(pods), f.Zonal, f.CPU("20m"))},
	}
}

// disrupt has half of the pods in a Deployment and half in a StatefulSet, each under a budget that lets one go at a time.
func disrupt(flags string) shape {
	return func(pods, nodes int) simulation {
		// The spare node takes the members of a drained one, whose disks hold them in zone-a.
		cluster := slices.Concat(roomFor(pods, nodes), f.Nodes("a-spare", f.CPUs(int64(pods)), f.MaxPods(int64(2*pods/nodes))),
			runningDeployment("web", pods/2, nodes), runningStatefulSet(pods/2, nodes))
		for _, app := range []string{"web", "db"} {
			cluster = append(cluster, &policyv1.PodDisruptionBudget{
				Namespace: string(Measured), Name: app,
				Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects(app), MaxUnavailable: new(intstr.FromInt32(1))},
			})
		}
		return simulation{cluster: cluster, flags: flags}
	}
}
