package patience

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// zone is a zone that the pod might wait for, and its group's wait so far.
type zone struct {
	backlog.ZoneWait
	wait   *Wait
	name   string
	number int
	nodes  []int
	// progress is the members or, for the zones without a node, the zones that have one.
	members, progress int
	newNodeWouldDo    func() bool
}

func (w *Wait) newZone(name string, number int, nodes []int, members int) *zone {
	return &zone{wait: w, name: name, number: number, nodes: nodes, members: members, progress: members, newNodeWouldDo: sync.OnceValue(func() bool {
		// No node helps where it is the provisioner that refuses.
		return nodes == nil || (!slices.ContainsFunc(nodes, func(position int) bool { return w.Refusals[position] > 0 }) && w.OnNewNode(nodes))
	})}
}

func (z *zone) canBeBought() bool {
	return z.wait.backlog.HasAutoscaler() && !z.Declined && z.newNodeWouldDo()
}

func (z *zone) length() time.Duration {
	if stated, ok, _ := limits.ZoneWaitOf(z.wait.Pod); ok { // an unreadable one gets an Event
		return stated
	}
	if settings := z.wait.Settings; z.canBeBought() {
		return max(settings.ZoneWait, settings.ZoneWaitWithAutoscaler)
	}
	return z.wait.Settings.ZoneWait
}

func (z *zone) end() time.Time {
	if end := z.wait.recalledEnd; !end.IsZero() {
		return end
	}
	return z.Since.Add(z.length())
}

func (z *zone) over() bool {
	return (!z.Since.IsZero() || !z.wait.recalledEnd.IsZero()) && !z.wait.Now.Before(z.end())
}

func (z *zone) remember() {
	z.Progress = z.progress
	z.wait.backlog.SetZoneWait(z.wait.Self.Group, z.name, z.ZoneWait)
}

// recall finds the group's wait for the zone. One that is over spares the later members theirs, while the group stays two ahead of the zone.
func (z *zone) recall() {
	w, twoAhead := z.wait, z.wait.most-z.members >= 2
	var known bool
	if z.ZoneWait, known = w.backlog.ZoneWait(w.Self.Group, z.name); !known {
		if z.Since = z.underEarlierLeader(twoAhead); !z.Since.IsZero() {
			z.remember()
		}
		return
	}
	served := !z.over() && z.progress > z.Progress
	pastHistory := z.over() && !twoAhead && w.Pod.CreationTimestamp.After(z.end())
	if served || pastHistory {
		z.ZoneWait = backlog.ZoneWait{}
		z.remember()
	}
}

// underEarlierLeader reads from the pods when the wait began, or returns zero. It may be too early, and is never too late.
func (z *zone) underEarlierLeader(twoAhead bool) time.Time {
	w := z.wait
	for i := 0; twoAhead && i < len(w.Siblings()); i++ {
		if sibling := w.Siblings()[i]; sibling.State == seats.Present && sibling.Pod().Spec.NodeName != "" {
			made, placed := sibling.Pod().CreationTimestamp.Time, z.scheduledChanged(sibling.Pod())
			if w.Now.Sub(placed) < backlog.WaitRemembered && !made.IsZero() && placed.Sub(made) >= z.length()-time.Second {
				return made.Add(-time.Second)
			}
		}
	}
	if diagnosis.ZoneWaitIn(w.Pod) == "" {
		return time.Time{}
	}
	return z.scheduledChanged(w.Pod)
}

// scheduledChanged returns when the pod was first refused or, if it has a node, got it. It is zero unless that was before we led.
func (z *zone) scheduledChanged(pod *v1.Pod) time.Time {
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if condition == nil || !condition.LastTransitionTime.Time.Before(z.wait.backlog.Began()) {
		return time.Time{}
	}
	return condition.LastTransitionTime.Time
}
