package simulate

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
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
	w.managed.Insert(statefulSetRef(set))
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

func isParallel(set *appsv1.StatefulSet) bool {
	return set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement
}

// createReplicas makes the missing pods: under OrderedReady, only one that all before it are ready for.
func (w *world) createReplicas(set *appsv1.StatefulSet) (created bool) {
	o := w.ordinalsOf(set)
	for o.missing.Len() > 0 {
		ordinal, _ := o.missing.Min()
		if down, _ := o.firstDown(); down < ordinal && !isParallel(set) {
			w.waitsFor[statefulSetRef(set)] = members.PodName(set, down)
			break
		}
		detail := ""
		if move := w.moves[cache.NewObjectName(set.Namespace, members.PodName(set, ordinal))]; move != nil && move.Outcome == Removed {
			detail = move.Detail
		}
		w.create(w.replica(set, ordinal), detail)
		if created = true; w.err != nil {
			break
		}
	}
	for _, ordinal := range o.newlyMissing {
		if o.missing.Has(ordinal) {
			unmade := &v1.Pod{Namespace: set.Namespace, Name: members.PodName(set, ordinal), OwnerReferences: []metav1.OwnerReference{{Kind: members.KindStatefulSet, Name: set.Name, Controller: new(true)}}}
			w.setOutcome(unmade, Waiting, "")
			w.move(unmade).unmadeBy = statefulSetRef(set)
		}
	}
	o.newlyMissing = nil
	return created
}

// explainUnmade comes last, since the pod that they wait for changes at each step.
func (w *world) explainUnmade() {
	for _, move := range w.moves {
		if pod, waits := w.waitsFor[move.unmadeBy]; waits {
			move.Detail = "its StatefulSet is OrderedReady and waits for " + pod
		}
	}
}

// rollReplica removes the last outdated pod, once the pods after it are ready, or all of them under OrderedReady.
func (w *world) rollReplica(set *appsv1.StatefulSet) bool {
	strategy := set.Spec.UpdateStrategy
	if set.Status.UpdateRevision == "" || strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return false
	}
	o := w.ordinalsOf(set)
	last, found := o.outdated.Max()
	if !found || o.missing.Len() > 0 {
		return false
	}
	mustBeReady := o.first
	if isParallel(set) {
		mustBeReady = last + 1
	}
	if ordinal, found := o.firstUnreadyFrom(mustBeReady); found {
		if unready := w.replicaAt(set, ordinal); w.moves[cache.MetaObjectToName(unready)] == nil {
			w.setOutcome(unready, Waiting, "the rollout waits until this pod is ready or deleted")
		}
		return false
	}
	outdated := w.replicaAt(set, last)
	member, _ := w.box.Index.MemberOf(outdated)
	// Under Parallel, it goes on though a pod that comes later is down.
	if w.remove(outdated, "updated"); member != nil && isParallel(set) {
		if was := w.judgedAs[member.Group].count; was.Ready < was.Size {
			w.noteInterruptions(map[members.Ref]string{member.Group: ""})
		}
	}
	return true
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
