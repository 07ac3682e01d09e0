package spread

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// unevenness returns a function that is zero for the counts of the zones that can take a member, if the
// members still to be placed are to leave the zones as even as they can be. It grows with the count above that.
func unevenness(counts []int, toPlace int) func(count int) int {
	// Fill the zones from the bottom: all reach level, and toPlace of them get one more.
	level, top := slices.Min(counts), slices.Max(counts)
	for ; level < top; level++ {
		atLevel := 0
		for _, count := range counts {
			if count <= level {
				atLevel++
			}
		}
		if atLevel > toPlace {
			break
		}
		toPlace -= atLevel
	}
	if level == top {
		level, toPlace = level+toPlace/len(counts), toPlace%len(counts)
	}
	if toPlace > 0 {
		level++
	}
	return func(count int) int { return max(0, count+1-level) }
}

// unevennessAmong judges one of the zones' counts, at the StatefulSet's full size.
func (r *ranking) unevennessAmong(zones sets.Set[int], of func(count) int) func(zone int) int {
	counts := make([]int, 0, len(zones))
	for zone := range zones {
		counts = append(counts, of(r.inZone[zone]))
	}
	judge := unevenness(counts, r.toPlace())
	return func(zone int) int { return judge(of(r.inZone[zone])) }
}

// toPlace counts the pod and the members of its StatefulSet that have no place yet. Without ordinals
// there is nothing to gain from looking ahead, and a regional volume does not have their choice.
func (r *ranking) toPlace() int {
	if r.Self.Set == nil || r.OwnHome.Tied() {
		return 1
	}
	return max(1, r.Replicas-r.workload.Wanted)
}

// zonesInUse returns the zones that hold a member, and the pod's other zones that pass a test.
func (r *ranking) zonesInUse(usable func(nodes []int) bool) sets.Set[int] {
	zones := sets.New[int]()
	for zone, c := range r.inZone {
		if c.members > 0 {
			zones.Insert(zone)
		}
	}
	for zone, nodes := range r.candidates {
		if !zones.Has(zone) && usable(nodes) {
			zones.Insert(zone)
		}
	}
	return zones
}

func inGroup(c count) int { return c.members }

func inWorkload(c count) int { return c.own }
