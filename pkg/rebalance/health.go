package rebalance

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// Degraded says why no member of a group may be taken down now, or returns "". Its family may hold the copies of its data, so that counts too.
func (p *Planner) Degraded(group quorum.Group) string {
	for _, g := range append([]quorum.Group{group}, p.families[group.Family()]...) {
		if obstacle := p.unhealthy(g, ""); obstacle != "" {
			return obstacle
		}
	}
	if i := slices.IndexFunc(group.Members, awaitsRollout); i >= 0 {
		return notWhile + group.Members[i].Workload.String() + " is rolling out"
	}
	return ""
}

const notWhile = "no member may be restarted or rebuilt while "

// unhealthy looks at one group, but for an excused member.
func (p *Planner) unhealthy(group quorum.Group, excused string) string {
	if down := slices.DeleteFunc(group.Down(), func(m quorum.Member) bool { return m.Name == excused }); len(down) > 0 {
		return notWhile + are(down) + " down"
	}
	for _, m := range group.Members {
		if m.Set != nil && m.Set.DeletionTimestamp != nil {
			return notWhile + m.Workload.String() + " is being deleted"
		}
		if m.Pod() == nil {
			continue
		}
		if claims := Vanishing(p.box, m.Pod()); claims != nil {
			return notWhile + "claim " + claims[0].Name + " will vanish with its pod"
		}
	}
	return ""
}

// isOutdated reports whether a member's next pod will have another template than its present one.
func isOutdated(m quorum.Member) bool {
	return m.Wanted() && m.Pod() != nil && m.Pod().Labels[appsv1.ControllerRevisionHashLabelKey] != "" && m.Set.Status.UpdateRevision != "" &&
		!members.ComesBackAs(m.Set, members.FirstOrdinal(m.Set)+m.Ordinal, m.Pod())
}

func awaitsRollout(m quorum.Member) bool { return isOutdated(m) && RollsOut(m) }

// stillBound is for a member that is asked about, has a node, and is down.
func stillBound(m quorum.Member) string {
	if !m.NodeDown {
		return fmt.Sprintf("%s has a node and is not ready, so its logs come first", m.Name)
	}
	return fmt.Sprintf("%s is still bound to node %s, which is down. Once that machine is off for good, taint the node %s or delete it, and run this again when the pod is Pending",
		m.Name, m.Pod().Spec.NodeName, v1.TaintNodeOutOfService)
}

// are writes "db-0 is" or "db-0 and db-1 are".
func are(some []quorum.Member) string {
	if len(some) == 1 {
		return some[0].Name + " is"
	}
	return diagnosis.List(quorum.Names(some)) + " are"
}
