package placeholders

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// watch follows the unbound pods that are not ours to schedule: placeholders, and the default scheduler's.
type watch struct {
	// changed hears of what may change the placeholders that should exist. freed hears that a nomination has come to nothing.
	changed, freed func()

	mu           sync.RWMutex
	placeholders map[string]*v1.Pod
	// rivals are the pods that the default scheduler has refused. They take any room that frees.
	rivals map[types.UID]*v1.Pod
	// nominated holds those for which it keeps a node, by that node.
	nominated map[string][]*v1.Pod
	// justBound holds those that it has bound there, and that a cycle's snapshot may still lack. They stay nominated.
	justBound map[types.UID]*v1.Pod
}

func newWatch(changed, freed func()) *watch {
	return &watch{
		changed: changed, freed: freed, placeholders: map[string]*v1.Pod{}, rivals: map[types.UID]*v1.Pod{},
		nominated: map[string][]*v1.Pod{}, justBound: map[types.UID]*v1.Pod{},
	}
}

func (w *watch) handler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { w.update(nil, obj.(*v1.Pod)) },
		UpdateFunc: func(before, after any) { w.update(before.(*v1.Pod), after.(*v1.Pod)) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if pod, ok := obj.(*v1.Pod); ok {
				w.update(pod, nil)
			}
		},
	}
}

func (w *watch) update(before, after *v1.Pod) {
	if before != nil && after != nil && before.Spec.NodeName != "" && before.DeletionTimestamp.Equal(after.DeletionTimestamp) && before.UID == after.UID {
		return
	}
	defer w.changed()
	if node := nominationOf(before); node != "" && (after == nil || members.NodeOf(after) != node) {
		defer w.freed()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if before != nil {
		w.remove(before)
	}
	if after != nil {
		w.add(after)
	}
	if node := nominationOf(before); node != "" && after != nil && after.Spec.NodeName == node {
		w.justBound[before.UID], w.nominated[node] = before, append(slices.Clip(w.nominated[node]), before)
		// A scheduler that is idle, or does not lead, has no next cycle to end it.
		time.AfterFunc(watchLag, func() { w.endNominations(func(pod *v1.Pod) bool { return pod == before }) })
	}
}

// endNominations ends those of the pods that have just been bound for which ends is true.
func (w *watch) endNominations(ends func(*v1.Pod) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range w.justBound {
		if ends(pod) {
			w.remove(pod)
		}
	}
}

func (w *watch) add(pod *v1.Pod) {
	switch node := nominationOf(pod); {
	case isPlaceholder(pod):
		w.placeholders[pod.Name] = pod
	case node != "":
		w.rivals[pod.UID] = pod
		w.nominated[node] = append(slices.Clip(w.nominated[node]), pod)
	case awaitsDefaultScheduler(pod):
		if _, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); condition != nil && condition.Reason == v1.PodReasonUnschedulable {
			w.rivals[pod.UID] = pod
		}
	}
}

func (w *watch) remove(pod *v1.Pod) {
	if delete(w.rivals, pod.UID); isPlaceholder(pod) {
		delete(w.placeholders, pod.Name)
	}
	if node := nominationOf(cmp.Or(w.justBound[pod.UID], pod)); node != "" {
		delete(w.justBound, pod.UID)
		if w.nominated[node] = slices.DeleteFunc(slices.Clone(w.nominated[node]), func(other *v1.Pod) bool { return other.UID == pod.UID }); len(w.nominated[node]) == 0 {
			delete(w.nominated, node)
		}
	}
}

func awaitsDefaultScheduler(pod *v1.Pod) bool {
	return pod != nil && pod.Spec.SchedulerName == v1.DefaultSchedulerName && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
}

func nominationOf(pod *v1.Pod) string {
	if !awaitsDefaultScheduler(pod) {
		return ""
	}
	return pod.Status.NominatedNodeName
}

func (w *watch) listPlaceholders() map[string]*v1.Pod {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return maps.Clone(w.placeholders)
}

func (w *watch) listRivals() []*v1.Pod {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Values(w.rivals))
}

func (w *watch) hasRivals() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return len(w.rivals) > 0
}

// nominatedTo returns a list that never changes.
func (w *watch) nominatedTo(node string) []*v1.Pod {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.nominated[node]
}
