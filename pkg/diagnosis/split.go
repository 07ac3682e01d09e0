package diagnosis

import (
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
)

// nodesSampled is how many of a large number of nodes a filter is asked about, if the scheduler never got as far as that filter.
const nodesSampled = 8

// split divides nodes into those that have the obstacle and those that do not. Callers must not change either list.
// Where many are refused for something else, and a sample of those lacks the obstacle, the rest are presumed to lack it too.
func (e *exam) split(o obstacle, nodes []int) (blocked, open []int, presumed bool) {
	plugins := e.verdicts.active(o.plugins)
	if len(plugins) == 0 {
		return nil, nodes, false
	}
	matches := func(reasons []string) bool {
		return slices.ContainsFunc(reasons, func(reason string) bool {
			return slices.ContainsFunc(o.reasons, func(prefix string) bool { return strings.HasPrefix(reason, prefix) })
		})
	}
	// Nodes that were refused alike share a status, which is read once.
	var readings catalog.Table[*fwk.Status, reading]
	read := func(position int) reading {
		first := e.verdicts.firstRefusal(position)
		r := readings.Edit(first)
		if !r.done && first != nil {
			*r = reading{true, first.IsRejected() && slices.Contains(plugins, first.Plugin()) && matches(first.Reasons()),
				slices.ContainsFunc(plugins, func(plugin string) bool { return e.verdicts.neverAsked(plugin, first) })}
		}
		return *r
	}
	ask := func(position int) bool {
		return slices.ContainsFunc(plugins, func(plugin string) bool { return matches(e.verdicts.reasons(plugin, position)) })
	}
	askAll, sampled := e.presumesNothing || len(nodes) <= nodesAsked, false
	blocked, open = divide(nodes, func(position int) bool {
		r := read(position)
		if has := r.isObstacle; has || !r.mayHideObstacle {
			return has && (o.only == nil || o.only(e, position))
		}
		if !sampled && !askAll {
			_, hiding := divide(nodes, func(position int) bool { return !read(position).mayHideObstacle })
			for i := 0; i < nodesSampled && !askAll; i++ {
				askAll = ask(hiding[i*len(hiding)/nodesSampled])
			}
			sampled, presumed = true, !askAll
		}
		return askAll && ask(position) && (o.only == nil || o.only(e, position))
	})
	return blocked, open, presumed
}

// reading is what a node's first refusal says of an obstacle.
type reading struct{ done, isObstacle, mayHideObstacle bool }

// divide copies nothing if all of the nodes fall on one side.
func divide(nodes []int, test func(position int) bool) (pass, fail []int) {
	if len(nodes) == 0 {
		return nil, nil
	}
	first := test(nodes[0])
	alike, others := slices.Clip(nodes), []int(nil)
	for i := 1; i < len(nodes); i++ {
		switch same := test(nodes[i]) == first; {
		case !same && others == nil:
			alike, others = slices.Clone(nodes[:i]), []int{nodes[i]}
		case !same:
			others = append(others, nodes[i])
		case others != nil:
			alike = append(alike, nodes[i])
		}
	}
	if first {
		return alike, others
	}
	return others, alike
}
