package reach

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Set is some of a Topology's nodes: a claim's reach, or a member's home.
// Has may be called from any goroutine.
type Set struct {
	// Nodes holds positions, in order.
	Nodes []int

	topology *Topology
	// tied is false when no volume restricts the set, so that it will hold every future node too.
	tied bool
	// local is true when a volume lives on the set's one node.
	local bool

	// member is by position. Small sets do without it, as there may be one for each node.
	member []bool
	spans  map[*Domains]*Span
	names  sets.Set[string]
}

const searchedSetSize = 64

// Span is how a Set falls into domains.
type Span struct {
	// Nodes holds the set's nodes in each domain that has any, including None.
	Nodes map[int][]int
	// only is the one domain other than None, if there is just one.
	only int
}

// SetOf makes a Set of the given nodes.
func (t *Topology) SetOf(positions []int) *Set {
	positions = slices.Clone(positions)
	slices.Sort(positions)
	s := &Set{topology: t, Nodes: slices.Compact(positions), tied: true}
	if len(s.Nodes) > searchedSetSize {
		s.member = make([]bool, t.Len())
		for _, position := range s.Nodes {
			s.member[position] = true
		}
	}
	return s
}

// Tied reports whether a volume restricts the set.
func (s *Set) Tied() bool { return s.tied }

// Local reports whether the set is the node of a local volume, as opposed to a zone that
// happens to have one node.
func (s *Set) Local() bool { return s.local && len(s.Nodes) == 1 }

// Has reports whether the node is in the set.
func (s *Set) Has(position int) bool {
	if !s.tied {
		return true
	}
	if s.member != nil {
		return s.member[position]
	}
	_, found := slices.BinarySearch(s.Nodes, position)
	return found
}

// Names returns the nodes' names. Callers must not change the result.
func (s *Set) Names() sets.Set[string] {
	if s.names == nil {
		s.names = make(sets.Set[string], len(s.Nodes))
		for _, position := range s.Nodes {
			s.names.Insert(s.topology.nodes[position].Name)
		}
	}
	return s.names
}

// Span divides the set's nodes by domain.
func (s *Set) Span(d *Domains) *Span {
	if span, ok := s.spans[d]; ok {
		return span
	}
	span := &Span{Nodes: map[int][]int{}, only: None}
	labelled := 0
	for _, position := range s.Nodes {
		domain := d.Of[position]
		if domain != None && span.Nodes[domain] == nil {
			span.only = domain
			labelled++
		}
		span.Nodes[domain] = append(span.Nodes[domain], position)
	}
	if labelled != 1 {
		span.only = None
	}
	if s.spans == nil {
		s.spans = map[*Domains]*Span{}
	}
	s.spans[d] = span
	return span
}

// Only returns the one domain to which volumes confine the set at present, or None.
// Nodes that lack the label do not count as a second domain.
func (s *Set) Only(d *Domains) int {
	if !s.tied {
		return None
	}
	// Two nodes settle the common case, a zone's hostnames, without walking the zone.
	if len(s.Nodes) > 1 {
		if a, b := d.Of[s.Nodes[0]], d.Of[s.Nodes[1]]; a != b && a != None && b != None {
			return None
		}
	}
	return s.Span(d).only
}

// HasChoice reports whether a pod with this home could still end up in several domains.
func (s *Set) HasChoice(d *Domains) bool { return s.Only(d) == None }

// Fixes reports whether volumes have settled the domain on a key for good. A zone of one node
// can get a second one, so only a local volume fixes the hostname.
func (s *Set) Fixes(key string) bool {
	return !s.HasChoice(s.topology.Domains(key)) && (key != v1.LabelHostname || s.Local())
}

// Touches reports whether the node shares a domain with any node of the set.
func (s *Set) Touches(d *Domains, position int) bool {
	if d.Of[position] == None {
		return false
	}
	if !s.tied || !d.Shared() {
		return s.Has(position)
	}
	return s.Span(d).Nodes[d.Of[position]] != nil
}

// Overlaps reports whether the sets have a node in common.
func (s *Set) Overlaps(other *Set) bool { return len(s.topology.overlap(s, other).Nodes) > 0 }

// Narrower reports whether a pod with the other home could go wherever this one can, and elsewhere too.
// A zone of one node can get a second one, so a local volume is narrower than that.
func (s *Set) Narrower(other *Set) bool {
	inside := len(s.topology.overlap(s, other).Nodes) == len(s.Nodes)
	return s.tied && inside && (!other.tied || len(s.Nodes) < len(other.Nodes) || (s.Local() && !other.Local()))
}

func (t *Topology) overlap(a, b *Set) *Set {
	switch {
	case !a.tied || a == b:
		return b
	case !b.tied:
		return a
	}
	return t.remember(t.overlaps, [2]*Set{a, b}, func() *Set { return a.intersect(b) })
}

func (s *Set) intersect(other *Set) *Set {
	if len(other.Nodes) < len(s.Nodes) {
		s, other = other, s
	}
	both := s.topology.SetOf(slices.DeleteFunc(slices.Clone(s.Nodes), func(position int) bool { return !other.Has(position) }))
	both.local = s.local || other.local
	return both
}
