package diagnosis

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const keptForAbsent = " kept for absent member"

// seatsOn returns the seats that keep the pod off the nodes, and the rules under which they do.
func (e *exam) seatsOn(nodes []int) (kept []seats.Seat, rules []string) {
	for _, rule := range e.SeatRules {
		for _, position := range nodes[:min(len(nodes), nodesAsked)] {
			if blocking := seats.Blocking(rule.Displaced(position)); len(blocking) > 0 {
				if kept = append(kept, blocking...); rule.Name != "" {
					rules = append(rules, rule.Name)
				}
			}
		}
	}
	return kept, rules
}

func (e *exam) seatAside(nodes []int) string {
	kept, _ := e.seatsOn(nodes)
	return e.keptFor(nodes, kept)
}

func (e *exam) keptFor(nodes []int, kept []seats.Seat) string {
	absent := make([]string, len(kept))
	for i, seat := range kept {
		absent[i] = e.nameFromHere(seat.Pod.GetPod())
	}
	return join(" ", e.nodesAre(nodes)+keptForAbsent, List(absent))
}

func (e *exam) seatKept(nodes []int) Finding {
	kept, rules := e.seatsOn(nodes)
	var claims []string
	var absent []*v1.Pod
	for _, seat := range kept {
		// A member has a seat only because of such a claim.
		claim := seat.Member.Claims[slices.IndexFunc(seat.Member.Claims, reach.Claim.Restricted)]
		claims, absent = append(claims, claim.Name+" "+Place(e.Topology, claim)), append(absent, seat.Pod.GetPod())
	}
	finding := Finding{Cause: SeatKept, Objects: podObjects(few(absent)),
		Evidence: join(", under ", join(", with claim ", e.keptFor(nodes, kept), List(claims)), List(rules))}
	// The end is a figure, because it moves once the pod's first refusal is on record.
	if end, ends := lastEnd(kept); ends {
		finding.Figures = "until " + timestamp(end)
	}
	return finding
}

// isKeptByRule leaves out the seats that need only the room on a node.
func (e *exam) isKeptByRule(position int) bool {
	return slices.ContainsFunc(e.SeatRules, func(rule seats.Rule) bool {
		return rule.Name != "" && slices.ContainsFunc(rule.Displaced(position), seats.Seat.Blocks)
	})
}

// lastEnd returns false if one of the seats does not give way.
func lastEnd(kept []seats.Seat) (time.Time, bool) {
	if len(kept) == 0 || slices.ContainsFunc(kept, func(seat seats.Seat) bool { return seat.Firmness == seats.Firm }) {
		return time.Time{}, false
	}
	return slices.MaxFunc(kept, func(a, b seats.Seat) int { return a.Until.Compare(b.Until) }).Until, true
}

func (e *exam) waitForSeats(position int) []Alternative {
	kept, _ := e.seatsOn([]int{position})
	end, ends := lastEnd(kept)
	if !ends {
		return nil
	}
	return []Alternative{do(Step{Action: WaitForSeat, Until: &metav1.Time{Time: end}, Timeout: &metav1.Duration{Duration: e.Settings.SeatTimeout}})}
}

func (e *exam) seatShortfall(nodes []int) (key string, count int) {
	kept, _ := e.seatsOn(nodes)
	for _, seat := range kept {
		if seat.Domains.Key != v1.LabelHostname {
			return seat.Domains.Key, 1
		}
	}
	return v1.LabelHostname, 1
}

// Held explains a pod of the default scheduler's that would fit on a node but for the placeholders of some pods.
func Held(pod *v1.Pod, node string, heldFor []Object) Finding {
	names := make([]string, len(heldFor))
	for i, object := range heldFor {
		names[i] = object.nameFrom("")
	}
	another := &NewNodes{Count: 1}
	if terms := selection(pod); len(terms) > 0 {
		another.Labels = terms[0]
	}
	return Finding{Cause: SeatKept, Objects: append(heldFor, nodeNamed(node)), Note: "Autoscalers do not see holds",
		Evidence:     fmt.Sprintf("the room on node %s is held for %s, by a placeholder of zonal-scheduler's", node, List(names)),
		Alternatives: []Alternative{do(Step{Action: AddNodes, NewNodes: another}).but("it must be like node " + node), do(on(WaitForSeat))},
	}.worded(pod)
}
