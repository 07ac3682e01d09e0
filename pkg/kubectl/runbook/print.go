package runbook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
)

// Print writes the report for people. What undoes a step comes after all of them, so that it is not pasted along.
func (r *Report) Print(page *report.Page) {
	if len(r.Plans) == 0 {
		page.Line(report.Good, cmp.Or(r.checked, "No step would make a stateful group more even."))
	}
	for _, plan := range r.Plans {
		page.Gap()
		page.Line(report.Heading, fmt.Sprintf("%s in %s", plan.Group, plan.Namespace))
		plan.printLayout(page)
		for i, step := range plan.Steps {
			page.Gap()
			page.Line(report.Heading, fmt.Sprintf("%d. %s.", i+1, step.Summary))
			style := report.Notable
			if step.Discards == nothing {
				style = report.Plain
			}
			page.Line(style, "   It discards "+step.Discards+".")
			for _, note := range step.Notes {
				page.Line(report.Plain, "   "+note+".")
			}
			printCommands(page, step.Commands)
		}
		if plan.Refusal != "" {
			title := "Refused: "
			if len(plan.Steps) > 0 {
				title = "It goes no further: "
			}
			page.Gap()
			page.Line(report.Bad, title+plan.Refusal+".")
		}
		for _, step := range plan.Steps {
			printChoice(page, fmt.Sprintf("To take %s back to its old data, which lacks all that was written since (its new volume is kept):", step.Member), step.WayBack)
			printChoice(page, fmt.Sprintf("To delete the old data of %s for good, once it has caught up:", step.Member), step.CleanUp)
		}
	}
}

func (p Plan) printLayout(page *report.Page) {
	rows := [][]report.Cell{report.Cells(report.Plain, "ZONE"), report.Cells(report.Plain, "now"), report.Cells(report.Plain, "after")}
	for _, zone := range slices.Sorted(maps.Keys(p.After)) {
		for i, text := range []string{zone, fmt.Sprint(p.Before[zone]), fmt.Sprint(p.After[zone])} {
			rows[i] = append(rows[i], report.Cell{Text: text})
		}
	}
	if len(p.Steps) == 0 {
		rows = rows[:2]
	}
	if len(p.After) > 0 {
		page.Table("  ", rows)
	}
}

func printChoice(page *report.Page, title string, commands []string) {
	if commands != nil {
		page.Gap()
		page.Line(report.Notable, title)
		printCommands(page, commands)
	}
}

// printCommands joins them so that a pasted block stops at the first failure.
func printCommands(page *report.Page, commands []string) {
	if commands == nil {
		return
	}
	page.Gap()
	for line := range strings.SplitSeq(strings.Join(commands, " &&\n"), "\n") {
		page.Line(report.Plain, "     "+line)
	}
}
