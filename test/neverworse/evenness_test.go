package neverworse

import (
	"cmp"
	"fmt"
	"slices"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func (w *world) siblings(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(w.members), func(other *member) bool { return other == m || other.group != m.group })
}

func (w *world) hasSomethingToSpread(m *member) bool {
	return (m.kind != job || m.labelled) && slices.ContainsFunc(w.siblings(m), func(other *member) bool {
		return other.pod != nil || other.claim != nil || w.wanted(other)
	})
}

// A census bounds the number of a pod's siblings in each zone. The bounds differ where the rules leave the count
// open: for a regional disk whose pod is away, a terminating pod, or a Job's pod in a labelled group.
type census struct {
	least, most map[string]int
	// toCome is the number of wanted siblings that have no zone yet, in a group with a StatefulSet.
	toCome int
}

func (w *world) census(m *member) census {
	c, hasFullSize := census{least: map[string]int{}, most: map[string]int{}}, m.kind.isStatefulSet()
	for _, other := range w.siblings(m) {
		s := w.standing(other)
		sure := (s == present && other.kind != job) || (s == absent && other.fixed(f.Zone))
		mayBeAbsent := s == absent || (s == presumed && other.seen)
		for _, zone := range w.zones {
			if node := w.firstNode(zone); other.occupies(f.Zone, node) || (mayBeAbsent && other.reaches(f.Zone, node)) {
				c.most[zone]++
				if sure {
					c.least[zone]++
				}
			}
		}
		if !sure && other.kind != job && w.wanted(other) {
			c.toCome++
		}
		hasFullSize = hasFullSize || other.kind.isStatefulSet()
	}
	if !hasFullSize {
		c.toCome = 0
	}
	return c
}

func (h *history) firstNode(zone string) string {
	for _, node := range h.nodes {
		if f.ZoneOf(node.Name) == zone {
			return node.Name
		}
	}
	return ""
}

// judgeZone demands a rule for each zone that stock's filters accept and that has fewer of the group.
// It records for the final comparison whatever kept the pod from a zone.
func (j *judge) judgeZone(w *world, m *member, chosen string, stock opinion) error {
	if m.fixed(f.Zone) && !m.reserved() {
		return nil
	}
	c, own := w.census(m), f.ZoneOf(chosen)
	if slices.ContainsFunc(w.siblings(m), func(other *member) bool { return w.standing(other) == dormant }) {
		// Dormant members only break ties, so the ordinals may be out of order once they are back.
		j.narrowed[m.group] = ruleReshaped
	}
	shortfall := 0
	for _, zone := range w.zones {
		if zone == own {
			continue
		}
		behind, reason := c.least[own]-c.most[zone], w.closed(m, zone, chosen, stock)
		switch {
		case reason == "" && behind > 0:
			shortfall += behind
		case reason != "" && behind > 0:
			j.named[reason]++
			j.skewed[m.group] = reason
		case c.most[own] > c.least[zone]:
			j.skewed[m.group] = cmp.Or(reason, ruleOpenCount)
		case reason != "":
			j.narrowed[m.group] = reason
		}
	}
	if shortfall > c.toCome {
		return fmt.Errorf("%w: siblings by zone are at least %v and at most %v, with %d to come", errUnevenZone, c.least, c.most, c.toCome)
	}
	if shortfall > 0 {
		j.named[ruleOrdinals]++
	}
	return nil
}

// closed names a rule that puts every node of a zone behind the chosen one, if there is one.
func (w *world) closed(m *member, zone, chosen string, stock opinion) rule {
	reason := ruleFilters
	if m.pod.Status.NominatedNodeName == chosen {
		return reason
	}
	for _, node := range stock.feasible {
		if f.ZoneOf(node) != zone {
			continue
		}
		if reason = cmp.Or(w.drawback(m, node), when(w.prefers(m, chosen, node), rulePreference)); reason == "" {
			break
		}
	}
	return reason
}

// prefers reports whether the pod states a preference that outranks evenness and favours one node over another.
func (w *world) prefers(m *member, chosen, other string) bool {
	preferred := m.preferred
	if placesVolume := m.class != "" && m.home == nil; placesVolume && preferred.key != f.Zone && preferred.term != beside {
		return false
	}
	switch preferred.term {
	case nodeAffinity:
		value := preferredValue(preferred.key)
		return w.node[chosen].Labels[preferred.key] == value && w.node[other].Labels[preferred.key] != value
	case beside:
		return w.mayOutnumber(m, m.neighbour, chosen, other)
	case antiAffinity, spread:
		return w.mayOutnumber(m, m.group.name, other, chosen)
	}
	return false
}

// mayOutnumber reports whether a group can be counted so that it has more in one node's domain than in another's,
// by the key of the pod's preference.
func (w *world) mayOutnumber(m *member, group, more, fewer string) bool {
	key, away, lead := m.preferred.key, w.away(m), 0
	for _, other := range w.members {
		switch {
		case other.group.name != group:
		case other.occupies(key, more), slices.Contains(away, other) && other.reaches(key, more):
			lead++
		case other.running() && other.occupies(key, fewer):
			lead--
		}
	}
	return lead > 0
}
