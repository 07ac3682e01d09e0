package simulate

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// nextRevision stands for the hash of a template that the cluster has not seen.
const nextRevision = "next"

func (w *world) statefulSet(namespace, name string) *appsv1.StatefulSet {
	set, _ := w.box.Informers.Apps().V1().StatefulSets().Lister().StatefulSets(namespace).Get(name) // nil if there is none
	return set
}

func statefulSetRef(set *appsv1.StatefulSet) members.Ref {
	return members.Ref{Namespace: set.Namespace, Kind: members.KindStatefulSet, Name: set.Name}
}

func (w *world) applyStatefulSet(set *appsv1.StatefulSet) {
	old := w.statefulSet(set.Namespace, set.Name)
	if old != nil {
		w.keepUnstated(statefulSetRef(set), old, &set.Spec.Replicas, old.Spec.Replicas, &set.Spec.Template, &old.Spec.Template)
	}
	if w.settleReplicas(members.KindStatefulSet, set.Name, &set.Spec.Replicas) && w.admitStatefulSet(set, old) {
		w.putStatefulSet(set, old)
	}
}

func (w *world) putStatefulSet(set, old *appsv1.StatefulSet) {
	scaled := rescaling{set.Namespace, set.Spec.Template.Labels, *set.Spec.Replicas}
	if set.Status = (appsv1.StatefulSetStatus{}); old != nil {
		scaled.more -= *old.Spec.Replicas
		set.UID, set.Status = old.UID, old.Status
		if w.differs(&old.Spec.Template, &set.Spec.Template) {
			set.Status.UpdateRevision = nextRevision
			w.outgoing[statefulSetRef(set)] = cmp.Or(w.outgoing[statefulSetRef(set)], old)
		}
	}
	w.rescaled = append(w.rescaled, scaled)
	w.put(set)
	w.assumeOfStatefulSet(set)
	condemned := w.condemnedOf(set)
	w.run(statefulSetRef(set), func() bool {
		removed, done := w.scaleDown(set, condemned)
		// The next pod is made in the same step, so that a hold can keep its room.
		rolled := done && w.rollReplica(set)
		return w.createReplicas(set) || rolled || removed
	})
}

// runStatefulSetOf reports whether the pod has a StatefulSet, and starts that one's controller.
func (w *world) runStatefulSetOf(pod *v1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || controller.Kind != members.KindStatefulSet || controller.APIVersion != appsv1.SchemeGroupVersion.String() {
		return false
	}
	set := w.statefulSet(pod.Namespace, controller.Name)
	if set != nil && w.controllers[statefulSetRef(set)] == nil {
		w.assumeOfMinReadySeconds(statefulSetRef(set), set.Spec.MinReadySeconds)
		w.run(statefulSetRef(set), func() bool { return w.createReplicas(set) })
	}
	return set != nil
}

func (w *world) createReplicas(set *appsv1.StatefulSet) (created bool) {
	waitsFor := ""
	for _, ordinal := range ordinalsOf(set) {
		name := members.PodName(set, ordinal)
		pod := w.pod(set.Namespace, name)
		switch {
		case pod == nil && waitsFor != "":
			unmade := &v1.Pod{Namespace: set.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{{Kind: members.KindStatefulSet, Name: set.Name, Controller: new(true)}}}
			w.setOutcome(unmade, Waiting, "its StatefulSet is OrderedReady and waits for "+waitsFor)
		case pod == nil:
			detail := ""
			if move := w.moves[cache.NewObjectName(set.Namespace, name)]; move != nil && move.Outcome == Removed {
				detail = move.Detail
			}
			pod, created = w.replica(set, ordinal), true
			w.create(pod, detail)
		}
		if waitsFor == "" && !quorum.Serves(pod) && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			waitsFor = name
		}
	}
	return created
}

// rollReplica removes the last outdated pod, once the pods after it are ready, or all of them under OrderedReady.
func (w *world) rollReplica(set *appsv1.StatefulSet) bool {
	strategy := set.Spec.UpdateStrategy
	if set.Status.UpdateRevision == "" || strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return false
	}
	var outdated, unready *v1.Pod
	for _, ordinal := range slices.Backward(ordinalsOf(set)) {
		pod := w.pod(set.Namespace, members.PodName(set, ordinal))
		if pod == nil {
			return false
		}
		if outdated == nil && isOutdated(set, pod) && !members.BelowPartition(set, ordinal) {
			outdated = pod
		}
		if !quorum.Serves(pod) && (outdated == nil || set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement) {
			unready = pod
		}
	}
	switch {
	case outdated == nil:
	case unready == nil:
		member, _ := w.box.Index.MemberOf(outdated)
		// Under Parallel, it goes on though a pod that comes later is down.
		if w.remove(outdated, "updated"); member != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement && len(w.judgedAs[member.Group].Down()) > 0 {
			w.noteInterruptions(map[members.Ref]string{member.Group: ""})
		}
		return true
	case w.moves[cache.MetaObjectToName(unready)] == nil:
		w.setOutcome(unready, Waiting, "the rollout waits until this pod is ready or deleted")
	}
	return false
}

// isOutdated takes a pod from a file without a revision to have the cluster's latest.
func isOutdated(set *appsv1.StatefulSet, pod *v1.Pod) bool {
	revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	return revision != set.Status.UpdateRevision && (revision != "" || set.Status.UpdateRevision == nextRevision)
}

func (w *world) replica(set *appsv1.StatefulSet, ordinal int) *v1.Pod {
	last := w.evicted[cache.NewObjectName(set.Namespace, members.PodName(set, ordinal))]
	if old := w.outgoing[statefulSetRef(set)]; old != nil && members.BelowPartition(set, ordinal) && old.Status.CurrentRevision == old.Status.UpdateRevision {
		set = old
	}
	if _, known := w.box.VersionFor(set, ordinal); !known && last == nil {
		w.assumeOf(statefulSetRef(set), "below its partition, the old template is like the new one: no pod shows it")
	}
	pod, err := w.box.Replica(w.ctx, set, ordinal, last)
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
