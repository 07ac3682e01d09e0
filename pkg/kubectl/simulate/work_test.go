package simulate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const shop f.Namespace = "shop"

var small, huge = f.CPU("10m"), f.CPU("99")

// countingLister counts the times that a world looks a pod up.
type countingLister struct {
	corelisters.PodLister
	reads int
}

func (l *countingLister) Pods(namespace string) corelisters.PodNamespaceLister {
	l.reads++
	return l.PodLister.Pods(namespace)
}

func stored[T sandbox.Object](object T) T {
	legacyscheme.Scheme.Default(object)
	return object
}

func worldOf(t *testing.T, objects ...runtime.Object) *world {
	box := sandboxtest.New(t, slices.Concat(f.Classes(), f.Nodes("a1 a2 b1", f.MaxPods(1000)), objects)...)
	return newWorld(t.Context(), box.Sandbox, func(int, int) {})
}

// replicasOn returns a StatefulSet without claims, and a pod on each of some nodes. An empty name leaves it Pending.
func replicasOn(set *appsv1.StatefulSet, nodes []string) []runtime.Object {
	objects := []runtime.Object{stored(set)}
	for i, node := range nodes {
		if pod := f.Replica(set, i); node == "" {
			objects = append(objects, pod)
		} else {
			objects = append(objects, sandbox.BoundTo(pod, node))
		}
	}
	return objects
}

func db(replicas int, options ...f.PodOption) *appsv1.StatefulSet {
	return stored(shop.StatefulSet("db", int32(replicas), "", options...))
}

func on(node string, pods int) []string { return slices.Repeat([]string{node}, pods) }

func oneAtATime(app string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		Namespace: string(shop), Name: app, Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects(app), MaxUnavailable: new(intstr.FromInt32(1))},
	}
}

func scaleDB(replicas int) []Scale {
	return []Scale{{members.Ref{Namespace: string(shop), Kind: members.KindStatefulSet, Name: "db"}, int32(replicas)}}
}

func TestAPodCostsNoMoreInALargerChange(t *testing.T) {
	for name, scenario := range map[string]func(n int) ([]runtime.Object, Change){
		"OrderedReady scale-up": func(n int) ([]runtime.Object, Change) {
			return replicasOn(db(0, small), nil), Change{Scale: scaleDB(n)}
		},
		"StatefulSet rollout after a scale-down": func(n int) ([]runtime.Object, Change) {
			return replicasOn(db(2*n, small), on("a1", 2*n)), Change{Apply: []sandbox.Object{db(n, f.CPU("20m"))}}
		},
		"Pending members that get room": func(n int) ([]runtime.Object, Change) {
			return replicasOn(f.Parallel(db(n, small)), on("", n)), Change{}
		},
		"Deployment rollout beside Pending pods": func(n int) (objects []runtime.Object, _ Change) {
			for i := range n {
				objects = append(objects, sandbox.BoundTo(shop.Pod(fmt.Sprint("web-1-", i), small, f.Revision("web", "1")), "a1"))
			}
			next := shop.Deployment("web", int32(n), f.CPU("20m"))
			next.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
			return append(objects, stored(shop.Deployment("web", int32(n), small))), Change{Apply: []sandbox.Object{stored(next), stored(shop.Deployment("huge", int32(n), huge))}}
		},
		"drain under a budget": func(n int) ([]runtime.Object, Change) {
			return append(replicasOn(db(n, small), on("a1", n)), oneAtATime("db")), Change{Drain: []string{"a1"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			readsPerPod := func(n int) float64 {
				objects, change := scenario(n)
				w := worldOf(t, objects...)
				lister := &countingLister{PodLister: w.pods}
				w.pods = lister
				report := w.play(change, w.survey()).report()
				require.NoError(t, w.err)
				require.Equal(t, n, report.count(Placed))
				return float64(lister.reads) / float64(n)
			}
			require.Less(t, readsPerPod(200), 1.1*readsPerPod(20))
		})
	}
}

func TestPodsAreDeletedInUpstreamsOrderAsTheyComeAndGo(t *testing.T) {
	random, d, w := rand.New(rand.NewPCG(1, 1)), shop.Deployment("web", 1), worldOf(t)
	for i := range 300 {
		pod := sandbox.BoundTo(shop.Pod(fmt.Sprint("web-", i), f.Revision("web", fmt.Sprint(random.IntN(2)))), []string{"", "a1", "a2", "b1"}[random.IntN(4)])
		pod.UID, pod.CreationTimestamp = sandbox.NewUID(), metav1.NewTime(time.Unix(random.Int64N(3), 0))
		if random.IntN(4) == 0 {
			pod.Status.Conditions[0].Status = v1.ConditionFalse
		}
		w.put(pod)
		if w.recount(pod); i%30 != 29 {
			continue
		}
		ranked, onNode := controller.ActivePodsWithRanks{Pods: w.livePodsOf(d)}, map[string]int{}
		for _, pod := range ranked.Pods {
			onNode[pod.Spec.NodeName]++
		}
		for _, pod := range ranked.Pods {
			ranked.Rank = append(ranked.Rank, onNode[pod.Spec.NodeName])
		}
		sort.Stable(ranked)
		order := w.deletionOrderOf(d, "0")
		for _, expected := range ranked.Pods[:20] {
			require.Same(t, expected, order.pop(func(standing) bool { return true }))
			w.takeOut(expected)
		}
	}
}

func TestALargeGroupLosesItsMajorityLateInAnUpgrade(t *testing.T) {
	w := worldOf(t, replicasOn(f.Parallel(db(40, small)), slices.Concat(on("a1", 2), on("a2", 1), on("b1", 37)))...)
	report := w.play(Change{Upgrade: labels.Everything()}, w.survey()).report()
	require.NoError(t, w.err)
	require.Len(t, report.LostMajority, 1)
	require.Equal(t, "b1", report.LostMajority[0].Node)
}

func TestAnOrderedStatefulSetWaitsForAPodThatNamesItsNode(t *testing.T) {
	w := worldOf(t, db(0, huge, f.On("a1")))
	report := w.play(Change{Scale: scaleDB(3)}, w.survey()).report()
	require.Equal(t, 1, report.count(Pending))
	require.Equal(t, "its StatefulSet is OrderedReady and waits for db-0", report.Pods[2].Detail)
}
