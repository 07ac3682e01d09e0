// Package room leaves absent members a way back: it finds the seats whose place a pod would take.
//
// A member whose home has several nodes owns none of them. So we plan a node for every seat, and
// a pod takes a seat's place only if, with the pod on its node, no such plan has room for them all.
package room

import (
	"maps"
	"slices"
	"sync"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Keeper is for one pod and one cycle. It may be called from any goroutine.
type Keeper struct {
	view *podview.View
	// repelling are the rules for seats whose home is in one domain of an anti-affinity's key.
	repelling, attracting seats.Rule

	mu sync.Mutex
	// blocking is planned apart, so that a seat that yields never costs the pod a node.
	blocking, all *planner
	inTheWay      map[*members.Member]seats.Seat
}

// NewKeeper returns nil if no seat can be in the pod's way.
func NewKeeper(view *podview.View) *Keeper {
	if view.Settings.IgnoreAbsent || !view.HasChoiceOfNode() {
		return nil
	}
	related := relatedSeats(view)
	contested, lodgers := contestedSeats(view, related.roaming)
	if len(contested)+lodgers.count+len(related.repelling)+len(related.attracting) == 0 {
		return nil
	}
	k := &Keeper{
		view:       view,
		repelling:  seats.DomainRule("required anti-affinity", related.repelling, func(int) bool { return true }),
		attracting: affinityRule(related.attracting),
		inTheWay:   map[*members.Member]seats.Seat{},
	}
	nodes, blocking := newNodes(view), seats.Blocking(contested)
	if k.blocking = newPlanner(nodes, blocking, lodgers); len(blocking) < len(contested) {
		k.all = newPlanner(nodes, contested, lodgers)
	}
	return k
}

// Repelled reports whether anti-affinity with a seat keeps the pod off the node, whatever else runs there.
func (k *Keeper) Repelled(node fwk.NodeInfo) bool {
	return slices.ContainsFunc(k.repelling.Displaced(k.view.PositionOf(node)), seats.Seat.Blocks)
}

// Crowded reports whether the pod on this node would leave no room for a seat that blocks it.
// The node may be preemption's copy, with fewer pods.
func (k *Keeper) Crowded(node fwk.NodeInfo) bool {
	// The room on its nominated node is what the pod itself has freed.
	if node.Node().Name == k.view.Pod.Status.NominatedNodeName {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	position := k.view.PositionOf(node)
	displaced := k.blocking.displaced(position, node)
	if len(displaced) == 0 {
		return false
	}
	for _, seat := range append(displaced, k.blocking.rivals(position)...) {
		k.inTheWay[seat.Member] = seat
	}
	return true
}

// IsContested reports whether a blocking seat may need room on a node.
func (k *Keeper) IsContested(position int) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.blocking.seatsFor(position), func(seat seats.Seat) bool { return seat.Home.Has(position) })
}

// Rules returns the rules that the Keeper enforces.
func (k *Keeper) Rules() []seats.Rule {
	return []seats.Rule{k.repelling, k.attracting, {Seats: k.seatsInTheWay, Displaced: k.displaced, Yields: k.all != nil}}
}

func (k *Keeper) seatsInTheWay() []seats.Seat {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.inTheWay))
}

func (k *Keeper) displaced(position int) []seats.Seat {
	k.mu.Lock()
	defer k.mu.Unlock()
	node := k.view.Nodes[position]
	if displaced := k.blocking.displaced(position, node); displaced != nil || k.all == nil {
		return displaced
	}
	displaced := k.all.displaced(position, node)
	for i := range displaced {
		// It would have room if a yielding seat lost its own.
		if displaced[i].Blocks() {
			displaced[i].Firmness = seats.Yielding
		}
	}
	return displaced
}
