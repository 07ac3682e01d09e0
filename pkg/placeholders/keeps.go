package placeholders

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// keeps has autoscalers leave alone the node of a pod that seats have displaced, for as long as those last.
// They remove no node on which they expect a Pending pod, so a keep is one that needs no room and wants that node.
func (a asker) keeps() (all []*wanted) {
	nodes := a.framework.SharedInformerFactory().Core().V1().Nodes().Lister()
	for _, displaced := range a.Backlog.Displaced(a.isDisplaced) {
		m, pod := a.Index.MemberOf(displaced.Pod)
		if pod == nil {
			continue
		}
		node, err := nodes.Get(members.NodeOf(pod))
		if err != nil || node.Labels[v1.LabelHostname] == "" {
			continue
		}
		keep := newPod(Keep, keyOf(m), pod)
		keep.Annotations[nodeAnnotation] = node.Name
		keep.Spec.Containers[0].Resources, keep.Spec.Tolerations = v1.ResourceRequirements{}, pod.Spec.Tolerations
		keep.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}}
		a.steer(keep, []v1.NodeSelectorTerm{{}}, v1.NodeSelectorOpIn, []string{node.Labels[v1.LabelHostname]})
		all = append(all, &wanted{pod: named(keep)})
	}
	return all
}

func (a asker) isDisplaced(d backlog.Displaced) bool {
	self, pod := a.Index.MemberOf(d.Pod)
	if pod == nil || pod.DeletionTimestamp != nil {
		return false
	}
	now := seats.Moment{Settings: a.Settings, Now: a.Clock.Now()}
	return slices.ContainsFunc(d.By, func(was *members.Member) bool {
		m := a.Index.Current(was)
		if m == nil || (m.HasLivePod() && m.Pod().Spec.NodeName != "") {
			return false
		}
		_, seated := now.SeatEnds(m)
		return seated || (m.Group == self.Group && m.Wanted())
	})
}
