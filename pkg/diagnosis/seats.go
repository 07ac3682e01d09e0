package diagnosis

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// nodesAsked bounds the nodes whose seats a message is made from: it names only a few.
const nodesAsked = 100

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
	return join(" ", e.nodesAre(nodes)+" kept for absent member", List(absent))
}

func (e *exam) seatKept(nodes []int) Finding {
	kept, rules := e.seatsOn(nodes)
	var claims []string
	key := v1.LabelHostname
	for _, seat := range kept {
		// A member has a seat only because of such a claim.
		claim := seat.Member.Claims[slices.IndexFunc(seat.Member.Claims, reach.Claim.Restricted)]
		claims = append(claims, claim.Name+" "+Place(e.Topology, claim))
		if seat.Domains.Key != v1.LabelHostname {
			key = seat.Domains.Key
		}
	}
	finding := Finding{
		Cause:    SeatKept,
		Evidence: join(", under ", join(", with claim ", e.keptFor(nodes, kept), List(claims)), List(rules)),
		Remedy:   "add " + e.more(1, key) + e.in(nodes),
	}
	if key != v1.LabelHostname {
		finding.Remedy = "add a node in " + e.more(1, key)
	}
	if len(kept) == 0 || slices.ContainsFunc(kept, func(seat seats.Seat) bool { return seat.Firmness == seats.Firm }) {
		return finding
	}
	// The end is a figure, because it moves once the pod's first refusal is on record.
	last := slices.MaxFunc(kept, func(a, b seats.Seat) int { return a.Until.Compare(b.Until) })
	finding.Figures = "until " + last.Until.UTC().Format(time.RFC3339)
	finding.Remedy += fmt.Sprintf(", or wait: the seat gives way after %s", e.Settings.SeatTimeout)
	return finding
}
