// Package reach works out which nodes and zones a volume can be used from.
package reach

import (
	"regexp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Topology is a fixed list of nodes, divided by their labels. A node is known by its position
// in the list. Answers are remembered, so make a new Topology when a node or a label changes,
// and use it from one goroutine.
type Topology struct {
	nodes     []*v1.Node
	positions map[string]int
	zones     *Domains
	domains   map[string]*Domains
	reaches   map[place]*Set
	expected  map[place]*Set
	eventual  map[place]*Set
	overlaps  map[[2]*Set]*Set
	keys      map[string][]string
	anywhere  *Set
}

// NewTopology takes a node's zone from the first of zoneKeys that it has.
func NewTopology(nodes []*v1.Node, zoneKeys []string) *Topology {
	t := &Topology{
		nodes:     nodes,
		positions: make(map[string]int, len(nodes)),
		domains:   map[string]*Domains{},
		reaches:   map[place]*Set{},
		expected:  map[place]*Set{},
		eventual:  map[place]*Set{},
		overlaps:  map[[2]*Set]*Set{},
		keys:      map[string][]string{},
	}
	all := make([]int, len(nodes))
	for i, node := range nodes {
		t.positions[node.Name], all[i] = i, i
	}
	t.zones = divide(nodes, zoneKeys[0], func(node *v1.Node) (string, bool) {
		for _, key := range zoneKeys {
			if zone := node.Labels[key]; zone != "" {
				return zone, true
			}
		}
		return "", false
	})
	t.anywhere = &Set{topology: t, Nodes: all}
	return t
}

// Len is the number of nodes.
func (t *Topology) Len() int { return len(t.nodes) }

// Node returns the node at a position. Only its name and labels are sure to be current.
func (t *Topology) Node(position int) *v1.Node { return t.nodes[position] }

// Position finds a node by name.
func (t *Topology) Position(name string) (int, bool) {
	position, ok := t.positions[name]
	return position, ok
}

// Holds reports whether this very object is one of the nodes.
func (t *Topology) Holds(node *v1.Node) bool {
	position, ok := t.positions[node.Name]
	return ok && t.nodes[position] == node
}

// Zones divides the nodes by zone.
func (t *Topology) Zones() *Domains { return t.zones }

// Domains divides the nodes by their value for a label.
func (t *Topology) Domains(key string) *Domains {
	d, ok := t.domains[key]
	if !ok {
		d = divide(t.nodes, key, func(node *v1.Node) (string, bool) {
			value, ok := node.Labels[key]
			return value, ok
		})
		t.domains[key] = d
	}
	return d
}

// NamesNodes reports whether a label's values are the names of single nodes. Storage drivers have keys of their own for that.
func (t *Topology) NamesNodes(key string) bool {
	d := t.Domains(key)
	if key == v1.LabelHostname || d.shared {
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

	numbers map[string]int
	shared  bool
}

func divide(nodes []*v1.Node, key string, valueOf func(*v1.Node) (string, bool)) *Domains {
	d := &Domains{Key: key, Of: make([]int, len(nodes)), numbers: map[string]int{}}
	for position, node := range nodes {
		value, ok := valueOf(node)
		if !ok {
			d.Of[position] = None
			continue
		}
		number, seen := d.numbers[value]
		if !seen {
			number = len(d.Names)
			d.numbers[value] = number
			d.Names, d.Nodes = append(d.Names, value), append(d.Nodes, nil)
		}
		d.shared = d.shared || seen
		d.Of[position], d.Nodes[number] = number, append(d.Nodes[number], position)
	}
	return d
}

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
