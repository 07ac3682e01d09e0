package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
)

// Print writes the report for people.
func (r *Report) Print(page *report.Page) {
	r.printGrid(page)
	if slices.ContainsFunc(r.Zones, func(z Zone) bool { return z.PodCapacity > 0 }) {
		r.printCapacity(page)
	}
	r.printWaits(page)
	page.Gap()
	if len(r.Findings) == 0 {
		page.Line(report.Good, "Nothing is at risk.")
	}
	for _, f := range r.Findings {
		page.Line(report.Bad, f.title())
		page.Line(report.Plain, "  "+capitalised(strings.TrimSuffix(f.Message, "."))+".")
	}
}

func (f Finding) title() string { return fmt.Sprintf("%s: %s in %s", f.Kind, f.Subject, f.Namespace) }

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (r *Report) printGrid(page *report.Page) {
	if len(r.Groups) == 0 {
		page.Line(report.Plain, "No groups.")
		return
	}
	var zones []string
	for _, zone := range r.Zones {
		zones = append(zones, zone.Name)
	}
	if slices.ContainsFunc(r.Groups, func(g Group) bool { return slices.ContainsFunc(g.Members, func(m Member) bool { return m.Zone == "" }) }) {
		zones = append(zones, "")
	}
	head := []string{"NAMESPACE", "GROUP"}
	for _, zone := range zones {
		head = append(head, cmp.Or(zone, "(no zone)"))
	}
	rows := [][]report.Cell{report.Cells(report.Heading, head...)}
	for _, group := range r.Groups {
		row := report.Cells(report.Plain, group.Namespace, strings.ToLower(group.Kind)+"/"+group.Name)
		for _, zone := range zones {
			row = append(row, group.cell(zone))
		}
		rows = append(rows, row)
	}
	page.Table("", rows)
}

func (g Group) cell(zone string) report.Cell {
	counts := map[string]int{}
	for _, member := range g.Members {
		if member.Zone == zone {
			counts[member.State]++
		}
	}
	var parts []string
	for _, state := range []string{"running", "absent", "unplaced", "presumed", "dormant"} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	cell := report.Cell{Text: cmp.Or(strings.Join(parts, ", "), "-")}
	if counts["absent"]+counts["unplaced"] > 0 {
		cell.Style = report.Notable
	}
	return cell
}

func (r *Report) printCapacity(page *report.Page) {
	rows := [][]report.Cell{report.Cells(report.Heading, "ZONE", "PODS", "POD CAPACITY")}
	for _, zone := range r.Zones {
		style, capacity := report.Plain, "-"
		if zone.PodCapacity > 0 {
			if capacity = strconv.Itoa(zone.PodCapacity); zone.Pods >= zone.PodCapacity {
				style = report.Notable
			}
		}
		rows = append(rows, report.Cells(style, zone.Name, strconv.Itoa(zone.Pods), capacity))
	}
	page.Gap()
	page.Table("", rows)
}
