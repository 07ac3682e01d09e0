package reach

import (
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ByRequirements gives each node the answer to a question that depends only on which of the terms' requirements
// it meets. It asks once for all nodes that meet the same ones. scratch and answers have a place for each node.
func (t *Topology) ByRequirements[V bool | uint64](terms []v1.NodeSelectorTerm, scratch []uint64, answers []V, ask func(*v1.Node) V) {
	clear(scratch)
	mark := func(nodes []int, salt uint64) {
		for _, position := range nodes {
			scratch[position] ^= salt
		}
	}
	for _, term := range terms {
		for _, r := range term.MatchFields {
			for _, name := range r.Values {
				if position, ok := t.positions[name]; ok {
					scratch[position] += rand.Uint64()
				}
			}
		}
		for _, r := range term.MatchExpressions {
			domains, salt := t.Domains(r.Key), rand.Uint64()
			if r.Operator == v1.NodeSelectorOpIn || r.Operator == v1.NodeSelectorOpNotIn {
				for value := range sets.New(r.Values...) {
					mark(domains.Named(value), salt)
				}
				continue
			}
			for _, nodes := range domains.Nodes {
				// Gt and Lt tell values apart.
				if mark(nodes, salt); len(r.Values) > 0 {
					salt = rand.Uint64()
				}
			}
		}
	}
	known := map[uint64]V{}
	for position, met := range scratch {
		if position > 0 && met == scratch[position-1] {
			answers[position] = answers[position-1]
			continue
		}
		answer, ok := known[met]
		if !ok {
			answer = ask(t.nodes[position])
			known[met] = answer
		}
		answers[position] = answer
	}
}
