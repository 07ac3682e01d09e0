package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// PodMistakes describes the keys and values on a pod that look like ours but have no effect.
func PodMistakes(pod *v1.Pod) []string {
	mistakes := slices.Concat(
		unknownKeys("label", pod.Labels, names.GroupLabel, names.ControllerLabel),
		unknownKeys("annotation", pod.Annotations, names.SpreadAnnotation, names.ZoneWaitAnnotation, names.MaxPerNodeAnnotation, names.MaxPerZoneAnnotation),
	)
	if value, ok := pod.Annotations[names.SpreadAnnotation]; ok && strings.TrimSpace(value) != names.SpreadNone {
		mistakes = append(mistakes, fmt.Sprintf("%s is %s and has no effect; its only value is %q", names.SpreadAnnotation, Quote(value), names.SpreadNone))
	}
	if _, _, err := ZoneWaitOf(pod); err != nil {
		mistakes = append(mistakes, err.Error()+", so the usual wait applies")
	}
	return mistakes
}

// NodeMistakes does the same for a node.
func NodeMistakes(node *v1.Node) []string {
	mistakes := unknownKeys("label", node.Labels, names.ZonePodCapacityLabel)
	if _, err := CapacityOf(node); err != nil {
		mistakes = append(mistakes, err.Error()+", so it has no effect")
	}
	return mistakes
}

func unknownKeys(kind string, values map[string]string, known ...string) (mistakes []string) {
	for key := range maps.Keys(values) {
		if strings.HasPrefix(key, names.Scheduler) && strings.Contains(key, "/") && !slices.Contains(known, key) {
			mistakes = append(mistakes, fmt.Sprintf("%s %s has no effect; the known %ss here are %s", kind, key, kind, strings.Join(known, ", ")))
		}
	}
	slices.Sort(mistakes)
	return mistakes
}
