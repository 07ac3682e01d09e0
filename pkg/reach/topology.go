// Package reach works out which nodes and zones a volume can be used from.
package reach

import (
	"maps"
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Topology is a fixed list of nodes, divided by their labels. A node is known by its position
// in the list. Answers are remembered, so call With when a node or a label changes, and use it from one goroutine.
type Topology struct {
	nodes     []*v1.Node
	names     []string
	positions map[string]int
	zones     *Domains
	domains   map[string]*Domains
	reaches   map[place]*Set
	expected  map[place]*Set
	eventual  map[place]*Set
	homes     map[HomeKey]*Set
	overlaps  map[[2]*Set]*Set
	keys      map[string][]string
	anywhere  *Set
	earlier   *answers
}

// NewTopology takes a node's zone from the first of zoneKeys that it has.
func NewTopology(nodes []*v1.Node, zoneKeys []string) *Topology {
	zones := newDomains(zoneKeys[0], func(node *v1.Node) (string, bool) {
		for _, key := range zoneKeys {
			if zone := node.Labels[key]; zone != "" {
				return zone, true
			}
		}
		return "", false
	})
	empty := &Topology{positions: map[string]int{}, zones: zones, earlier: &answers{map[string]*Domains{}, map[place]earlierReach{}}}
	return empty.With(nodes)
}

// With returns the Topology of other nodes, and leaves this one as it is.
// Only the positions that hold another object than before are looked at again.
func (t *Topology) With(nodes []*v1.Node) *Topology {
	next := &Topology{
		nodes:     nodes,
		positions: maps.Clone(t.positions),
		zones:     t.zones.with(nodes),
		domains:   map[string]*Domains{},
		reaches:   map[place]*Set{},
		expected:  map[place]*Set{},
		eventual:  map[place]*Set{},
		homes:     map[HomeKey]*Set{},
		overlaps:  map[[2]*Set]*Set{},
		keys:      map[string][]string{},
		earlier:   t.earlier,
	}
	gone, come := differences(t.nodes, nodes)
	for _, position := range gone {
		delete(next.positions, t.nodes[position].Name)
	}
	for _, position := range come {
		next.positions[nodes[position].Name] = position
	}
	next.anywhere = &Set{topology: next, Nodes: make([]int, len(nodes))}
	for position := range nodes {
		next.anywhere.Nodes[position] = position
	}
	return next
}

// Len is the number of nodes.
func (t *Topology) Len() int { return len(t.nodes) }

// Node returns the node at a position. Only its name and labels are sure to be current.
func (t *Topology) Node(position int) *v1.Node { return t.nodes[position] }

// Names holds the nodes' names by position. Callers must not change it.
func (t *Topology) Names() []string {
	for position := len(t.names); position < len(t.nodes); position++ {
		t.names = append(slices.Grow(t.names, len(t.nodes)-position), t.nodes[position].Name)
	}
	return t.names
}

// Position finds a node by name.
func (t *Topology) Position(name string) (int, bool) {
	position, ok := t.positions[name]
	return position, ok
}

// Holds reports whether this very object is at the position.
func (t *Topology) Holds(position int, node *v1.Node) bool {
	return position < len(t.nodes) && t.nodes[position] == node
}

// Zones divides the nodes by zone.
func (t *Topology) Zones() *Domains { return t.zones }

// Domains divides the nodes by their value for a label.
func (t *Topology) Domains(key string) *Domains {
	d, ok := t.domains[key]
	if !ok {
		if d = t.earlier.domains[key]; d == nil {
			d = newDomains(key, func(node *v1.Node) (string, bool) {
				value, ok := node.Labels[key]
				return value, ok
			})
		}
		d = d.with(t.nodes)
		t.domains[key] = d
		keep(t.earlier.domains, key, d)
	}
	return d
}

// NamesNodes reports whether a label's values are the names of single nodes. Storage drivers have keys of their own for that.
func (t *Topology) NamesNodes(key string) bool {
	d := t.Domains(key)
	if key == v1.LabelHostname || d.Shared() {
		return key == v1.LabelHostname
	}
	if len(d.Names) > 0 {
		if node := t.nodes[d.Nodes[0][0]]; d.Names[0] == node.Name || d.Names[0] == node.Labels[v1.LabelHostname] {
			return true
		}
	}
	return nodeKeyPattern.MatchString(key)
}

var nodeKeyPattern = regexp.MustCompile(`(?i)(^|[/.])(node|host)[-_]?(name|id)?$`)

// KeysWithValue returns the keys under which some node has a label value, sorted.
func (t *Topology) KeysWithValue(value string) []string {
	keys, ok := t.keys[value]
	if !ok {
		found := sets.New[string]()
		for _, node := range t.nodes {
			for key, other := range node.Labels {
				if other == value {
					found.Insert(key)
				}
			}
		}
		keys = sets.List(found)
		t.keys[value] = keys
	}
	return keys
}
