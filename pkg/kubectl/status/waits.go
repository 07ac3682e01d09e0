package status

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Wait is a pod whose new volume waits for a zone, with what the scheduler has told it.
type Wait struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Message   string `json:"message"`
}

// CapHiddenFromAutoscalers is the kind of a note. It is no finding, because it is no risk in a cluster without an autoscaler.
const CapHiddenFromAutoscalers = "CapHiddenFromAutoscalers"

// addWaits reads what the running scheduler holds, asks for and waits for.
func (r *Report) addWaits(box *sandbox.Sandbox, namespace string) {
	r.Placeholders, r.Waits = []placeholders.Placeholder{}, []Wait{}
	pods, _ := box.Informers.Core().V1().Pods().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, pod := range pods {
		if p, ok := placeholders.Read(pod); ok && cmp.Or(namespace, p.Namespace) == p.Namespace {
			r.Placeholders = append(r.Placeholders, p)
		}
		if text := diagnosis.ZoneWaitIn(pod); text != "" && cmp.Or(namespace, pod.Namespace) == pod.Namespace {
			r.Waits = append(r.Waits, Wait{pod.Namespace, pod.Name, text})
		}
	}
	slices.SortFunc(r.Placeholders, func(a, b placeholders.Placeholder) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(r.Waits, func(a, b Wait) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod)) })
}

// checkCaps judges a group by one pod of each of its workloads.
func checkCaps(group quorum.Group, moment seats.Moment) []Finding {
	judged := map[members.Ref]bool{}
	for _, member := range group.Members {
		if !member.HasLivePod() || member.Scheduler != sandbox.Ours || judged[member.Workload] || !group.Replicated() {
			continue
		}
		judged[member.Workload] = true
		var siblings []seats.Location
		for _, other := range group.Members {
			if other.Pod() == nil || !member.IsOtherRevision(other.Pod()) {
				siblings = append(siblings, moment.Locate(other.Member))
			}
		}
		caps, _ := limits.CapsOf(member.Pod()) // explain reports an unreadable one
		if hidden := caps.HiddenFromStock(member.Member, member.Pod(), siblings, moment.Settings.ZoneKeys[0]); hidden != nil {
			return []Finding{{Kind: CapHiddenFromAutoscalers, Namespace: group.Namespace, Subject: group.String(), Message: hidden.String()}}
		}
	}
	return nil
}

func (r *Report) printWaits(page *report.Page) {
	if len(r.Placeholders) > 0 {
		rows := [][]report.Cell{report.Cells(report.Heading, "NAMESPACE", "POD", "PLACEHOLDER")}
		for _, p := range r.first(r.Placeholders, rowsShown) {
			does := "holds room on " + cmp.Or(p.Node, "no node yet")
			switch p.Purpose {
			case placeholders.Ask:
				does = "asks for a node in " + p.Zones
			case placeholders.Keep:
				does = "keeps node " + p.Node + " from being removed"
			}
			rows = append(rows, report.Cells(report.Plain, p.Namespace, p.Pod, does))
		}
		page.Gap()
		page.Table("", rows)
		r.printRest(page, len(r.Placeholders), rowsShown, "placeholders")
	}
	for _, wait := range r.first(r.Waits, findingsShown) {
		page.Gap()
		page.Line(report.Notable, fmt.Sprintf("%s: Pod %s in %s", diagnosis.WaitingForZone, wait.Pod, wait.Namespace))
		page.Line(report.Plain, "  "+capitalised(wait.Message))
	}
	r.printRest(page, len(r.Waits), findingsShown, "pods that wait for a zone")
	for _, note := range r.first(r.Notes, notesShown) {
		page.Gap()
		page.Line(report.Notable, note.title())
		page.Line(report.Plain, "  "+note.Message)
	}
	r.printRest(page, len(r.Notes), notesShown, "notes")
}
