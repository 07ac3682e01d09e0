// Package quorum is the one definition of who is up, and of what a group needs for a majority.
// The metrics and each command of kubectl zonal use it.
package quorum

import (
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Count is how many of a group's members are ready.
type Count struct{ Ready, Size int }

// Majority is how many members must be ready.
func (c Count) Majority() int { return c.Size/2 + 1 }

// Holds reports whether a majority is ready.
func (c Count) Holds() bool { return c.Ready >= c.Majority() }

// Counts reports whether a member is one that its group should have now. Presumed and dormant members are not.
func Counts(l seats.Location) bool {
	return l.State.Counts() || (l.State == seats.Unplaced && (l.Wanted() || l.HasLivePod()))
}

// Serves reports whether a pod is ready and is not stopping. A bound pod from a file without a status is taken to be.
func Serves(pod *v1.Pod) bool {
	if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil {
		return false
	}
	if ready := podutil.GetPodReadyCondition(pod.Status); ready != nil {
		return ready.Status == v1.ConditionTrue
	}
	return pod.Status.Phase != v1.PodPending
}
