// Package patience keeps a passing shortage from deciding a new volume's zone, which is for good.
// While a zone with fewer of the group's members may yet take the pod, the fuller zones are withheld from it.
package patience

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/whatif"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// zonesWanted is how many zones an autoscaler is asked to open in all: with three, one can fail and leave a majority.
const zonesWanted = 3

// mostFallbacks is enough to tell that a pod has room to spare.
const mostFallbacks = 16

// Wait is one cycle's restriction.
type Wait struct {
	*whatif.Filters
	backlog *backlog.Backlog
	// recalledEnd is zero except in a copy of a cluster, which cannot know when a wait began.
	recalledEnd time.Time
	// members counts the group's by zone, for the zones of the pod's home.
	members map[int]int
	// awaited are the zones with the fewest members, of those that are worth waiting for.
	awaited []*zone
	// below are all that have fewer members than some other, and most is the number that the fullest has.
	below []*zone
	most  int
	// OtherZones is set if backlog.OtherZone is awaited.
	OtherZones backlog.OtherZones
}

// Restrict withholds nodes from the cycle, and returns nil if the pod need not wait for any zone.
func Restrict(f *whatif.Filters, b *backlog.Backlog) *Wait {
	if !f.MayWait() {
		return nil
	}
	w := &Wait{Filters: f, backlog: b, recalledEnd: b.RecalledEnd(f.Self.Group), members: f.Ranking.MembersByZone()}
	if len(w.members) == 0 {
		return nil
	}
	w.most = slices.Max(slices.Collect(maps.Values(w.members)))
	w.below = w.zonesBelow()
	for _, z := range w.below {
		if len(w.awaited) > 0 && z.members > w.awaited[0].members {
			break
		}
		if z.recall(); !z.over() && (slices.ContainsFunc(z.nodes, f.OnceEmptied) || z.canBeBought()) {
			w.awaited = append(w.awaited, z)
		} else if z.name == backlog.OtherZone {
			f.GotNoOtherZone = true
		}
	}
	if len(w.awaited) == 0 {
		return nil
	}
	w.withhold()
	// A provisioner's refusal comes after a cycle that found a node.
	if f.Refusals != nil {
		w.Start()
	}
	return w
}

// zonesBelow returns the zones that have fewer members than some other, those with the fewest first.
func (w *Wait) zonesBelow() (below []*zone) {
	if w.most == 0 {
		return nil
	}
	zones := w.Topology.Zones()
	nodes := w.Home.Span(zones).Nodes
	preferred, anyWillDo := w.preferredZones(nodes)
	for _, number := range preferred {
		if w.members[number] < w.most && w.Ranking.ChoosesZone() {
			below = append(below, w.newZone(zones.Names[number], number, nodes[number], w.members[number]))
		}
	}
	if w.backlog.HasAutoscaler() && anyWillDo {
		known := slices.DeleteFunc(w.KnownZones().UnsortedList(), func(name string) bool { return !w.SelectsZone(name) })
		if other, ok := w.Filters.OtherZones(); ok && len(known) < zonesWanted {
			z := w.newZone(backlog.OtherZone, reach.None, nil, 0)
			w.OtherZones, z.progress, below = other, len(known), append(below, z)
		}
	}
	slices.SortFunc(below, func(a, b *zone) int { return cmp.Or(a.members-b.members, cmp.Compare(a.name, b.name)) })
	return below
}

// preferredZones returns the zones that the pod likes best. What it says about zones outranks evenness, so it waits for no other.
func (w *Wait) preferredZones(nodes map[int][]int) (best []int, anyWillDo bool) {
	stated := w.NodeTerms()[cycle.AboveEvenness]
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(stated)
	if err != nil {
		return nil, false // scoring reports it
	}
	var top int64
	for number, positions := range nodes {
		if number == reach.None {
			continue
		}
		var score int64
		for i := 0; len(stated) > 0 && i < len(positions); i++ {
			score = max(score, terms.Score(w.Topology.Node(positions[i])))
		}
		if score > top {
			top, best = score, nil
		}
		if score == top {
			best = append(best, number)
		}
	}
	return best, len(stated) == 0
}

func (w *Wait) withhold() {
	zones, fewest := w.Topology.Zones(), w.awaited[0].members
	offered := sets.New[int]()
	for number, members := range w.members {
		if members <= fewest {
			offered.Insert(number)
		}
	}
	// Pods that arrive out of order may run ahead for their ordinal's sake, where the full StatefulSet still ends even.
	if w.awaited[0].name != backlog.OtherZone {
		usable := func(number int) bool {
			return w.members[number] > fewest || slices.ContainsFunc(w.awaited, func(z *zone) bool { return z.number == number })
		}
		if best := w.Ranking.BestZone(usable); w.members[best] == fewest+1 {
			offered.Insert(best)
		}
	}
	// Leaving an absent member a way back outranks evenness. Harm cannot be asked from the filters' goroutines.
	harmful := sets.New[int]()
	for number, positions := range w.Home.Span(zones).Nodes {
		for i := 0; w.MayHarm() && offered.Has(number) && i < len(positions); i++ {
			if w.Harm(positions[i]) > 0 {
				harmful.Insert(positions[i])
			}
		}
	}
	nominated, isNominated := w.Topology.Position(w.Pod.Status.NominatedNodeName)
	w.Withheld = func(position int) bool {
		return (!offered.Has(zones.Of[position]) || harmful.Has(position)) && (!isNominated || position != nominated)
	}
}

// Costs reports whether a pod that found no node may have had one without the wait. Only then does the wait begin:
// otherwise it would be over by the time that a full cluster gets its first new node.
func (w *Wait) Costs(statuses fwk.NodeToStatusReader) bool {
	// If a seat is in the way, a node could be asked for in any zone.
	seatRefuses := func(position int) bool {
		reasons := statuses.Get(w.Topology.Node(position).Name).Reasons()
		return slices.Contains(reasons, names.ReasonSeatKept) || slices.Contains(reasons, names.ReasonRoomKept)
	}
	return w.Forgoes(statuses, names.ReasonWaiting, w.Withheld) || (w.backlog.HasAutoscaler() && slices.ContainsFunc(w.Home.Nodes, seatRefuses))
}

// Fallbacks returns some nodes that only the wait keeps from the pod, those of the emptiest zones first.
func (w *Wait) Fallbacks(statuses fwk.NodeToStatusReader) (nodes []string) {
	byZone := w.Home.Span(w.Topology.Zones()).Nodes
	for _, zone := range slices.SortedFunc(maps.Keys(byZone), func(a, b int) int { return cmp.Or(w.members[a]-w.members[b], a-b) }) {
		for _, position := range byZone[zone] {
			if len(nodes) == mostFallbacks {
				return nodes
			}
			if name := w.Topology.Node(position).Name; slices.Contains(statuses.Get(name).Reasons(), names.ReasonWaiting) {
				nodes = append(nodes, name)
			}
		}
	}
	return nodes
}

// Start begins the waits that have not begun. Those for the next best zones run meanwhile, so that they do not add up.
func (w *Wait) Start() {
	for _, z := range w.below {
		if z.recall(); z.Since.IsZero() {
			z.Since = w.Now
			z.remember()
		}
	}
}

// Next returns when the first of the waits ends, once they have started.
func (w *Wait) Next() time.Time {
	return slices.MinFunc(w.awaited, func(a, b *zone) int { return a.end().Compare(b.end()) }).end()
}

// ToBuy returns the awaited zones for which an autoscaler should be asked, sorted, and how many zones the group spreads over.
func (w *Wait) ToBuy() (zones []string, inAll int) {
	for _, z := range w.awaited {
		if z.canBeBought() {
			zones = append(zones, z.name)
		}
	}
	return zones, len(w.members)
}

// Describe is for a wait that has started.
func (w *Wait) Describe() *diagnosis.ZoneWait {
	described := &diagnosis.ZoneWait{}
	for _, z := range w.awaited {
		if z.name == backlog.OtherZone {
			described.OtherZone, described.OtherZoneNames = true, w.OtherZones.In
		} else {
			described.Zones = append(described.Zones, z.number)
		}
		if z.end().After(described.Until) {
			described.Until = z.end()
		}
		described.Declined = described.Declined || z.Declined
	}
	return described
}
