// Package sandboxtest runs the scheduler in process for tests.
package sandboxtest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// Box is a sandbox that fails its test on any error.
type Box struct {
	*sandbox.Sandbox
	Ctx context.Context
	// Clock moves only when the test steps it.
	Clock *clocktesting.FakeClock
	t     testing.TB
}

// New gives each object a UID if it has none.
func New(t testing.TB, objects ...runtime.Object) *Box { return Configured(t, nil, objects...) }

// With holds the StorageClasses and the lists' objects.
func With(t testing.TB, lists [][]runtime.Object, more ...runtime.Object) *Box {
	return New(t, slices.Concat(append(lists, fixture.Classes(), more)...)...)
}

// Configured is New with a change to the shipped configuration.
func Configured(t testing.TB, configure func(*config.KubeSchedulerConfiguration), objects ...runtime.Object) *Box {
	all := make([]sandbox.Object, len(objects))
	for i, object := range objects {
		all[i] = identified(object.(sandbox.Object))
	}
	klog.SetLogger(logr.Discard())
	ctx, clock := t.Context(), clocktesting.NewFakeClock(time.Now())
	box, err := sandbox.New(ctx, all, sandbox.Options{Clock: clock, Configure: configure})
	require.NoError(t, err)
	return &Box{box, ctx, clock, t}
}

func identified(object sandbox.Object) sandbox.Object {
	if object.GetUID() == "" {
		object.SetUID(sandbox.NewUID())
	}
	return object
}

// Add adds or replaces an object.
func (b *Box) Add(object sandbox.Object) { require.NoError(b.t, b.Put(b.Ctx, identified(object))) }

// AddAll adds objects in turn.
func (b *Box) AddAll(objects ...runtime.Object) {
	for _, object := range objects {
		b.Add(object.(sandbox.Object))
	}
}

// Schedule adds a pod, tries it on our profile, and binds it if it fits.
func (b *Box) Schedule(pod *v1.Pod) *sandbox.Trial {
	b.Add(pod)
	trial, err := b.Try(b.Ctx, pod, sandbox.Ours)
	require.NoError(b.t, err)
	if trial.Node != "" {
		b.Add(sandbox.BoundTo(pod, trial.Node))
	}
	return trial
}

// Refuses adds a pod, and checks that it finds no node and why. It records the refusal as the scheduler would.
func (b *Box) Refuses(pod *v1.Pod, cause diagnosis.Cause) diagnosis.Finding {
	b.t.Helper()
	trial := b.Schedule(pod)
	require.Empty(b.t, trial.Node, "%s was placed", pod.Name)
	finding := trial.Diagnose(b.Ctx)
	require.Equal(b.t, cause, finding.Cause, finding.String())
	if pod.Status.Conditions == nil {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, LastTransitionTime: metav1.NewTime(b.Clock.Now())}}
	}
	return finding
}

// View adds a pod and returns the cluster as it sees it.
func (b *Box) View(pod *v1.Pod) *podview.View {
	b.Add(pod)
	trial, err := b.Try(b.Ctx, pod, sandbox.Ours)
	require.NoError(b.t, err)
	return trial.View()
}

// Delete removes an object.
func (b *Box) Delete(object sandbox.Object) { require.NoError(b.t, b.Remove(object)) }
