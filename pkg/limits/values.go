// Package limits reads the opt-in placement limits and counts what they cap.
package limits

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Caps are a pod's limits on its group's members. Zero means none.
type Caps struct{ PerNode, PerZone int }

// CapsOf reads a pod's annotations.
func CapsOf(pod *v1.Pod) (Caps, error) {
	perNode, nodeErr := read(pod.Annotations, names.MaxPerNodeAnnotation)
	perZone, zoneErr := read(pod.Annotations, names.MaxPerZoneAnnotation)
	if nodeErr != nil && zoneErr != nil {
		return Caps{}, fmt.Errorf("%w, and %w", nodeErr, zoneErr)
	}
	return Caps{perNode, perZone}, errors.Join(nodeErr, zoneErr)
}

// ZoneWaitOf reads a pod's limit on how long its new volume waits for a zone.
func ZoneWaitOf(pod *v1.Pod) (wait time.Duration, stated bool, err error) {
	text, stated := pod.Annotations[names.ZoneWaitAnnotation]
	if !stated {
		return 0, false, nil
	}
	if wait, err = time.ParseDuration(strings.TrimSpace(text)); err != nil || wait < 0 {
		return 0, false, fmt.Errorf("%s is %s, which is not a duration such as 0s or 10m", names.ZoneWaitAnnotation, Quote(text))
	}
	return wait, true, nil
}

// CapacityOf reads a node's zone-pod-capacity label. Zero means none.
func CapacityOf(node *v1.Node) (int, error) { return read(node.Labels, names.ZonePodCapacityLabel) }

// Capacities returns the smallest readable capacity in each zone that has one.
func Capacities(t *reach.Topology) map[int]int {
	capacities := map[int]int{}
	for _, nodes := range t.Domains(names.ZonePodCapacityLabel).Nodes {
		capacity, _ := CapacityOf(t.Node(nodes[0])) // an unreadable label blocks nothing
		counted := reach.None
		for _, position := range nodes {
			if zone := t.Zones().Of[position]; capacity > 0 && zone != reach.None && zone != counted {
				if counted = zone; capacities[zone] == 0 || capacity < capacities[zone] {
					capacities[zone] = capacity
				}
			}
		}
	}
	return capacities
}

func read(values map[string]string, key string) (int, error) {
	text, ok := values[key]
	if !ok {
		return 0, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s is %s, which is not a whole number of 1 or more", key, Quote(text))
	}
	return n, nil
}

// Quote makes a user's text short and safe for a message. Upstream uses messages as format strings.
func Quote(text string) string {
	return strings.ReplaceAll(fmt.Sprintf("%.40q", text), "%", `\x25`)
}
