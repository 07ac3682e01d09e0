package spread

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
)

// blockCount counts one zone's members of a StatefulSet. With Z zones, a block is Z consecutive ordinals.
type blockCount struct {
	// own and dormant are in the pod's block.
	own, dormant int
	// prefix adds the earlier blocks that are complete, so that an uneven past is made up for.
	// A block with a gap is left out: it will be even once its last pod arrives.
	prefix int
	// equal counts the members of other StatefulSets that have the pod's ordinal: follower N copies leader N.
	equal int
	// spares is true if an ordinal of the block that is still to come should avoid the zone. Taking it leaves that one a choice.
	spares bool
}

func (c blockCount) equalOrdinals() int {
	if c.spares {
		return 2*c.equal - 1
	}
	return 2 * c.equal
}

func (r *ranking) countBlocks(size int) map[int]blockCount {
	first := r.Self.Ordinal / size * size
	// inZones is offset by one, for reach.None.
	inZones, placed := make([]blockCount, 1+len(r.zones.Names)), sets.New(r.Self.Ordinal)
	for earlier := r.workload.OrdinalsIn(0, first); len(earlier) > 0; {
		n, filled, end := 0, 0, (earlier[0].Ordinal/size+1)*size
		for ; n < len(earlier) && earlier[n].Ordinal < end; n++ {
			filled += int(earlier[n].Members + earlier[n].Presumed + earlier[n].Dormant)
		}
		for i := 0; filled == size && i < n; i++ {
			inZones[1+earlier[i].Zone].prefix += int(earlier[i].Members + earlier[i].Presumed)
		}
		earlier = earlier[n:]
	}
	for _, replica := range r.workload.OrdinalsIn(first, first+size) {
		c, active := &inZones[1+replica.Zone], int(replica.Members+replica.Presumed)
		c.dormant, c.own, c.prefix = c.dormant+int(replica.Dormant), c.own+active, c.prefix+active
		placed.Insert(replica.Ordinal)
	}
	for at, peers := range r.peers(first, first+size) {
		c := &inZones[1+at.zone]
		if at.ordinal == r.Self.Ordinal {
			c.equal += peers
		}
		c.spares = c.spares || (peers > 0 && at.ordinal < r.Replicas && !placed.Has(at.ordinal))
	}
	counts := make(map[int]blockCount, len(r.candidates))
	for zone := range r.candidates {
		counts[zone] = inZones[1+zone]
	}
	return counts
}

type ordinalInZone struct{ ordinal, zone int }

// peers counts the members of the group's and the family's other workloads that have some ordinals.
func (r *ranking) peers(from, to int) map[ordinalInZone]int {
	counts := map[ordinalInZone]int{}
	add := func(of *roster.Roster, sign int) {
		for _, o := range of.OrdinalsIn(from, to) {
			counts[ordinalInZone{o.Ordinal, o.Zone}] += sign * int(o.Members)
		}
	}
	add(r.group, 1)
	add(r.workload, -1)
	add(r.family, 1)
	add(r.familyInGroup, -1)
	return counts
}
