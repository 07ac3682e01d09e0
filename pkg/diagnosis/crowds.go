package diagnosis

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// mostPodsNamed bounds the pods that are looked at for a message. Beyond it, the message gives an example and no count.
const mostPodsNamed = 100

// podsIn returns a tally's pods on some nodes, and stops once it has more than most.
func podsIn(tally *snapshot.Tally, most int, on func(position int) bool) (pods []*v1.Pod) {
	for i := 0; i < len(tally.Keys) && len(pods) <= most; i++ {
		if on(tally.Keys[i]) {
			for _, placed := range tally.Values[i] {
				pods = append(pods, placed.Info().GetPod())
			}
		}
	}
	return pods
}

func (e *exam) podNames(pods []*v1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = e.podName(pod)
	}
	if len(pods) > mostPodsNamed {
		return "pods such as " + slices.Min(names)
	}
	return List(names)
}
