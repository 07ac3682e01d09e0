package room

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// planner makes plans when they are first needed. If every seat has one node, as on local disks,
// each node has a plan of its own, and most are never made.
type planner struct {
	nodes  *nodes
	seats  map[int][]seats.Seat
	plans  map[int]*plan
	byNode bool
	// lodgers has more seats, and only if byNode is true.
	lodgers lodgers
}

func newPlanner(n *nodes, all []seats.Seat, more lodgers) *planner {
	p := &planner{nodes: n, lodgers: more, seats: map[int][]seats.Seat{}, plans: map[int]*plan{}}
	p.byNode = !slices.ContainsFunc(all, func(seat seats.Seat) bool { return len(seat.Home.Nodes) > 1 })
	for _, seat := range all {
		part := p.partOf(seat.Home.Nodes[0])
		p.seats[part] = append(p.seats[part], seat)
	}
	return p
}

func (p *planner) partOf(position int) int {
	if p.byNode {
		return position
	}
	return 0
}

// seatsFor returns those that are planned together with a node's.
func (p *planner) seatsFor(position int) []seats.Seat {
	return p.lodgers.blockingOn(p.nodes.view, position, p.seats[p.partOf(position)])
}

// displaced returns the seats that have room now, and would have none with the pod on the node.
func (p *planner) displaced(position int, node fwk.NodeInfo) []seats.Seat {
	part := p.partOf(position)
	// A pod takes no room where it does not fit.
	if (p.seats[part] == nil && p.lodgers.count == 0) || !p.nodes.ownKind().fitsOn(node, nil) {
		return nil
	}
	if p.plans[part] == nil {
		p.plans[part] = newPlan(p.nodes, p.seatsFor(position))
	}
	return p.plans[part].displaced(position, node)
}

// rivals is for a node on which the pod has displaced a seat.
func (p *planner) rivals(position int) []seats.Seat {
	return p.plans[p.partOf(position)].rivals(position)
}
