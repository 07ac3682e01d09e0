package simulate

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// Majority is a group of which half or less is left running.
type Majority struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Running   int    `json:"running"`
	Members   int    `json:"members"`
}

func (w *world) groups() []quorum.Group {
	survey, err := w.box.Survey()
	if !w.check(err) {
		return nil
	}
	return survey.Judged(survey.Groups(metav1.NamespaceAll))
}

func lostMajorities(before, after []quorum.Group) []Majority {
	held := map[members.Ref]bool{}
	for _, g := range before {
		held[g.Ref] = g.Count().Holds()
	}
	lost := []Majority{}
	for _, g := range after {
		if count := g.Count(); held[g.Ref] && g.Replicated() && count.Size > 0 && !count.Holds() {
			lost = append(lost, Majority{g.Namespace, g.String(), count.Ready, count.Size})
		}
	}
	return lost
}
