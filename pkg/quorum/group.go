package quorum

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Health is empty for a member that its group does not need now, such as a presumed or a dormant one.
type Health string

const (
	// Ready members serve, on a node that answers.
	Ready Health = "ready"
	// Unready members have a pod on a node, and do not serve.
	Unready Health = "unready"
	// Missing members have no pod, or one without a node.
	Missing Health = "missing"
)

// Member names its places, because positions change whenever a node comes or goes.
type Member struct {
	*members.Member
	State  seats.State
	Health Health
	// Zone and Node are where the member runs or its volumes hold it, if that is one place that has a node.
	Zone, Node string
	// NodeDown is true if its pod is on a node that is gone or is not Ready.
	NodeDown bool
}

// Group is a group, or the groups of a family that are judged as one.
type Group struct {
	members.Ref
	// Members are in the order of their ordinals.
	Members []Member
	// Parts are the groups that a family is made of, each of which is confined to one zone.
	Parts []members.Ref
	// Together is true for a group that wants a zone to itself. Other groups are its replicas, though we cannot tell which.
	Together bool
}

// Count leaves out the members without a Health.
func (g Group) Count() (c Count) {
	for _, m := range g.Members {
		if m.Health != "" {
			c.Size++
		}
		if m.Health == Ready {
			c.Ready++
		}
	}
	return c
}

// Down returns the unready and the missing members.
func (g Group) Down() []Member {
	return slices.DeleteFunc(slices.Clone(g.Members), func(m Member) bool { return m.Health == "" || m.Health == Ready })
}

// Presumed returns an operator's members whose claims have no pod. They may be down, or removed for good.
func (g Group) Presumed() []Member {
	return slices.DeleteFunc(slices.Clone(g.Members), func(m Member) bool { return m.State != seats.Presumed })
}

// Stateful reports whether any member has a claim or a StatefulSet.
func (g Group) Stateful() bool { return slices.ContainsFunc(g.Members, Member.Stateful) }

// ByZone returns the members that count in each zone.
func (g Group) ByZone() map[string][]Member { return g.by(func(m Member) string { return m.Zone }) }

// ByNode returns the members that count on each node.
func (g Group) ByNode() map[string][]Member { return g.by(func(m Member) string { return m.Node }) }

func (g Group) by(placeOf func(Member) string) map[string][]Member {
	held := map[string][]Member{}
	for _, m := range g.Members {
		if place := placeOf(m); place != "" && m.Health != "" {
			held[place] = append(held[place], m)
		}
	}
	return held
}

// Names returns the members' names.
func Names(of []Member) []string {
	names := make([]string, len(of))
	for i, m := range of {
		names[i] = m.Name
	}
	return names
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
