package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// These keep a report on one screen.
const (
	findingsShown = 6
	rowsShown     = 10
	notesShown    = 2
)

// Print writes the report for people, worst first.
func (r *Report) Print(page *report.Page) {
	if len(r.Findings) == 0 && len(r.Notes) > 0 && r.Notes[0].Kind == ClaimsWithoutPods {
		page.Line(report.Notable, "Some members have claims and no pod, and may be down: see below.")
	} else if len(r.Findings) == 0 {
		page.Line(report.Good, "Nothing is at risk.")
	}
	shown := r.first(r.Findings, findingsShown)
	for _, f := range shown {
		page.Line(report.Bad, f.title())
		page.Line(report.Plain, "  "+capitalised(strings.TrimSuffix(f.Message, "."))+".")
	}
	r.printRest(page, len(r.Findings), findingsShown, "findings: "+tally(r.Findings[len(shown):]))
	page.Gap()
	r.printGrid(page)
	if slices.ContainsFunc(r.Zones, func(z Zone) bool { return z.PodCapacity > 0 }) {
		r.printCapacity(page)
	}
	r.printWaits(page)
}

func (r *Report) first[T any](items []T, n int) []T {
	if r.all {
		return items
	}
	return items[:min(len(items), n)]
}

func (r *Report) printRest(page *report.Page, all, shown int, what string) {
	if !r.all && all > shown {
		page.Line(report.Notable, fmt.Sprintf("--all shows %d more %s.", all-shown, what))
	}
}

func tally(findings []Finding) string {
	counts := map[string]int{}
	for _, f := range findings {
		counts[f.Kind]++
	}
	return countsOf(Kinds(), counts)
}

func countsOf(order []string, counts map[string]int) string {
	var parts []string
	for _, what := range order {
		if counts[what] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[what], what))
		}
	}
	return strings.Join(parts, ", ")
}

func (f Finding) title() string { return fmt.Sprintf("%s: %s in %s", f.Kind, f.Subject, f.Namespace) }

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (r *Report) printGrid(page *report.Page) {
	if len(r.Groups) == 0 {
		page.Line(report.Plain, "No groups.")
		return
	}
	// Among many groups, the healthy ones would only push the trouble off the screen.
	troubled, shown := slices.IndexFunc(r.Groups, func(g Group) bool { return g.rank == 0 }), rowsShown
	if troubled < 0 {
		troubled = len(r.Groups)
	} else if troubled > 0 && len(r.Groups) > rowsShown {
		shown = min(troubled, rowsShown)
	}
	groups := r.first(r.Groups, shown)
	var zones []string
	for _, zone := range r.Zones {
		zones = append(zones, zone.Name)
	}
	if slices.ContainsFunc(groups, func(g Group) bool { return slices.ContainsFunc(g.Members, func(m Member) bool { return m.Zone == "" }) }) {
		zones = append(zones, "")
	}
	head := []string{"NAMESPACE", "GROUP", "READY"}
	for _, zone := range zones {
		head = append(head, cmp.Or(zone, "(no zone)"))
	}
	rows := [][]report.Cell{report.Cells(report.Heading, head...)}
	for _, g := range groups {
		row := report.Cells(report.Plain, g.Namespace, members.Ref{Kind: g.Kind, Name: g.Name}.Path(), fmt.Sprintf("%d/%d", g.Ready, g.Ready+g.Unready+g.Missing))
		if g.rank != 0 {
			row[1].Style = report.Bad
		}
		for _, zone := range zones {
			row = append(row, g.cell(zone))
		}
		rows = append(rows, row)
	}
	page.Table("", rows)
	r.printRest(page, len(r.Groups), shown, fmt.Sprintf("groups, of which %d have findings", max(0, troubled-shown)))
}

func (g Group) cell(zone string) report.Cell {
	counts := map[string]int{}
	for _, member := range g.Members {
		if member.Zone == zone {
			counts[cmp.Or(string(member.Health), member.State)]++
		}
	}
	ready, unready, missing := string(quorum.Ready), string(quorum.Unready), string(quorum.Missing)
	cell := report.Cell{Text: cmp.Or(countsOf([]string{ready, unready, missing, seats.Presumed.String(), seats.Dormant.String()}, counts), "-")}
	if counts[unready]+counts[missing] > 0 {
		cell.Style = report.Bad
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
