package reach

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

const (
	// mostPatched is the number of changed nodes above which it is as quick to start afresh.
	mostPatched = 64
	mostAnswers = 256
)

// answers are the latest that a line of Topologies has given, each with the nodes that it was for.
type answers struct {
	domains map[string]*Domains
	reaches map[place]earlierReach
}

type earlierReach struct {
	among   []*v1.Node
	reached []int
}

func keep[K comparable, V *Domains | earlierReach](known map[K]V, key K, answer V) {
	if len(known) >= mostAnswers {
		clear(known)
	}
	known[key] = answer
}

// differences returns the positions at which a node has gone, and those at which one has come. A changed node has done both.
func differences(before, after []*v1.Node) (gone, come []int) {
	for position := range max(len(before), len(after)) {
		was, is := position < len(before), position < len(after)
		if was && is && before[position] == after[position] {
			continue
		}
		if was {
			gone = append(gone, position)
		}
		if is {
			come = append(come, position)
		}
	}
	return gone, come
}

// carriedOver returns the nodes that are still known to reach a volume, and those that have to be asked.
func (r earlierReach) carriedOver(nodes []*v1.Node) (reached, unknown []int) {
	_, come := differences(r.among, nodes)
	return slices.DeleteFunc(slices.Clone(r.reached), func(position int) bool { return position >= len(nodes) || nodes[position] != r.among[position] }), come
}
