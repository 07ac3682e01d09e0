package podview

import (
	"iter"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// All rosters leave out the pod's own member.

func (v *View) roster(scope roster.Scope) *roster.Roster {
	scope.Revision = roster.RevisionOf(v.Self)
	known := v.rosters.Edit(scope)
	if *known == nil {
		*known = v.source.Rosters.Roster(v.Moment, scope, v.Self)
	}
	return *known
}

// Group counts the pod's group. Other revisions of its Deployment are left out.
func (v *View) Group() *roster.Roster { return v.roster(roster.Scope{Group: v.Self.Group}) }

// Siblings lists the members that Group counts. Callers must not change the result.
func (v *View) Siblings() []seats.Location { return v.Group().Locations() }

// Workload counts the part of the group that has the pod's controller.
func (v *View) Workload() *roster.Roster {
	if v.Self.Group == v.Self.Workload {
		return v.Group()
	}
	return v.roster(roster.Scope{Group: v.Self.Group, Workload: v.Self.Workload})
}

// Family counts the pod's family, and the part of that which is in its group. The difference is its relatives.
func (v *View) Family() (whole, inGroup *roster.Roster) {
	if v.Self.Family == (members.Ref{}) {
		return &roster.Roster{}, &roster.Roster{}
	}
	return v.roster(roster.Scope{Family: v.Self.Family}), v.roster(roster.Scope{Family: v.Self.Family, Group: v.Self.Group})
}

// OtherRevisions counts the replicas of the pod's Deployment that belong to another ReplicaSet.
func (v *View) OtherRevisions() *roster.Roster { return v.roster(roster.Scope{OtherRevisions: true}) }

// Away holds the members that may have a seat, by home.
func (v *View) Away() *catalog.Catalog[reach.HomeKey, *members.Member] { return v.source.Rosters.Away }

// ConfinedAway yields those of some absent members whose home is in one domain. It skips the others a home at a time.
func (v *View) ConfinedAway(away *catalog.Tally[reach.HomeKey, *members.Member], domains *reach.Domains) iter.Seq[*members.Member] {
	return func(yield func(*members.Member) bool) {
		for i, housemates := range away.Values {
			if v.Topology.ExpectedHomeOf(away.Keys[i], func() []reach.Claim { return housemates[0].Claims }).HasChoice(domains) {
				continue
			}
			for _, m := range housemates {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// WithoutOutgoing narrows a query to the pods that the pod's rollout does not replace. Keeping away from those would unbalance the new ones.
func (v *View) WithoutOutgoing(q snapshot.Query) snapshot.Query {
	self := v.Self
	if v.Replicas <= 1 || self.Deployment == "" || self.Pod() == nil {
		return q
	}
	return q.And("beside "+members.ControllerOf(self.Pod()).Key(), func(placed *snapshot.Placed) bool { return !self.IsOtherRevision(placed.Info().GetPod()) })
}

// IsOutgoing reports whether WithoutOutgoing leaves a pod out.
func (v *View) IsOutgoing(pod *v1.Pod) bool { return v.Replicas > 1 && v.Self.IsOtherRevision(pod) }
