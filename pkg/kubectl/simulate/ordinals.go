package simulate

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// treeDegree makes little difference to the speed.
const treeDegree = 8

// ordinals sorts those that a StatefulSet wants by what its controller has to do about them.
type ordinals struct {
	set        *appsv1.StatefulSet
	first, end int
	// The missing have no pod, and the unready have one that does not serve. The outdated are not below the partition.
	missing, unready, outdated *btree.BTree[int]
	// newlyMissing holds those that the controller has yet to see without a pod.
	newlyMissing []int
	// condemnedGone is how many of the highest condemned pods are known to be gone.
	condemnedGone int
}

func (w *world) ordinalsOf(set *appsv1.StatefulSet) *ordinals {
	if o := w.ordinals[statefulSetRef(set)]; o != nil && o.set == set {
		return o
	}
	first := members.FirstOrdinal(set)
	o := &ordinals{
		set: set, first: first, end: first + min(int(*set.Spec.Replicas), MaxReplicas),
		missing: btree.NewOrdered[int](treeDegree), unready: btree.NewOrdered[int](treeDegree), outdated: btree.NewOrdered[int](treeDegree),
	}
	for ordinal := o.first; ordinal < o.end; ordinal++ {
		o.file(ordinal, w.replicaAt(set, ordinal))
	}
	w.ordinals[statefulSetRef(set)] = o
	return o
}

// replicaAt returns nil if there is none.
func (w *world) replicaAt(set *appsv1.StatefulSet, ordinal int) *v1.Pod {
	return w.pod(set.Namespace, members.PodName(set, ordinal))
}

// file takes a nil pod for none.
func (o *ordinals) file(ordinal int, pod *v1.Pod) {
	if ordinal < o.first || ordinal >= o.end {
		return
	}
	include := func(tree *btree.BTree[int], belongs bool) {
		if belongs {
			tree.ReplaceOrInsert(ordinal)
		} else {
			tree.Delete(ordinal)
		}
	}
	include(o.missing, pod == nil)
	include(o.unready, pod != nil && !quorum.Serves(pod))
	include(o.outdated, pod != nil && isOutdated(o.set, pod) && !members.BelowPartition(o.set, ordinal))
	if pod == nil {
		o.newlyMissing = append(o.newlyMissing, ordinal)
	}
}

// firstDown returns the lowest ordinal that is missing or unready.
func (o *ordinals) firstDown() (ordinal int, found bool) {
	missing, anyMissing := o.missing.Min()
	if unready, anyUnready := o.unready.Min(); anyUnready && (!anyMissing || unready < missing) {
		return unready, true
	}
	return missing, anyMissing
}

// firstUnreadyFrom returns the lowest unready ordinal that is not below another.
func (o *ordinals) firstUnreadyFrom(lowest int) (ordinal int, found bool) {
	o.unready.AscendGreaterOrEqual(lowest, func(unready int) bool {
		ordinal, found = unready, true
		return false
	})
	return ordinal, found
}

// isOutdated takes a pod from a file without a revision to have the cluster's latest.
func isOutdated(set *appsv1.StatefulSet, pod *v1.Pod) bool {
	revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	return revision != set.Status.UpdateRevision && (revision != "" || set.Status.UpdateRevision == nextRevision)
}
