package neverworse

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const (
	// timeout is both seatTimeout and dormantAfter.
	timeout     = 5 * time.Minute
	pastTimeout = timeout + time.Minute
)

type standing string

const (
	homeless standing = "homeless"
	present  standing = "present"
	absent   standing = "absent"
	presumed standing = "presumed"
	dormant  standing = "dormant"
)

func (w *world) recent(moment time.Time) bool { return w.now().Sub(moment) < timeout }

func (w *world) standing(m *member) standing {
	switch {
	case m.running():
		return present
	case m.home == nil:
		return homeless
	case m.kind != operator && w.wanted(m):
		return absent
	case m.kind != operator:
		return dormant
	case m.pod != nil, m.seen && !m.restored && w.recent(m.leftAt):
		return absent
	case m.restored, w.recent(m.doubtedAt):
		// The scheduler may or may not connect the claim with a pod that it saw.
		return presumed
	}
	return dormant
}

// away returns the other members that may have a seat.
func (w *world) away(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(w.members), func(other *member) bool {
		s := w.standing(other)
		return other == m || (s != absent && s != presumed)
	})
}

// mayBlock reports whether a seat is still firm against a pod.
func (w *world) mayBlock(seat, m *member) bool {
	switch {
	case m.priority > seat.priority, m.fixed(f.Host):
		return false
	case w.recent(seat.since):
		return true
	case seat.group != m.group:
		return false
	}
	heldDown := seat.kind == orderedSet && seat.pod == nil && seat.ordinal > 0 && (seat.workload != m.workload || seat.ordinal > m.ordinal)
	return m.refused.IsZero() || w.recent(m.refused) || (seat.kind.isStatefulSet() && !heldDown)
}

// obstacle names the rule by which a node may be refused to a pod once the victims have gone, if there is one.
func (w *world) obstacle(m *member, node string, victims ...*member) rule {
	switch {
	case m.reserved():
		return ruleReservation
	case w.atLimit(m, node, nil):
		return ruleLimit
	}
	seats := slices.DeleteFunc(w.away(m), func(seat *member) bool { return !w.mayBlock(seat, m) })
	return cmp.Or(when(w.harms(m, node, seats, victims), ruleSeat), when(w.mayWithhold(m, node), rulePatience))
}

// mayWithhold reports whether a pod that has just been refused for a zone's sake has a zone with fewer of its group to wait for.
// Meanwhile it is also kept from nodes on which it would cost an absent member its way back.
func (w *world) mayWithhold(m *member, node string) bool {
	if !m.waitsAt.Equal(w.now()) || m.class == "" || m.home != nil {
		return false
	}
	c := w.census(m)
	behind := func(than string) bool {
		return slices.ContainsFunc(w.zones, func(zone string) bool { return c.least[zone] < c.most[than] })
	}
	return behind(f.ZoneOf(node)) || (slices.ContainsFunc(w.zones, behind) && w.harms(m, node, w.away(m), nil))
}

// goesOnWaiting records a refusal for a zone's sake. Between one and the next, a minute ends a zone's wait.
func (w *world) goesOnWaiting(m *member) bool {
	if m.refused.IsZero() {
		m.waitsEnded = 0
	} else if !m.waitsAt.IsZero() && w.now().Sub(m.waitsAt) >= time.Minute {
		m.waitsEnded++
	}
	m.waitsAt = w.now()
	return m.waitsEnded < len(w.zones)
}

// drawback names the rule by which a node may be refused, or ranked last.
func (w *world) drawback(m *member, node string, victims ...*member) rule {
	return cmp.Or(w.obstacle(m, node, victims...), when(w.harms(m, node, w.away(m), victims), ruleWayBack))
}

// harms reports whether the pod, on the node, could cost one of the seats its place.
func (w *world) harms(m *member, node string, seats, victims []*member) bool {
	return w.atLimit(m, node, seats) || slices.ContainsFunc(seats, func(seat *member) bool {
		return w.repels(seat, m, node) || w.crowds(seat, m, node, victims)
	})
}

// atLimit counts a seat in every domain that its home reaches.
func (w *world) atLimit(m *member, node string, seats []*member) bool {
	full := func(limit int, key string, counts func(*member) bool) bool {
		taken := 0
		for _, other := range w.members {
			if counts(other) && (other.occupies(key, node) || (slices.Contains(seats, other) && other.reaches(key, node))) {
				taken++
			}
		}
		return limit > 0 && taken >= limit && !m.fixed(key)
	}
	sibling := func(other *member) bool { return other.group == m.group }
	return full(m.maxPerNode, f.Host, sibling) || full(m.maxPerZone, f.Zone, sibling) ||
		full(w.podCapacity(f.ZoneOf(node)), f.Zone, func(*member) bool { return true })
}

func (m *member) occupies(key, node string) bool {
	return m.on() != "" && domain(key, m.on()) == domain(key, node)
}

// podCapacity returns zero for a zone without one. A history labels one node at most.
func (w *world) podCapacity(zone string) int {
	for _, node := range w.nodes {
		if capacity, err := strconv.Atoi(node.Labels[names.ZonePodCapacityLabel]); err == nil && f.ZoneOf(node.Name) == zone {
			return capacity
		}
	}
	return 0
}

// repels reports whether a required term, with the seat at home, could keep the pod off the node.
func (w *world) repels(seat, m *member, node string) bool {
	meets := func(key string) bool { return !m.fixed(key) && seat.reaches(key, node) }
	if seat.group != m.group {
		return (m.avoids(seat.group) && meets(m.required.key)) || (seat.avoids(m.group) && meets(seat.required.key))
	}
	counted := w.standing(seat) == absent || seat.seen
	return (m.required.term == antiAffinity || (m.required.term == spread && counted)) && meets(m.required.key)
}

// crowds reports whether the pod takes room that the seat could use, and may need.
func (w *world) crowds(seat, m *member, node string, victims []*member) bool {
	freed := 0
	for _, victim := range victims {
		freed += victim.cpus
	}
	usable := w.room(node, func(other *member) bool { return other.running() && other.priority >= seat.priority })
	return seat.reaches(f.Host, node) && usable >= seat.cpus && w.spareRoom(m, node)+freed < m.cpus && !w.hasSpareNode(seat, m, node)
}

// hasSpareNode errs towards no: it is true only where nothing but room could keep the seat off another node.
func (w *world) hasSpareNode(seat, m *member, besides string) bool {
	avoided := slices.ContainsFunc(w.workloads, func(other *workload) bool { return other.avoids(seat.group) })
	if avoided || seat.required.term != "" || seat.maxPerNode > 0 || seat.maxPerZone > 0 {
		return false
	}
	return slices.ContainsFunc(seat.home, func(node string) bool {
		return node != besides && !w.node[node].Spec.Unschedulable && w.spareRoom(m, node) >= 0 &&
			(seat.fixed(f.Zone) || w.podCapacity(f.ZoneOf(node)) == 0)
	})
}

// spareRoom returns the CPUs that would be left on a node if every other member that could return there did.
func (w *world) spareRoom(m *member, node string) int {
	spare := w.room(node, func(*member) bool { return true })
	for _, seat := range w.away(m) {
		if seat.reaches(f.Host, node) {
			spare -= seat.cpus
		}
	}
	return spare
}

// room returns the node's CPUs, less those of the pods on it that count.
func (w *world) room(node string, counts func(*member) bool) int {
	room := int(w.node[node].Status.Allocatable.Cpu().Value())
	for _, m := range w.members {
		if m.on() == node && counts(m) {
			room -= m.cpus
		}
	}
	return room
}
