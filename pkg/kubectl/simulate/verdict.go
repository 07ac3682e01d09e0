package simulate

import (
	"cmp"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
)

// verdict sums the report up in a line, worst first.
func (r *Report) verdict() (report.Style, string) {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, counted(n, one, many))
		}
	}
	add(len(r.DeletedClaims), "claim is deleted", "claims are deleted")
	add(len(r.UnknownFields), "field is unknown", "fields are unknown")
	add(len(r.Refused), "object is refused", "objects are refused")
	if r.Upgrade != nil {
		add(len(r.Upgrade.Stranded), "member is stranded", "members are stranded")
	}
	lost, mayBeLost := split(r.LostMajority, func(m Majority) bool { return m.Undetermined })
	add(lost, "group loses its majority", "groups lose their majority")
	add(mayBeLost, "group may lose its majority", "groups may lose their majority")
	add(len(r.Blockers), "blocker stops a drain", "blockers stop a drain")
	add(r.count(Pending), "pod stays Pending", "pods stay Pending")
	add(r.count(Contested), "pod may stay Pending", "pods may stay Pending")
	add(r.count(Waiting), "pod waits for another", "pods wait for another")
	gets, mayGet := split(r.MajorityInOneZone, func(c Concentration) bool { return c.Undetermined })
	add(gets, "group comes to depend on one zone", "groups come to depend on one zone")
	add(mayGet, "group may come to depend on one zone", "groups may come to depend on one zone")
	_, open := split(r.Pods, func(m Move) bool { return len(m.OtherZones) > 0 })
	add(open, "pod's zone is not determined", "pods' zones are not determined")
	if surge := r.Upgrade.surge(); surge != "" {
		parts = append(parts, "surge nodes are needed: "+surge)
	}
	style := report.Notable
	switch {
	case r.HasFindings():
		style = report.Bad
	case len(parts) == 0 && r.Upgrade != nil:
		style, parts = report.Good, []string{"nothing found, and no surge nodes are needed"}
	case len(parts) == 0:
		style, parts = report.Good, []string{"nothing found"}
	}
	return style, "Verdict: " + strings.Join(parts, "; ") + "."
}

// split counts the items without a property, and those with it.
func split[T Move | Majority | Concentration](items []T, has func(T) bool) (without, with int) {
	for _, item := range items {
		if has(item) {
			with++
		}
	}
	return len(items) - with, with
}

// surge is empty if no zone needs a node, or if there is no upgrade.
func (u *Upgrade) surge() string {
	if u == nil {
		return ""
	}
	var needs []string
	for _, z := range u.Zones {
		if z.SurgeNodes > 0 {
			needs = append(needs, z.amount()+" in "+cmp.Or(z.Zone, "no zone"))
		}
	}
	return strings.Join(needs, ", ")
}
