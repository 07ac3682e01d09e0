package simulate

import (
	"maps"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Majority is a group of which half or less is left running.
type Majority struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Running   int    `json:"running"`
	Members   int    `json:"members"`
}

func (w *world) groups() map[members.Ref][]seats.Location {
	moment, err := w.box.Moment()
	if !w.check(err) {
		return nil
	}
	return moment.Groups(w.box.Index.All())
}

func lostMajorities(before, after map[members.Ref][]seats.Location) []Majority {
	count := func(group []seats.Location) (running, size int) {
		for _, s := range group {
			if s.State == seats.Present && serves(s.Pod()) {
				running++
			}
			if s.State != seats.Dormant && (s.Pod() != nil || s.Wanted() || s.State == seats.Absent) {
				size++
			}
		}
		return running, size
	}
	lost := []Majority{}
	for _, ref := range slices.SortedFunc(maps.Keys(after), members.Ref.Compare) {
		ran, had := count(before[ref])
		if running, size := count(after[ref]); ref.Replicated() && 2*ran > had && size > 0 && 2*running <= size {
			lost = append(lost, Majority{ref.Namespace, ref.String(), running, size})
		}
	}
	return lost
}
