package simulate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// nextRevision stands for the hash of a template that the cluster has not seen.
const nextRevision = "next"

func (w *world) statefulSet(namespace, name string) *appsv1.StatefulSet {
	set, _ := w.box.Informers.Apps().V1().StatefulSets().Lister().StatefulSets(namespace).Get(name) // nil if there is none
	return set
}

func (w *world) applyStatefulSet(set *appsv1.StatefulSet) {
	old := w.statefulSet(set.Namespace, set.Name)
	if old != nil {
		keepUnstated(&set.Spec.Replicas, old.Spec.Replicas, &set.Spec.Template, &old.Spec.Template)
	}
	if !w.settleReplicas(members.KindStatefulSet, set.Name, &set.Spec.Replicas) {
		return
	}
	if old != nil {
		if set.UID, set.Status = old.UID, old.Status; differs(&old.Spec.Template, &set.Spec.Template) {
			set.Status.UpdateRevision = nextRevision
		}
		for _, ordinal := range ordinalsOf(old) {
			kept := ordinal >= members.FirstOrdinal(set) && ordinal < members.FirstOrdinal(set)+int(*set.Spec.Replicas)
			if pod := w.pod(set.Namespace, podName(set, ordinal)); pod != nil && !kept {
				w.remove(pod, "scaled down")
			}
		}
	}
	w.put(set)
	w.runStatefulSet(set)
}

// runStatefulSetOf reports whether the pod has a StatefulSet, and starts that one's controller.
func (w *world) runStatefulSetOf(pod *v1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || controller.Kind != members.KindStatefulSet || controller.APIVersion != appsv1.SchemeGroupVersion.String() {
		return false
	}
	set := w.statefulSet(pod.Namespace, controller.Name)
	if set != nil {
		w.runStatefulSet(set)
	}
	return set != nil
}

func (w *world) runStatefulSet(set *appsv1.StatefulSet) {
	w.controllers[members.Ref{Namespace: set.Namespace, Kind: members.KindStatefulSet, Name: set.Name}] = func() bool {
		return w.createReplicas(set) || w.rollReplica(set)
	}
}

func (w *world) createReplicas(set *appsv1.StatefulSet) (created bool) {
	waitsFor := ""
	for _, ordinal := range ordinalsOf(set) {
		name := podName(set, ordinal)
		pod := w.pod(set.Namespace, name)
		switch {
		case pod == nil && waitsFor != "":
			w.setOutcome(&v1.Pod{Namespace: set.Namespace, Name: name}, Waiting, "its StatefulSet is OrderedReady and waits for "+waitsFor)
		case pod == nil:
			detail := ""
			if move := w.moves[cache.NewObjectName(set.Namespace, name)]; move != nil && move.Outcome == Removed {
				detail = move.Detail
			}
			pod, created = w.replica(set, ordinal), true
			w.create(pod, detail)
		}
		if waitsFor == "" && !serves(pod) && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			waitsFor = name
		}
	}
	return created
}

// rollReplica removes the last outdated pod, once the pods after it are ready, or all of them under OrderedReady.
func (w *world) rollReplica(set *appsv1.StatefulSet) bool {
	strategy := set.Spec.UpdateStrategy
	if set.Status.UpdateRevision != nextRevision || strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return false
	}
	partition := int(ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
	var outdated, unready *v1.Pod
	for i, ordinal := range slices.Backward(ordinalsOf(set)) {
		pod := w.pod(set.Namespace, podName(set, ordinal))
		if pod == nil {
			return false
		}
		if outdated == nil && i >= partition && pod.Labels[appsv1.ControllerRevisionHashLabelKey] != nextRevision {
			outdated = pod
		}
		if !serves(pod) && (outdated == nil || set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement) {
			unready = pod
		}
	}
	switch {
	case outdated == nil:
	case unready == nil:
		w.remove(outdated, "updated")
		return true
	case w.moves[cache.MetaObjectToName(unready)] == nil:
		w.setOutcome(unready, Waiting, "the rollout waits until this pod is ready or deleted")
	}
	return false
}

func (w *world) replica(set *appsv1.StatefulSet, ordinal int) *v1.Pod {
	pod, err := w.box.Replica(w.ctx, set, ordinal, w.evicted[cache.NewObjectName(set.Namespace, podName(set, ordinal))])
	w.check(err)
	return pod
}

func ordinalsOf(set *appsv1.StatefulSet) []int {
	ordinals := make([]int, min(max(0, *set.Spec.Replicas), MaxReplicas))
	for i := range ordinals {
		ordinals[i] = members.FirstOrdinal(set) + i
	}
	return ordinals
}

func podName(set *appsv1.StatefulSet, ordinal int) string {
	return fmt.Sprintf("%s-%d", set.Name, ordinal)
}
