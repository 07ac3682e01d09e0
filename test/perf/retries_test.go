//go:build linux

package perf

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/component-base/metrics/testutil"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// waitingLoop returns once the scene's pods have all been refused.
func waitingLoop(t *testing.T, s *scene) *loop {
	l := newLoop(t.Context(), t, s, Zonal)
	go l.scheduler.Run(t.Context())
	s.firstCycleOnly = true
	l.submit(t, s, s.pods)
	return l
}

func TestSiblingsEndDoesNotWakePodsThatItCannotHelp(t *testing.T) {
	t.Parallel()
	s := newScene(3).with(jobSelectingNoNode(5, 1))
	l := waitingLoop(t, s)
	l.delete(string(Measured), s.objects[len(s.objects)-1].(*v1.Pod).Name)
	require.Never(t, func() bool { return l.retries.Load() > 0 }, time.Second, 10*time.Millisecond)
}

func TestPreemptorIsNotRetriedWhileItsVictimTerminates(t *testing.T) {
	t.Parallel()
	s := newScene(1).filled(1, f.CPU("32")).with(ordinary(1, f.PriorityValue(10)))
	s.graceful = true
	l := waitingLoop(t, s)
	require.Never(t, func() bool { return l.retries.Load() > 0 }, 6*time.Second, 10*time.Millisecond)
	l.delete(string(Others), s.objects[len(s.objects)-1].(*v1.Pod).Name)
	await(t, func() bool { return l.bound.Load() == 1 })
}

func TestPostponedRetriesAreAllMade(t *testing.T) {
	t.Parallel()
	const pods = 100
	s := newScene(1).filled(2, f.CPU("16")).with(ordinary(pods, f.CPU("17")))
	l := newLoop(t.Context(), t, s, Zonal)
	schedulePod := l.scheduler.SchedulePod
	l.scheduler.SchedulePod = func(ctx context.Context, fw framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		time.Sleep(10 * time.Millisecond)
		return schedulePod(ctx, fw, state, pod)
	}
	go l.scheduler.Run(t.Context())
	s.firstCycleOnly = true
	l.submit(t, s, s.pods)

	l.delete(string(Others), s.objects[len(s.objects)-1].(*v1.Pod).Name)
	await(t, func() bool { return l.retries.Load() >= pods })
	// Each pod's first retry is never postponed.
	l.change(string(Others), s.objects[len(s.objects)-2].(*v1.Pod).Name, func(pod *v1.Pod) {
		pod.Spec.Containers = Others.Pod("smaller", f.CPU("15500m")).Spec.Containers
	})
	await(t, func() bool { return l.retries.Load() >= 2*pods })
	postponed, err := testutil.GetCounterMetricValue(metrics.PostponedRetries)
	require.NoError(t, err)
	require.Positive(t, postponed)
	for i := range pods {
		l.nodeEvents <- watch.Event{Type: watch.Added, Object: sceneNode(1 + i)}
	}
	await(t, func() bool { return l.bound.Load() == pods })
}
