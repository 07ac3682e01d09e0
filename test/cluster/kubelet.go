package cluster

import (
	"hash/crc32"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
)

// admission remembers what the kubelets have decided.
type admission struct {
	sync.Mutex
	admitted map[types.UID]bool
	rejected []*v1.Pod
}

// admit reports whether a pod fits beside those that its kubelet has started. One that is stopping still counts.
func (h *Hardware) admit(pod *v1.Pod) bool {
	a, core := &h.admission, h.informers.Core().V1()
	a.Lock()
	defer a.Unlock()
	node, err := core.Nodes().Lister().Get(pod.Spec.NodeName)
	if verdict, decided := a.admitted[pod.UID]; decided || err != nil {
		return verdict || !decided
	}
	info := framework.NewNodeInfo()
	info.SetNode(node)
	pods, _ := core.Pods().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, other := range pods {
		if other.Spec.NodeName == node.Name && !podutil.IsPodTerminal(other) && (a.admitted[other.UID] || other.Status.Phase == v1.PodRunning) {
			info.AddPod(other)
		}
	}
	if a.admitted == nil {
		a.admitted = map[types.UID]bool{}
	}
	if a.admitted[pod.UID] = len(noderesources.Fits(pod, info, nil, noderesources.ResourceRequestsOptions{})) == 0; !a.admitted[pod.UID] {
		a.rejected = append(a.rejected, pod)
	}
	return a.admitted[pod.UID]
}

// Rejected returns the pods of a namespace that kubelets have had no room for.
func (h *Hardware) Rejected(namespace string) []*v1.Pod {
	h.admission.Lock()
	defer h.admission.Unlock()
	return slices.DeleteFunc(slices.Clone(h.admission.rejected), func(pod *v1.Pod) bool { return pod.Namespace != namespace })
}

// StopsWithin returns a SlowToStop under which each pod takes from half of a time to all of it.
func StopsWithin(longest time.Duration) func(*v1.Pod) bool {
	var since sync.Map
	return func(pod *v1.Pod) bool {
		first, _ := since.LoadOrStore(pod.UID, time.Now())
		return time.Since(first.(time.Time)) < longest/2+longest*time.Duration(crc32.ChecksumIEEE([]byte(pod.UID))%100)/200
	}
}
