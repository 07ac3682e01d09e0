package podview

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Nominated returns the unbound pods, other than this one, for which a node is being kept.
func (v *View) Nominated() []*v1.Pod {
	return slices.DeleteFunc(v.Index().Nominated(), func(pod *v1.Pod) bool { return pod.UID == v.Pod.UID || v.Find(pod) != nil })
}

// Promised holds, by position, the requests of the profile's nominated pods that this one has to leave room for.
func (v *View) Promised() []snapshot.Amounts {
	if v.promised != nil {
		return v.promised
	}
	s, pods := v.source, v.Nominated()
	s.promised = slices.Grow(s.promised[:0], len(v.Nodes))[:len(v.Nodes)]
	if clear(s.promised); s.requests == nil || len(s.requests) > 2*len(pods) {
		s.requests = map[types.UID]snapshot.Amounts{}
	}
	for _, pod := range pods {
		position, ok := v.Topology.Position(pod.Status.NominatedNodeName)
		isQueued := pod.Spec.SchedulerName == v.Pod.Spec.SchedulerName && len(pod.Spec.SchedulingGates) == 0
		if !ok || !isQueued || corehelpers.PodPriority(pod) < corehelpers.PodPriority(v.Pod) {
			continue
		}
		requests, known := s.requests[pod.UID]
		if !known {
			requests = snapshot.AmountsOf((&framework.PodInfo{Pod: pod}).CalculateResource().Resource, 1)
			s.requests[pod.UID] = requests
		}
		s.promised[position] = s.promised[position].Plus(requests)
	}
	v.promised = s.promised
	return v.promised
}
