package perf

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/test/utils/ktesting"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/promise"
)

// meter times a namespace's pods from the first one's creation to the last one's binding.
// scheduler_perf's own collector samples once a second, which is too coarse for a run of a few seconds.
type meter struct {
	namespace          string
	informers          informers.SharedInformerFactory
	first, last, bound atomic.Int64
	cycles, cycleTime  atomic.Int64
}

func (m *meter) attach(b *testing.B, sched *scheduler.Scheduler, profile string) {
	// A cycle lasts until the scheduler asks for the next pod, so it includes the snapshot, Reserve and any preemption.
	nextPod, began := sched.NextPod, time.Time{}
	sched.NextPod = func(logger klog.Logger) (*framework.QueuedPodInfo, error) {
		if !began.IsZero() {
			m.cycles.Add(1)
			m.cycleTime.Add(int64(time.Since(began)))
		}
		pod, err := nextPod(logger)
		if began = (time.Time{}); pod != nil && pod.Pod.Namespace == m.namespace {
			began = time.Now()
		}
		return pod, err
	}
	m.informers = sched.Profiles[profile].SharedInformerFactory()
	_, err := m.informers.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			if obj.(*v1.Pod).Namespace == m.namespace {
				m.first.CompareAndSwap(0, time.Now().UnixNano())
			}
		},
		UpdateFunc: func(before, after any) {
			if pod := after.(*v1.Pod); pod.Namespace == m.namespace && pod.Spec.NodeName != before.(*v1.Pod).Spec.NodeName {
				m.last.Store(time.Now().UnixNano())
				m.bound.Add(1)
			}
		},
	})
	require.NoError(b, err)
}

func (m *meter) drain(ctx ktesting.TContext, backlog []*v1.Pod, measured int) error {
	if err := CreateAll(ctx, ctx.Client(), backlog); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) { return m.bound.Load() >= int64(measured), nil })
}

func (m *meter) state() *promise.State {
	core := m.informers.Core().V1()
	var objects []runtime.Object
	for _, informer := range []cache.SharedIndexInformer{core.Nodes().Informer(), core.Pods().Informer(), core.PersistentVolumeClaims().Informer(), core.PersistentVolumes().Informer()} {
		for _, object := range informer.GetStore().List() {
			objects = append(objects, object.(runtime.Object))
		}
	}
	return promise.NewState(objects...)
}

func (m *meter) checkPlacement(b *testing.B, w Workload, config Config) {
	state := m.state()
	require.NoError(b, state.VolumesInReach())
	require.NoError(b, state.RulesHold())
	switch {
	case w.Name == "TopologySpreading":
		require.NoError(b, state.ZonesEven(m.namespace, 5))
	case w.Upstream.Case == "" && (config == Zonal || w.Disks != Stateless):
		require.NoError(b, state.ZonesEven(m.namespace, 0))
	}
}

func (m *meter) result() Result {
	state, perNode := m.state(), map[string]float64{}
	for _, pod := range state.Pods {
		perNode[pod.Spec.NodeName]++
	}
	var sum, squares float64
	for name := range state.Nodes {
		sum, squares = sum+perNode[name], squares+perNode[name]*perNode[name]
	}
	n := float64(len(state.Nodes))
	return Result{
		PodsPerSecond: float64(m.bound.Load()) / time.Duration(m.last.Load()-m.first.Load()).Seconds(),
		CycleMicros:   float64(m.cycleTime.Load()) / float64(m.cycles.Load()) / float64(time.Microsecond),
		NodeDeviation: math.Sqrt(squares/n - sum*sum/n/n),
	}
}

// provision also binds, because scheduler_perf's binder does one claim at a time and would set the pace.
func provision(ctx ktesting.TContext, factory informers.SharedInformerFactory) error {
	core, class := ctx.Client().CoreV1(), fixture.Classes()[0].(*storagev1.StorageClass)
	return cluster.Reconcile(ctx, factory.Core().V1().PersistentVolumeClaims().Informer(), workers, func(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
		node := claim.Annotations[storage.AnnSelectedNode]
		if node == "" || claim.Spec.VolumeName != "" {
			return nil
		}
		volume := fixture.Provisioned(claim, class, fixture.Node(node))
		if _, err := core.PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		claim = claim.DeepCopy()
		claim.Spec.VolumeName, claim.Annotations[storage.AnnBindCompleted] = volume.Name, "yes"
		_, err := core.PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
		return err
	})
}
