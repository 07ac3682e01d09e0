package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
)

var outcomeStyles = map[Outcome]report.Style{Placed: report.Good, Pending: report.Bad, Waiting: report.Notable, Contested: report.Notable}

// Print writes the report for people. The verdict comes last, where a long report leaves it on the screen.
func (r *Report) Print(page *report.Page) {
	r.printPods(page)
	if r.Upgrade != nil {
		r.Upgrade.print(page)
	}
	r.printRisks(page)
	page.Gap()
	for _, field := range r.UnknownFields {
		page.Line(report.Notable, "Ignored, though kubectl apply would refuse it: "+field+".")
	}
	for _, assumption := range r.Assumptions {
		page.Line(report.Plain, "Assumed: "+assumption)
	}
	page.Gap()
	page.Line(r.verdict())
}

func (r *Report) printPods(page *report.Page) {
	rows := [][]report.Cell{report.Cells(report.Heading, "NAMESPACE", "POD", "FROM", "TO", "ZONE", "OUTCOME")}
	for _, m := range r.Pods {
		row := report.Cells(report.Plain, m.Namespace, m.Name, cmp.Or(m.From, "-"), cmp.Or(m.To, "-"), cmp.Or(m.Zone, "-"))
		rows = append(rows, append(row, m.outcomeCell()))
	}
	if len(r.Pods) > 0 {
		page.Table("", rows)
	}
	if r.Upgrade != nil && r.Upgrade.StatelessPodsMoved > 0 {
		page.Line(report.Plain, "Not listed: "+counted(r.Upgrade.StatelessPodsMoved, "stateless pod that moves", "stateless pods that move")+".")
	} else if len(r.Pods) == 0 {
		page.Line(report.Plain, "No pod moves.")
	}
	stranded := sets.New[cache.ObjectName]()
	if r.Upgrade != nil {
		for _, s := range r.Upgrade.Stranded {
			stranded.Insert(cache.NewObjectName(s.Namespace, s.Name))
		}
	}
	for _, m := range r.Pods {
		if m.Finding != nil && !stranded.Has(cache.NewObjectName(m.Namespace, m.Name)) {
			page.Gap()
			page.Finding(m.Namespace+"/"+m.Name+" stays Pending", m.Finding)
		}
	}
}

func (m Move) outcomeCell() report.Cell {
	cell, details := report.Cell{Text: string(m.Outcome), Style: outcomeStyles[m.Outcome]}, []string{m.Detail}
	if len(m.OtherZones) > 0 {
		cell.Style, details = report.Notable, append(details, "may also be "+either(m.OtherZones))
	} else if m.Undetermined && m.Outcome != Contested {
		details = append(details, "it runs if a tie or a race goes its way")
	}
	if details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" }); len(details) > 0 {
		cell.Text += " (" + strings.Join(details, "; ") + ")"
	}
	return cell
}

func (u *Upgrade) print(page *report.Page) {
	rows := [][]report.Cell{report.Cells(report.Heading, "ZONE", "NODES", "SURGE NODES")}
	for _, z := range u.Zones {
		rows = append(rows, report.Cells(report.Plain, cmp.Or(z.Zone, "-"), strconv.Itoa(z.Nodes), z.amount()))
	}
	page.Gap()
	page.Table("", rows)
	for _, s := range u.Stranded {
		page.Gap()
		title := fmt.Sprintf("%s/%s is stranded when %s is replaced", s.Namespace, s.Name, s.Node)
		if len(s.LostClaims) == 0 && s.Finding != nil {
			page.Finding(title, s.Finding)
			continue
		}
		page.Line(report.Bad, title+": the data of "+diagnosis.List(s.LostClaims)+" goes with the node.")
	}
}

func (z Surge) amount() string {
	if z.Insufficient {
		return "more than " + strconv.Itoa(z.SurgeNodes)
	}
	return strconv.Itoa(z.SurgeNodes)
}

func (r *Report) printRisks(page *report.Page) {
	if len(r.Refused)+len(r.LostMajority)+len(r.MajorityInOneZone)+len(r.Blockers)+len(r.DeletedClaims) > 0 {
		page.Gap()
	}
	for _, claim := range r.DeletedClaims {
		page.Line(report.Bad, claim.String())
	}
	for _, refusal := range r.Refused {
		object := refusal.Object
		if refusal.Namespace != "" {
			object += " in " + refusal.Namespace
		}
		page.Line(report.Bad, fmt.Sprintf("The API server would refuse %s: %s.", object, refusal.Reason))
	}
	for _, g := range r.LostMajority {
		loses, when := "loses", ""
		if g.Undetermined {
			loses = "may lose"
		}
		if g.Node != "" {
			when = " while " + g.Node + " is drained"
		} else if g.Rollout {
			when = " during its rollout"
		}
		page.Line(report.Bad, fmt.Sprintf("%s in %s %s its majority%s: %d of %d members run.", g.Group, g.Namespace, loses, when, g.Running, g.Members))
	}
	for _, c := range r.MajorityInOneZone {
		page.Line(c.describe())
	}
	for _, b := range r.Blockers {
		page.Line(report.Bad, fmt.Sprintf("%s/%s blocks the drain of %s: %s.", b.Namespace, b.Pod, b.Node, b.Reason))
	}
}

func (c Concentration) describe() (report.Style, string) {
	text := fmt.Sprintf("%s in %s gets %d of its %d members in %s, and has no majority without that zone.", c.Group, c.Namespace, c.InZone, c.Members, c.Zone)
	if c.Undetermined {
		text = fmt.Sprintf("%s in %s may get %d of its %d members in one zone, and then has no majority without it.", c.Group, c.Namespace, c.InZone, c.Members)
	}
	if c.Unavoidable {
		return report.Notable, text + " No layout of that many does better."
	}
	return report.Bad, text
}

func either(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " or ") }

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
