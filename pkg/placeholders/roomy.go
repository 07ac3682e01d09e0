package placeholders

import (
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// How much of a node must be free in a home, once the member is back, for it to need no hold.
const (
	usualSlack = 1.0 / 3
	// drainSlack is more because the other pods of the member's node are looking for room too.
	drainSlack = 1.0
	// roomyCopies is how many times over the member must fit as well.
	roomyCopies = 3
)

// settleInRoomyHome gives the member room without a hold if no likely newcomer could take all that it has.
func (p *pass) settleInRoomyHome(c *claimant, d room.Demand) bool {
	slack, last := usualSlack, p.LastNodeOf(c.Member)
	if last == reach.None && c.Departure.Node != "" {
		slack = drainSlack
	}
	// The member would go back there just as the waiting pod is bound.
	if last != reach.None && p.contested(d, last) {
		return false
	}
	nodes := p.nodesWithRoom(c, d)
	if len(d.Info.GetRequiredAffinityTerms()) > 0 {
		// Only its last node is known to satisfy those.
		if nodes = nil; last != reach.None {
			nodes = []int{last}
		}
	}
	home, siblings, apart := p.Topology.Home(c.Claims...), p.siblingsOf(c), room.KeepsToItself(d.Info)
	tally := slackTally{want: slack}
	for _, position := range nodes {
		if home.Has(position) && d.Readiness(position) == snapshot.Open && (!apart || siblings[position] == 0) && !p.contested(d, position) && tally.add(p.outlook, d, position) {
			p.seat(c, d, position)
			return true
		}
	}
	return false
}

// slackTally adds up the room that nodes have for a pod.
type slackTally struct {
	want, share float64
	copies      int
}

// add reports whether the nodes so far are enough, with the pod on this one.
func (t *slackTally) add(o *outlook, d room.Demand, position int) bool {
	node, ahead := o.node(position), o.ahead(d, position)
	copies := d.Copies(node, ahead...)
	if copies == 0 {
		return false
	}
	t.copies += copies
	enough := t.copies >= roomyCopies && t.share+d.FreeShare(node, append(ahead, d)...) >= t.want
	t.share += d.FreeShare(node, ahead...)
	return enough
}
