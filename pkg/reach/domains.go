package reach

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// None is the domain of a node that lacks the label, and the position of no node.
const None = -1

// Domains divides nodes into numbered domains, such as zones or racks.
type Domains struct {
	// Key is the label, or the first of the zone labels.
	Key string
	// Names holds each domain's label value.
	Names []string
	// Nodes holds each domain's nodes, in order.
	Nodes [][]int
	// Of holds each node's domain, or None.
	Of []int

	numbers  map[string]int
	labelled int
	divided  []*v1.Node
	valueOf  func(*v1.Node) (string, bool)
}

func newDomains(key string, valueOf func(*v1.Node) (string, bool)) *Domains {
	return &Domains{Key: key, numbers: map[string]int{}, valueOf: valueOf}
}

// with returns the division of other nodes, and leaves this one as it is.
func (d *Domains) with(nodes []*v1.Node) *Domains {
	gone, come := differences(d.divided, nodes)
	if len(gone) > mostPatched {
		return newDomains(d.Key, d.valueOf).with(nodes)
	}
	next := *d
	next.divided = nodes
	if len(nodes) == len(d.divided) && !slices.ContainsFunc(come, func(position int) bool {
		return d.NumberOf(nodes[position]) != d.Of[position] || d.isUnknown(nodes[position])
	}) {
		return &next
	}
	next.Names, next.Nodes, next.Of, next.numbers = slices.Clone(d.Names), slices.Clone(d.Nodes), slices.Clone(d.Of), maps.Clone(d.numbers)
	for _, position := range gone {
		next.remove(position)
	}
	next.Of = slices.Grow(next.Of, max(0, len(nodes)-len(next.Of)))[:len(nodes)]
	copied := sets.New[int]()
	for _, position := range come {
		next.add(position, copied)
	}
	return &next
}

// remove gives the number of a domain that it empties to the last one.
func (d *Domains) remove(position int) {
	number, last := d.Of[position], len(d.Names)-1
	if number == None {
		return
	}
	d.labelled--
	if d.Nodes[number] = slices.DeleteFunc(slices.Clone(d.Nodes[number]), func(other int) bool { return other == position }); len(d.Nodes[number]) > 0 {
		return
	}
	emptied := d.Names[number]
	d.Names[number], d.Nodes[number], d.numbers[d.Names[last]] = d.Names[last], d.Nodes[last], number
	for _, moved := range d.Nodes[number] {
		d.Of[moved] = number
	}
	delete(d.numbers, emptied)
	d.Names, d.Nodes = d.Names[:last], d.Nodes[:last]
}

// add copies a domain's list the first time that it changes it.
func (d *Domains) add(position int, copied sets.Set[int]) {
	value, ok := d.valueOf(d.divided[position])
	if d.Of[position] = None; !ok {
		return
	}
	number, known := d.numbers[value]
	if !known {
		number = len(d.Names)
		d.numbers[value], d.Names, d.Nodes = number, append(d.Names, value), append(d.Nodes, nil)
	} else if !copied.Has(number) {
		copied.Insert(number)
		d.Nodes[number] = slices.Clone(d.Nodes[number])
	}
	place, _ := slices.BinarySearch(d.Nodes[number], position)
	d.Of[position], d.Nodes[number], d.labelled = number, slices.Insert(d.Nodes[number], place, position), d.labelled+1
}

// Shared reports whether some domain has several nodes.
func (d *Domains) Shared() bool { return d.labelled > len(d.Names) }

// NumberOf goes by a node's labels, for a node that may be imagined. It returns None if no real node has the same value.
func (d *Domains) NumberOf(node *v1.Node) int {
	if value, labelled := d.valueOf(node); labelled {
		if number, known := d.numbers[value]; known {
			return number
		}
	}
	return None
}

// Labels reports whether a node has the label.
func (d *Domains) Labels(node *v1.Node) bool {
	_, labelled := d.valueOf(node)
	return labelled
}

func (d *Domains) isUnknown(node *v1.Node) bool { return d.Labels(node) && d.NumberOf(node) == None }

// NameOf returns the name of a node's domain, or "" if it has none.
func (d *Domains) NameOf(position int) string {
	if d.Of[position] == None {
		return ""
	}
	return d.Names[d.Of[position]]
}

// Named returns the nodes of the domain with this name.
func (d *Domains) Named(name string) []int {
	if number, ok := d.numbers[name]; ok {
		return d.Nodes[number]
	}
	return nil
}

// Marks is some of the domains of one division.
type Marks struct {
	domains *Domains
	// Marked is by domain.
	Marked []bool
}

// Mark returns the domains of some nodes.
func (d *Domains) Mark(nodes ...int) Marks { return Marks{d, make([]bool, len(d.Names))}.Add(nodes) }

// Add marks the domains of more nodes, in place.
func (m Marks) Add(nodes []int) Marks {
	for _, position := range nodes {
		if domain := m.domains.Of[position]; domain != None {
			m.Marked[domain] = true
		}
	}
	return m
}

// Covers reports whether a node's domain is marked.
func (m Marks) Covers(position int) bool {
	return m.domains.Of[position] != None && m.Marked[m.domains.Of[position]]
}
