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
}

func newPlanner(n *nodes, all []seats.Seat) *planner {
	p := &planner{nodes: n, seats: map[int][]seats.Seat{}, plans: map[int]*plan{}}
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

// displaced returns the seats that have room now, and would have none with the pod on the node.
func (p *planner) displaced(position int, node fwk.NodeInfo) []seats.Seat {
	part := p.partOf(position)
	// A pod takes no room where it does not fit.
	if p.seats[part] == nil || !p.nodes.ownKind().fitsOn(node, nil) {
		return nil
	}
	if p.plans[part] == nil {
		p.plans[part] = newPlan(p.nodes, p.seats[part])
	}
	return p.plans[part].displaced(position, node)
}

// rivals is for a node on which the pod has displaced a seat.
func (p *planner) rivals(position int) []seats.Seat {
	return p.plans[p.partOf(position)].rivals(position)
}
