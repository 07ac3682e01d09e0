package simulate

import (
	"fmt"
	"maps"
	"slices"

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
	// Node is set if the majority is lost on the way through an upgrade, first when that node is drained, and then regained.
	Node string `json:"node,omitempty"`
	// Rollout is true if it is lost on the way through a rollout instead.
	Rollout bool `json:"rollout,omitempty"`
	// Undetermined is true if it takes a tie or a race to go another way than shown.
	Undetermined bool `json:"undetermined,omitempty"`
}

// Concentration is a stateful group that would lose its majority with one zone, and would not have before.
type Concentration struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	Zone      string `json:"zone"`
	InZone    int    `json:"inZone"`
	Members   int    `json:"members"`
	// Unavoidable is true if no layout over the cluster's zones does better, as for four members in three zones.
	Unavoidable bool `json:"unavoidable,omitempty"`
	// Undetermined is as in Majority. Zone is then an example.
	Undetermined bool `json:"undetermined,omitempty"`
}

func (w *world) groups() []quorum.Group {
	survey, err := w.box.Survey()
	if !w.check(err) {
		return nil
	}
	return survey.Judged(survey.Groups(metav1.NamespaceAll))
}

func (w *world) lostMajorities(after []quorum.Group) map[members.Ref]Majority {
	lost := map[members.Ref]Majority{}
	for ref, gap := range w.interrupted {
		if w.upgraded != nil || gap.Rollout {
			lost[ref] = gap
		}
	}
	for _, g := range after {
		if count := g.Count(); w.judgedAs[g.Ref].count.Holds() && g.Replicated() && count.Size > 0 && !count.Holds() {
			lost[g.Ref] = Majority{Namespace: g.Namespace, Group: g.String(), Running: count.Ready, Members: count.Size}
		}
	}
	for ref, gap := range w.interrupted {
		if _, listed := lost[ref]; !listed {
			w.assumeOf(ref, fmt.Sprintf("it can bear to have %d of %d members ready until the evicted ones are back", gap.Running, gap.Members))
		}
	}
	return lost
}

// noteInterruptions looks at groups just after some of their members have been evicted from a node, or from none by a rollout.
func (w *world) noteInterruptions(evictedFrom map[members.Ref]string) {
	for ref, node := range evictedFrom {
		was, existed := w.judgedAs[ref]
		if _, known := w.interrupted[was.Ref]; known || !existed || !was.count.Holds() || w.podChanges <= w.safeUntil[was.Ref] {
			continue
		}
		survey, err := w.box.Survey()
		if !w.check(err) {
			return
		}
		now := survey.Again(was.Group)
		count := now.Count()
		// A member that has neither a pod nor a claim is missing from the survey.
		count.Size = max(count.Size, w.wantedOf(was.Group))
		// A change to a pod takes one ready member away at most, or adds one that is not.
		largest := quorum.Count{Size: max(len(now.Members), len(was.Members))}
		w.safeUntil[was.Ref] = w.podChanges + max(0, count.Ready-largest.Majority())/2
		// Any drain takes one member down, which a group of one or two cannot bear.
		if !count.Holds() && count.Size-count.Ready > 1 {
			w.interrupted[was.Ref] = Majority{Namespace: was.Namespace, Group: was.String(), Running: count.Ready, Members: count.Size, Node: node, Rollout: node == ""}
		}
	}
}

// wantedOf returns how many of the members that a group had their StatefulSets still want.
func (w *world) wantedOf(g quorum.Group) (wanted int) {
	for _, m := range g.Members {
		if m.Set != nil && m.Ordinal >= 0 && m.Ordinal < int(*w.statefulSet(m.Set.Namespace, m.Set.Name).Spec.Replicas) {
			wanted++
		}
	}
	return wanted
}

func (w *world) concentrations(after []quorum.Group) map[members.Ref]Concentration {
	found := map[members.Ref]Concentration{}
	moment, err := w.box.Moment()
	if !w.check(err) || len(moment.Topology.Zones().Names) < 2 {
		return found
	}
	for _, g := range after {
		if !g.Stateful() || len(w.judgedAs[g.Ref].CriticalZones()) > 0 {
			continue
		}
		for i, layout := range w.possibleLayouts(g) {
			if zones := layout.CriticalZones(); len(zones) > 0 {
				found[g.Ref] = Concentration{
					Namespace: g.Namespace, Group: g.String(), Zone: zones[0], InZone: len(layout.ByZone()[zones[0]]), Members: g.Count().Size,
					Unavoidable: isAsEvenAsCanBe(layout, zones[0], len(moment.Topology.Zones().Names)), Undetermined: i > 0,
				}
				break
			}
		}
	}
	return found
}

// possibleLayouts returns the group as predicted, and then with all that may go to one zone in that zone.
func (w *world) possibleLayouts(g quorum.Group) []quorum.Group {
	byZone := map[string]quorum.Group{}
	for i, m := range g.Members {
		name, _ := podNameOf(m)
		if w.moves[name] == nil {
			continue
		}
		for _, zone := range w.moves[name].OtherZones {
			if _, started := byZone[zone]; !started {
				layout := g
				layout.Members = slices.Clone(g.Members)
				byZone[zone] = layout
			}
			byZone[zone].Members[i].Zone = zone
		}
	}
	layouts := []quorum.Group{g}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		layouts = append(layouts, byZone[zone])
	}
	return layouts
}

func isAsEvenAsCanBe(g quorum.Group, fullest string, zones int) bool {
	return len(g.ByZone()[fullest]) <= (g.Count().Size+zones-1)/zones
}
