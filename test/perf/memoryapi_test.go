//go:build linux

package perf

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// memoryAPI stands in for the API server at next to no cost, so that what is measured is the scheduler.
// It serves the writes to pods itself: the fake client's own store would patch them through JSON.
type memoryAPI struct {
	*fake.Clientset
	// bound counts the measured pods that have got a node, and evicted the victims.
	bound, evicted atomic.Int64
	// graceful victims never go.
	graceful bool

	podEvents, nodeEvents chan watch.Event
	mu                    sync.Mutex
	pods                  map[cache.ObjectName]*v1.Pod
	version               int
}

func newMemoryAPI(objects []runtime.Object) *memoryAPI {
	const backlog = 100_000
	a := &memoryAPI{podEvents: make(chan watch.Event, backlog), nodeEvents: make(chan watch.Event, backlog), pods: map[cache.ObjectName]*v1.Pod{}}
	for _, object := range objects {
		if meta := object.(metav1.Object); meta.GetUID() == "" {
			meta.SetUID(uuid.NewUUID())
			meta.SetResourceVersion("1")
		}
		if pod, ok := object.(*v1.Pod); ok {
			a.pods[cache.MetaObjectToName(pod)] = pod
		}
	}
	a.Clientset = fake.NewSimpleClientset(objects...)
	a.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(watch.NewProxyWatcher(a.podEvents), nil))
	a.PrependWatchReactor("nodes", clienttesting.DefaultWatchReactor(watch.NewProxyWatcher(a.nodeEvents), nil))
	a.PrependReactor("*", "pods", a.serve)
	return a
}

// Discovery has no autoscaler's API.
func (a *memoryAPI) Discovery() discovery.DiscoveryInterface {
	return noAutoscaler{a.Clientset.Discovery()}
}

type noAutoscaler struct{ discovery.DiscoveryInterface }

func (noAutoscaler) RESTClient() rest.Interface {
	return &restfake.RESTClient{Err: apierrors.NewGenericServerResponse(http.StatusNotFound, "", v1.Resource(""), "", "", 0, false)}
}

func (a *memoryAPI) serve(action clienttesting.Action) (handled bool, _ runtime.Object, err error) {
	if action.GetNamespace() == names.PlaceholderNamespace {
		return false, nil, nil
	}
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		binding := action.Object.(*v1.Binding)
		a.change(binding.Namespace, binding.Name, func(pod *v1.Pod) { pod.Spec.NodeName, pod.Status = binding.Target.Name, v1.PodStatus{} })
		if binding.Namespace == string(Measured) {
			a.bound.Add(1)
		}
	case clienttesting.PatchActionImpl:
		a.change(action.Namespace, action.Name, func(pod *v1.Pod) { err = patchStatus(pod, action.Patch) })
	case clienttesting.DeleteActionImpl:
		// Several preemptors may pick the same victim.
		a.change(action.Namespace, action.Name, func(pod *v1.Pod) {
			if pod.DeletionTimestamp == nil {
				pod.DeletionTimestamp = new(metav1.Now())
				a.evicted.Add(1)
			}
		})
		if !a.graceful {
			a.delete(action.Namespace, action.Name)
		}
	default:
		return false, nil, nil
	}
	return true, nil, err
}

func patchStatus(pod *v1.Pod, text []byte) error {
	patch := struct{ Status v1.PodStatus }{v1.PodStatus{NominatedNodeName: pod.Status.NominatedNodeName}}
	err := json.Unmarshal(text, &patch)
	pod.Status = *pod.Status.DeepCopy()
	pod.Status.NominatedNodeName = patch.Status.NominatedNodeName
	for _, condition := range patch.Status.Conditions {
		podutil.UpdatePodCondition(&pod.Status, &condition)
	}
	return err
}

func (a *memoryAPI) create(pod *v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	created := *pod
	created.UID = uuid.NewUUID()
	a.store(watch.Added, &created)
}

func (a *memoryAPI) change(namespace, name string, edit func(*v1.Pod)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old := a.pods[cache.NewObjectName(namespace, name)]; old != nil {
		pod := *old
		edit(&pod)
		a.store(watch.Modified, &pod)
	}
}

func (a *memoryAPI) store(kind watch.EventType, pod *v1.Pod) {
	a.version++
	pod.ResourceVersion = strconv.Itoa(1 + a.version)
	a.pods[cache.MetaObjectToName(pod)] = pod
	// The informer's transform writes to what it is sent.
	a.podEvents <- watch.Event{Type: kind, Object: new(*pod)}
}

func (a *memoryAPI) delete(namespace, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod := a.pods[cache.NewObjectName(namespace, name)]; pod != nil {
		delete(a.pods, cache.MetaObjectToName(pod))
		a.podEvents <- watch.Event{Type: watch.Deleted, Object: new(*pod)}
	}
}
