package neverworse

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// words joins those that are not empty.
func words(all ...string) string { return strings.Join(strings.Fields(strings.Join(all, " ")), " ") }

// field is empty for a zero value.
func field[T comparable](name string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf("%s=%v", name, value)
}

func (d decision) String() string {
	switch {
	case d.places():
		return "to " + d.node
	case d.node != "":
		return fmt.Sprintf("preempts %v on %s", d.victims, d.node)
	}
	return words("refused", string(d.finding.Cause))
}

func (o opinion) String() string {
	if o.feasible == nil {
		return o.otherwise.String()
	}
	return fmt.Sprint("scores ", o.scores)
}

func (c constraint) String() string { return string(c.term) + "/" + path.Base(c.key) }

func (w *workload) String() string {
	var label string
	if w.labelled {
		label = w.group.name
	}
	return words(w.name, string(w.kind), field("group", label), field("disk", w.class), field("cpus", w.cpus), field("priority", w.priority),
		field("max-per-node", w.maxPerNode), field("max-per-zone", w.maxPerZone),
		field("required", w.required), field("preferred", w.preferred), field("neighbour", w.neighbour))
}

// String gives the steps with their decisions, and then the present state.
func (w *world) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "steps:%s\nnodes:", strings.Join(w.journal, ""))
	for _, node := range w.nodes {
		free := w.room(node.Name, func(*member) bool { return true })
		fmt.Fprintf(&b, " %s;", words(node.Name, fmt.Sprintf("free=%d/%s", free, node.Status.Allocatable.Cpu()), field("fast", node.Labels[fastLabel]),
			field("cordoned", w.node[node.Name].Spec.Unschedulable), field("zone-pod-capacity", node.Labels[names.ZonePodCapacityLabel])))
	}
	for _, of := range w.workloads {
		var members []string
		for _, m := range w.members {
			if m.workload == of && (m.pod != nil || m.claim != nil) {
				members = append(members, w.describe(m))
			}
		}
		if members != nil {
			fmt.Fprintf(&b, "\n%s replicas=%d\n  %s", of, w.replicas[of], strings.Join(members, "; "))
		}
	}
	return b.String()
}

func (w *world) describe(m *member) string {
	ago := func(name string, moment time.Time) string {
		if moment.IsZero() {
			return ""
		}
		return fmt.Sprintf("%s=%.0fm", name, w.now().Sub(moment).Minutes())
	}
	if m.running() {
		return fmt.Sprintf("%d on %s", m.ordinal, m.on())
	}
	return words(fmt.Sprint(m.ordinal), string(w.standing(m)), field("home", strings.Join(m.home, ",")), field("reserved", m.reserved()),
		field("pending", m.pending()), field("terminating", m.terminating()), field("left", m.left), ago("seat", m.since), ago("waited", m.refused))
}
