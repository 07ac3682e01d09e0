package room

import (
	"iter"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// fits reports whether a tenant could run on a node, beside the placed pods and the rest of the plan.
func (p *plan) fits(t *tenant, position int) bool {
	return p.hasRoom(t, position) && p.allows(t, position)
}

// hasRoom judges requests, the pod count and host ports.
func (p *plan) hasRoom(t *tenant, position int) bool {
	p.planned = p.planned[:0]
	for _, other := range p.on[position] {
		if other != t && other.priority >= t.options.staysFrom {
			p.planned = append(p.planned, other.needs)
		}
	}
	if position == p.pod.node {
		return t.fitsOn(settle(p.podNode, t.options.staysFrom), p.planned)
	}
	return t.fitsOn(p.at(position, t.options.staysFrom), p.planned)
}

// allows judges affinity, anti-affinity and caps.
func (p *plan) allows(t *tenant, position int) bool {
	if !t.suitsPlacedPods(position, t.options.staysFrom) || p.nominatedRepels(t.kind, position) {
		return false
	}
	zones := p.view.Topology.Zones()
	onNode, inZone := t.onNode[position], t.inZone[zones.Of[position]]
	for other := range p.neighbours(t, position) {
		for _, domains := range t.conflictsWith(p.view, other.kind) {
			if domains.Of[position] != reach.None && domains.Of[position] == domains.Of[other.node] {
				return false
			}
		}
		if other.group == t.group && zones.Of[other.node] == zones.Of[position] {
			if inZone++; other.node == position {
				onNode++
			}
		}
	}
	// No cap keeps down a member whose volume has fixed its node or zone.
	overNodeCap := t.caps.PerNode > 0 && onNode >= t.caps.PerNode && !t.seat.Home.Local()
	overZoneCap := t.caps.PerZone > 0 && inZone >= t.caps.PerZone && zones.Of[position] != reach.None && t.seat.Home.HasChoice(zones)
	return !overNodeCap && !overZoneCap
}

// neighbours yields the other tenants, and the pod, that could be in a tenant's way on a node.
func (p *plan) neighbours(t *tenant, position int) iter.Seq[*tenant] {
	return func(yield func(*tenant) bool) {
		elsewhere := p.roaming
		if t.roams {
			elsewhere = p.tenants
		}
		for _, other := range p.on[position] {
			if other != t && !yield(other) {
				return
			}
		}
		for _, other := range elsewhere {
			if other != t && other.node != reach.None && other.node != position && !yield(other) {
				return
			}
		}
		if t.roams && p.pod.node != reach.None && p.pod.node != position {
			yield(p.pod)
		}
	}
}
