package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
)

// Print writes the report for people.
func (r *Report) Print(page *report.Page) {
	if len(r.Pods) == 0 {
		page.Line(report.Good, "No pod is waiting for a node.")
	}
	for _, p := range r.Pods {
		page.Gap()
		name := p.Namespace + "/" + p.Name
		switch p.State {
		case Scheduled:
			page.Line(report.Good, fmt.Sprintf("%s is on node %s.", name, p.Node))
		case Gated:
			page.Line(report.Notable, fmt.Sprintf("%s is held by scheduling gate %s; no scheduler looks at it until that is removed.", name, diagnosis.List(p.WaitsFor)))
		case Schedulable:
			page.Line(report.Notable, fmt.Sprintf("%s fits on node %s. If it stays Pending, check that the scheduler %s is running.", name, p.Node, p.Scheduler))
		case Provisioning:
			page.Finding(name+" is Pending", p.Finding)
		case Terminating:
			page.Finding(name+" is stuck Terminating", p.Finding)
		case Preempting:
			page.Line(report.Notable, fmt.Sprintf("%s fits on node %s once it has preempted %s.", name, p.Node, diagnosis.List(p.WaitsFor)))
		case Unschedulable:
			page.Finding(name+" is Pending", p.Finding)
			if p.Zones != nil {
				p.printZones(page)
			}
		}
		if p.ZonalSchedulerNode != "" {
			page.Gap()
			page.Line(report.Good, fmt.Sprintf("  zonal-scheduler would have placed this pod, on node %s.", p.ZonalSchedulerNode))
		}
	}
}

func (p Pod) printZones(page *report.Page) {
	rows := [][]report.Cell{report.Cells(report.Heading, "ZONE", "NODES", "REFUSED")}
	for _, zone := range p.Zones {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(zone.Reasons)) {
			reasons = append(reasons, fmt.Sprintf("%d %s", zone.Reasons[reason], reason))
		}
		rows = append(rows, report.Cells(report.Plain, cmp.Or(zone.Name, "(none)"), strconv.Itoa(zone.Nodes), strings.Join(reasons, ", ")))
	}
	page.Gap()
	page.Table("  ", rows)
}
