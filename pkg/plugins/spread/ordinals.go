package spread

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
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
	var replicas, peers []spot
	filled, placed := map[int]int{}, sets.New(r.Self.Ordinal)
	for _, other := range slices.Concat(r.Siblings(), r.Relatives()) {
		switch s := spotOf(r.View, other); {
		case !s.inAZone || s.Ordinal < 0:
		case s.Workload == r.Self.Workload:
			replicas = append(replicas, s)
			filled[s.Ordinal/size]++
			placed.Insert(s.Ordinal)
		case s.State.Counts():
			peers = append(peers, s)
		}
	}

	counts, own := map[int]blockCount{}, r.Self.Ordinal/size
	for _, replica := range replicas {
		c, block := counts[replica.Zone], replica.Ordinal/size
		switch {
		case replica.State == seats.Dormant:
			if block == own {
				c.dormant++
			}
		case block == own:
			c.own++
			c.prefix++
		case block < own && filled[block] == size:
			c.prefix++
		}
		counts[replica.Zone] = c
	}
	for _, peer := range peers {
		c := counts[peer.Zone]
		if peer.Ordinal == r.Self.Ordinal {
			c.equal++
		}
		c.spares = c.spares || (peer.Ordinal/size == own && peer.Ordinal < r.Replicas && !placed.Has(peer.Ordinal))
		counts[peer.Zone] = c
	}
	return counts
}
