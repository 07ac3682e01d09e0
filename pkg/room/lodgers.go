package room

import (
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// lodgers are absent members whose home is one node, as on local disks. Thousands may be away at once,
// and only those of the nodes that the pod tries become seats.
type lodgers struct {
	count int
	// templates holds one for each of their needs.
	templates catalog.Table[members.Needs, *members.Template]
	// onNode is by position, and holds a sample of the node's first cohort if that has one member. others holds the other cohorts.
	onNode []*members.Member
	others map[int][]members.Cohort
}

func (l *lodgers) add(view *podview.View, cohort members.Cohort, position int) {
	if l.count == 0 {
		l.onNode, l.others = make([]*members.Member, len(view.Nodes)), map[int][]members.Cohort{}
	}
	if template := l.templates.Edit(cohort.Needs); *template == nil {
		*template = cohort.Sample.Template
	}
	if l.count += cohort.Size; cohort.Size == 1 && l.onNode[position] == nil {
		l.onNode[position] = cohort.Sample
	} else {
		l.others[position] = append(l.others[position], cohort)
	}
}

func (l *lodgers) on(view *podview.View, position int) (found []*members.Member) {
	if l.count > 0 && l.onNode[position] != nil {
		found = append(found, l.onNode[position])
	}
	for _, cohort := range l.others[position] {
		found = append(found, view.Index().InCohort(cohort)...)
	}
	return found
}

func (l *lodgers) batches(view *podview.View) (all []batch) {
	for position := range l.onNode {
		for _, m := range l.on(view, position) {
			all = append(all, batch{members.Cohort{Sample: m, Size: 1}, view.Topology.ExpectedHome(m.Claims...), []*members.Member{m}})
		}
	}
	return all
}

// blockingOn adds to some seats those of a node's lodgers that the pod must leave alone.
func (l *lodgers) blockingOn(view *podview.View, position int, known []seats.Seat) []seats.Seat {
	all := slices.Clip(known)
	for _, m := range l.on(view, position) {
		isKnown := slices.ContainsFunc(known, func(seat seats.Seat) bool { return seat.Member.ID == m.ID })
		if seat, ok := view.SeatInRoom(m); ok && seat.Blocks() && !isKnown {
			all = append(all, seat)
		}
	}
	if len(all) > len(known) {
		slices.SortFunc(all, byImportance)
	}
	return all
}
