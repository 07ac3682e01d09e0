package placeholders

import (
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// What must be left in a home, once all absent members are back, for one of them to need no hold.
const (
	// spareCopies counts more pods like the member.
	spareCopies = 2
	// usualSlack is a part of a node.
	usualSlack = 1.0 / 3
	// drainSlack is more because the other pods of the member's node are looking for room too.
	drainSlack = 1.0
)

// inRoomyHomes returns a node for each absent member whose room no likely newcomer could take. It uses up the pass.
func (p *pass) inRoomyHomes(claimants []*claimant) map[*claimant]int {
	defer recovery.Log(p.ctx)
	likely := map[*claimant]int{}
	for _, c := range claimants {
		if _, placed := p.destination(c); placed || !c.seated() {
			continue
		}
		if position := p.likelyNode(c); position != reach.None {
			if p.seat(c, position); c.held == nil {
				likely[c] = position
			}
		}
	}
	clear(p.withRoom)
	roomy := map[*claimant]int{}
	for c, position := range likely {
		// A waiting pod would be bound there just as the member is.
		if last := p.LastNodeOf(c.Member); !p.contested(c.demand, position) && (last == reach.None || !p.contested(c.demand, last)) && p.homeHasSlack(c, position) {
			roomy[c] = position
		}
	}
	return roomy
}

// likelyNode asks no filter, so that a roomy cluster costs little.
func (p *pass) likelyNode(c *claimant) int {
	if c.held != nil {
		if position, ok := p.Topology.Position(c.held.node); ok {
			return position
		}
	}
	if last := p.LastNodeOf(c.Member); last != reach.None && p.fits(c.demand, last) {
		return last
	}
	for _, position := range p.nodesWithRoom(c) {
		if p.fits(c.demand, position) && p.seemsUsable(c, position) {
			return position
		}
	}
	return reach.None
}

func (p *pass) seemsUsable(c *claimant, position int) bool {
	return len(c.demand.Info.GetRequiredAffinityTerms()) == 0 && p.Topology.Home(c.Claims...).Has(position) &&
		c.demand.Readiness(position) == snapshot.Open && (!room.KeepsToItself(c.demand.Info) || p.siblingsOf(c)[position] == 0)
}

func (p *pass) homeHasSlack(c *claimant, own int) bool {
	slack := slack{share: usualSlack, copies: spareCopies}
	if c.Departure.Node != "" && p.LastNodeOf(c.Member) == reach.None {
		slack.share = drainSlack
	}
	return slack.foundOn(p.outlook, c.demand, own) || slices.ContainsFunc(p.nodesWithRoom(c), func(position int) bool {
		return position != own && p.seemsUsable(c, position) && !p.contested(c.demand, position) && slack.foundOn(p.outlook, c.demand, position)
	})
}

// slack is the room that has yet to be found.
type slack struct {
	share  float64
	copies int
}

// foundOn counts a node's room, and reports whether that makes it enough.
func (s *slack) foundOn(o *outlook, d room.Demand, position int) bool {
	node, ahead := o.node(position), o.ahead(d, position)
	if copies := d.Copies(node, ahead...); copies > 0 {
		s.copies, s.share = s.copies-copies, s.share-d.FreeShare(node, ahead...)
	}
	return s.copies <= 0 && s.share <= 0
}
