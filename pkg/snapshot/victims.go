package snapshot

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"
)

// Victim is what preemption weighs of a placed pod.
type Victim struct {
	Priority int32
	// Started is in nanoseconds since 1970.
	Started  int64
	Requests Amounts
	Ports    []v1.ContainerPort
	Info     fwk.PodInfo
}

// Preemptible returns a node's pods below a priority, in the order in which preemption spares them. Callers must not change the result.
func (s *Snapshot) Preemptible(position int, below int32) []Victim {
	mirror := s.mirrors[position]
	if mirror.byImportance == nil {
		mirror.byImportance = make([]Victim, len(mirror.pods))
		for i, placed := range mirror.pods {
			info := placed.Info()
			mirror.byImportance[i] = Victim{corehelpers.PodPriority(info.GetPod()), util.GetPodStartTime(info.GetPod()).UnixNano(), AmountsOf(info.CalculateResource().Resource, 1), util.GetHostPorts(info.GetPod()), info}
		}
		slices.SortStableFunc(mirror.byImportance, func(a, b Victim) int {
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Started, b.Started))
		})
	}
	if first := slices.IndexFunc(mirror.byImportance, func(pod Victim) bool { return pod.Priority < below }); first >= 0 {
		return mirror.byImportance[first:]
	}
	return nil
}
