package simulate

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

const (
	// maxReplays misses an ending that has a chance of one in five about once in a thousand times.
	maxReplays = 32
	// replayBudget is in scheduling cycles on a small cluster, and comes to a few seconds.
	replayBudget = 6000
	// A cycle costs one more for each nodesPerCycle nodes, and judging the groups one for each podsPerCycle pods.
	nodesPerCycle, podsPerCycle = 250, 50
	// Making a pod that is never tried, as its twin has found no node, costs a fraction of a cycle too.
	stuckPodsPerCycle = 4
)

// cost counts work rather than time, so that a slow machine gives the same report.
func (w *world) cost() int {
	return 1 + w.trials*(1+w.nodeCount/nodesPerCycle) + len(w.podsBefore)/podsPerCycle + w.stuck.count()/stuckPodsPerCycle
}

// result is how one play has ended.
type result struct {
	*world
	// after holds the stateful groups.
	after        map[members.Ref]quorum.Group
	lost         map[members.Ref]Majority
	concentrated map[members.Ref]Concentration
	// gained is how many more running pods each workload has than before.
	gained map[members.Ref]int
}

func (w *world) result() *result {
	w.explainUnmade()
	groups := w.groups()
	r := &result{world: w, after: map[members.Ref]quorum.Group{}, lost: w.lostMajorities(groups), concentrated: w.concentrations(groups), gained: map[members.Ref]int{}}
	for _, g := range groups {
		if g.Stateful() {
			r.after[g.Ref] = g
		}
	}
	for _, move := range w.moves {
		if move.To != "" {
			r.gained[move.workload]++
		}
		if move.From != "" {
			r.gained[move.workload]--
		}
	}
	return r
}

// compare marks as undetermined whatever a replay has ended differently.
func (r *result) compare(replay *result) {
	if replay.err != nil {
		return
	}
	r.compareOutcomes(replay)
	r.compareLayouts(replay)
	for ref, majority := range replay.lost {
		if _, known := r.lost[ref]; !known {
			majority.Undetermined = true
			r.lost[ref] = majority
		}
	}
	for ref, concentration := range replay.concentrated {
		if _, known := r.concentrated[ref]; !known {
			concentration.Undetermined = true
			r.concentrated[ref] = concentration
		}
	}
	if len(r.blockers) == 0 {
		for _, blocker := range replay.blockers {
			blocker.Reason += ", if a tie or a race goes badly"
			r.blockers = append(r.blockers, blocker)
		}
	}
	if r.upgraded != nil {
		r.upgraded.allowFor(replay.upgraded)
	}
}

// compareOutcomes goes by workload: it is no news if one replica runs in place of another.
func (r *result) compareOutcomes(replay *result) {
	for name, move := range r.moves {
		other := replay.moves[name]
		switch more := replay.gained[move.workload] - r.gained[move.workload]; {
		case move.Outcome == Placed && other != nil && other.Outcome == Waiting && other.To != "":
			move.contest("on another node, " + other.Detail)
		case more < 0 && move.Outcome == Placed && (other == nil || other.Outcome != Placed):
			move.contest("other pods compete for its place")
		case more > 0 && (move.Outcome == Pending || move.Outcome == Waiting) && other != nil && other.Outcome == Placed:
			move.Undetermined = true
		}
	}
	for name, other := range replay.moves {
		if r.moves[name] == nil && other.From != "" && other.Outcome != Placed && replay.gained[other.workload] < r.gained[other.workload] {
			other.contest("it may also be left alone")
			r.moves[name] = other
		}
	}
}

// compareLayouts finds the ties that matter only through the pods that follow.
func (r *result) compareLayouts(replay *result) {
	for ref, g := range r.after {
		if slices.Equal(layoutOf(g), layoutOf(replay.after[ref])) {
			continue
		}
		var moved []cache.ObjectName
		for _, m := range g.Members {
			if name, ok := podNameOf(m); ok && r.moves[name] != nil && r.moves[name].Zone != "" {
				moved = append(moved, name)
			}
		}
		if slices.ContainsFunc(moved, func(name cache.ObjectName) bool { return r.moves[name].Undetermined }) {
			continue
		}
		for _, name := range moved {
			if other := replay.moves[name]; other != nil && other.Zone != "" && other.Zone != r.moves[name].Zone {
				r.moves[name].mayAlsoBeIn(other.Zone)
			}
		}
	}
}

func podNameOf(m quorum.Member) (cache.ObjectName, bool) {
	if m.Pod() == nil {
		return cache.ObjectName{}, false
	}
	return cache.MetaObjectToName(m.Pod()), true
}

// layoutOf returns how many members share a zone, whichever zones they are.
func layoutOf(g quorum.Group) (counts []int) {
	for _, held := range g.ByZone() {
		counts = append(counts, len(held))
	}
	slices.Sort(counts)
	return counts
}

func (r *result) report() *Report {
	report := &Report{
		Pods: []Move{}, LostMajority: inOrder(r.lost), MajorityInOneZone: inOrder(r.concentrated), Upgrade: r.upgraded,
		Blockers: append([]Blocker{}, r.blockers...), Refused: append([]Refusal{}, r.refused...), Assumptions: sets.List(r.assumptions),
	}
	report.DeletedClaims = slices.AppendSeq([]DeletedClaim{}, maps.Values(r.deleted))
	slices.SortFunc(report.DeletedClaims, func(a, b DeletedClaim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, move := range r.moves {
		if r.upgraded != nil && !move.stateful && move.From != "" && move.Outcome == Placed {
			r.upgraded.StatelessPodsMoved++
		} else {
			report.Pods = append(report.Pods, *move)
		}
	}
	slices.SortFunc(report.Pods, func(a, b Move) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return report
}

func inOrder[T Majority | Concentration](byGroup map[members.Ref]T) []T {
	all := []T{}
	for _, ref := range slices.SortedFunc(maps.Keys(byGroup), members.Ref.Compare) {
		all = append(all, byGroup[ref])
	}
	return all
}
