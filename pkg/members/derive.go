package members

import (
	"cmp"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// derive makes the member from its record. It also returns the controller that numbers the member, if that is not a StatefulSet.
func (x *Index) derive(r *record) (*Member, Ref) {
	m := &Member{ID: r.id, Name: r.key.name, Pods: r.pods, Ordinal: -1, HadPod: r.hadPod}
	var controller, claimOwner Ref
	named := false
	for _, entry := range r.claims {
		m.Claims = append(m.Claims, entry.claim)
		controller, named = cmp.Or(controller, entry.named.controller), named || entry.named.known()
		if owner := ownerOf(entry.claim.PersistentVolumeClaim); owner.Kind != KindPod {
			claimOwner = cmp.Or(claimOwner, owner)
		}
	}
	pod := m.Pod()
	if pod != nil && LongRunning(pod) {
		r.last = pod
	}
	if m.LastPod = r.last; r.last != nil {
		controller = cmp.Or(ControllerOf(r.last), controller)
		m.Deployment = deploymentOf(r.last)
	} else if pod != nil {
		controller = cmp.Or(controller, ControllerOf(pod))
	}

	base, ordinal := splitOrdinal(m.Name)
	m.Workload = cmp.Or(claimOwner, controller, Ref{r.key.namespace, KindPod, m.Name})
	if controller.Kind == KindStatefulSet {
		m.Workload = controller
		if set, err := x.setLister.StatefulSets(controller.Namespace).Get(controller.Name); err == nil {
			m.Set, m.Ordinal, m.Scheduler = set, ordinal-FirstOrdinal(set), set.Spec.Template.Spec.SchedulerName
		}
	}
	if known := cmp.Or(pod, r.last, x.samples[m.Workload]); known != nil && (pod != nil || m.Set == nil) {
		m.Scheduler = known.Spec.SchedulerName
	}
	x.assignGroup(r, m)
	if slices.ContainsFunc(m.Claims, reach.Claim.Restricted) {
		m.Template = x.templateFor(r, m)
	}
	m.Expectation = x.expectation(m)
	m.Transient = r.last != nil && !named && (m.Group.Solitary() || runsToCompletion(r.last))
	x.stamp(r, m)

	if base != controller.Name || controller.Kind == KindStatefulSet || controller.Kind == KindReplicaSet || controller.Kind == KindJob {
		controller = Ref{}
	}
	return m, controller
}

func (x *Index) assignGroup(r *record, m *Member) {
	sources := x.labelSources(r, m)
	m.Group = m.Workload
	// An operator puts its labels on its backup Jobs too, which are no replicas.
	if group := x.labelledGroup(r.key.namespace, sources...); group.Kind == KindLabel || (group.Name != "" && (r.last != nil || len(m.Claims) > 0)) {
		m.Group = group
	}
	if m.Stateful() && (r.last != nil || m.Group.Replicated()) {
		m.Family = familyOf(m, sources)
	}
}

func (x *Index) expectation(m *Member) Expectation {
	switch {
	case m.Workload.Kind != KindStatefulSet:
		return x.deployments.expectation(m)
	case m.Wanted():
		return Expected
	case m.Set != nil || !m.HasLivePod():
		return Retired
	}
	return Undeclared
}
