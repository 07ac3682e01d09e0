// Package sandboxtest runs the scheduler in process for tests.
package sandboxtest

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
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
func New(t testing.TB, objects ...runtime.Object) *Box {
	all := make([]sandbox.Object, len(objects))
	for i, object := range objects {
		all[i] = identified(object.(sandbox.Object))
	}
	klog.SetLogger(logr.Discard())
	ctx, clock := t.Context(), clocktesting.NewFakeClock(time.Now())
	box, err := sandbox.New(ctx, all, sandbox.Options{Clock: clock})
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
