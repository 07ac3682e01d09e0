//go:build linux

package perf

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
)

var profileFlag = flag.String("profile", "", "a file for a CPU profile of the last shape's timed part; stock is then left out")

var silence = sync.OnceFunc(func() { klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true)) })

// cost is what a measured pod took.
type cost struct {
	cpu, wall time.Duration
	victims   float64
}

// loop is the real scheduler, from its informers to its binding goroutines, on a memoryAPI.
type loop struct {
	*memoryAPI
	scheduler *scheduler.Scheduler
	// tried counts the pods that have had their first cycle, and retries the later cycles that failed.
	tried, retries atomic.Int64
}

func newLoop(ctx context.Context, b testing.TB, s *scene, config Config) *loop {
	silence()
	file, err := options.LoadConfigFromFile(klog.Background(), writeYAML(b, b.TempDir(), "config.yaml", config.File(names.Scheduler)))
	require.NoError(b, err)
	l, suite := &loop{memoryAPI: newMemoryAPI(s.objects)}, plugins.NewSuite(file)
	l.graceful = s.graceful
	informers := scheduler.NewInformerFactory(l.memoryAPI, 0)
	l.scheduler, err = scheduler.New(ctx, l.memoryAPI, informers, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(file.Profiles...), scheduler.WithParallelism(file.Parallelism), scheduler.WithFrameworkOutOfTreeRegistry(suite.Registry()))
	require.NoError(b, err)
	require.NoError(b, suite.Install(l.scheduler))
	require.NoError(b, placeholders.Attach(ctx, l.scheduler, suite, l.memoryAPI, informers))
	handleFailure := l.scheduler.FailureHandler
	l.scheduler.FailureHandler = func(ctx context.Context, fw framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		if pod.Attempts > 1 {
			l.retries.Add(1)
		}
		handleFailure(ctx, fw, pod, status, nomination, start)
	}
	nextPod, first := l.scheduler.NextPod, false
	l.scheduler.NextPod = func(logger klog.Logger) (*framework.QueuedPodInfo, error) {
		if first {
			l.tried.Add(1)
		}
		pod, err := nextPod(logger)
		first = pod != nil && pod.Attempts == 1
		return pod, err
	}
	informers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	require.NoError(b, l.scheduler.WaitForHandlersSync(ctx))
	return l
}

// measure plays a scene. The first pod is not timed: its cycle indexes the cluster, once in a scheduler's life.
func measure(b *testing.B, s *scene, config Config) cost {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	// A collection takes as long as a thousand cycles, so a short run would have none or one. It is charged by the byte instead.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(6 << 30))
	runtime.GC()

	start := now()
	l := newLoop(ctx, b, s, config)
	var measuring atomic.Bool
	if nextPod, cycles := l.scheduler.NextPod, 0; s.beforeCycle != nil {
		l.scheduler.NextPod = func(logger klog.Logger) (*framework.QueuedPodInfo, error) {
			if measuring.Load() {
				cycles++
				s.beforeCycle(l, cycles)
			}
			return nextPod(logger)
		}
	}
	go l.scheduler.Run(ctx)
	if s.fromStart {
		l.submit(b, s, s.pods[:1])
		end := now()
		return cost{cpu: end.cpu - start.cpu, wall: end.Sub(start.Time)}
	}
	for _, pod := range s.waiting {
		l.create(pod)
	}
	await(b, func() bool { return l.tried.Load() >= int64(len(s.waiting)) })
	l.submit(b, s, s.pods[:1])
	perByte := collectionCost()

	defer profile(b, config)()
	measuring.Store(true)
	start, evicted, pods := now(), l.evicted.Load(), s.pods[1:]
	if ticks := 0; s.onTick != nil {
		go wait.NonSlidingUntil(func() { ticks++; s.onTick(l, ticks) }, s.tick, ctx.Done())
	}
	l.submit(b, s, pods)
	end, n := now(), time.Duration(len(pods))
	return cost{
		cpu:  (end.cpu - start.cpu + time.Duration(perByte*float64(end.allocated-start.allocated))) / n,
		wall: end.Sub(start.Time) / n, victims: float64(l.evicted.Load()-evicted) / float64(n),
	}
}

// submit returns once each pod has a node or, where the scene asks no more, has been tried.
func (l *loop) submit(b testing.TB, s *scene, pods []*v1.Pod) {
	done := l.bound.Load
	if s.firstCycleOnly {
		done = l.tried.Load
	}
	wanted := done() + int64(len(pods))
	for _, pod := range pods {
		l.create(pod)
		time.Sleep(s.interval)
	}
	await(b, func() bool { return done() >= wanted })
}

func await(b testing.TB, done func() bool) {
	require.NoError(b, wait.PollUntilContextTimeout(b.Context(), 2*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

type instant struct {
	time.Time
	// cpu leaves out system time, most of which is page faults while nothing is collected.
	cpu             time.Duration
	allocated, heap uint64
}

func now() instant {
	var usage syscall.Rusage
	var memory runtime.MemStats
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for this process
	runtime.ReadMemStats(&memory)
	return instant{time.Now(), time.Duration(usage.Utime.Nano()), memory.TotalAlloc, memory.HeapAlloc}
}

// collectionCost returns nanoseconds for each byte allocated. With GOGC=100, the live heap is marked each time that as much again has been.
func collectionCost() float64 {
	runtime.GC()
	start := now()
	runtime.GC()
	end := now()
	return float64(end.cpu-start.cpu) / float64(end.heap)
}

func profile(b *testing.B, config Config) (stop func()) {
	if *profileFlag == "" || config != Zonal {
		return func() {}
	}
	file, err := os.Create(*profileFlag)
	require.NoError(b, err)
	require.NoError(b, pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		require.NoError(b, file.Close())
	}
}

// compare runs a scene on both schedulers, one after the other.
func compare(b *testing.B, s *scene) {
	b.ReportMetric(0, "ns/op")
	if *profileFlag != "" {
		b.ReportMetric(measure(b, s, Zonal).cpu.Seconds()*1000, "zonal-cpu-ms")
		return
	}
	stock, ours := measure(b, s, Stock), measure(b, s, Zonal)
	for name, c := range map[Config]cost{Stock: stock, Zonal: ours} {
		b.ReportMetric(c.cpu.Seconds()*1000, fmt.Sprint(name, "-cpu-ms"))
		if c.victims > 0 {
			b.ReportMetric(c.victims, fmt.Sprint(name, "-victims"))
		}
	}
	b.ReportMetric(float64(stock.cpu)/float64(ours.cpu), "x-cpu")
	b.ReportMetric(float64(stock.wall)/float64(ours.wall), "x-throughput")
}
