package diagnosis

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// nodesAsked bounds the nodes that are examined for a message or a remedy, which name only a few.
const nodesAsked = 100

// funnel removes nodes obstacle by obstacle. The one that removes the last node is the cause.
func (e *exam) funnel(selected []int) Finding {
	var asides []string
	var skewed []int
	var finding Finding
	nodes, all := selected, e.obstacles(selected)
	// The nodes that the remedy may name are checked for these after all.
	var unsure []obstacle
	for i, o := range all {
		blocked, open, presumed := e.split(o, nodes)
		if presumed && len(open) > 0 {
			unsure = append(unsure, o)
		}
		if len(blocked) == 0 {
			continue
		}
		if e.unseen = e.unseen || o.ours; o.isSpread {
			skewed = blocked
		}
		if len(open) == 0 {
			candidates := e.candidates(o, blocked)
			if e.hasAny(unsure, candidates) {
				e.presumesNothing = true
				return e.funnel(selected)
			}
			finding = e.blockedBy(o, all[i+1:], blocked, candidates, selected)
			break
		}
		if nodes = open; o.aside != nil {
			asides = append(asides, o.aside(e, blocked))
		}
	}
	if finding.Cause == "" {
		finding = e.undetermined(nodes)
	}
	if skewed != nil {
		finding = e.withDrainedDomains(finding, skewed, all)
	}
	if e.Home.Tied() && !namesItsVolume(finding.Cause) {
		finding.Evidence = e.ties() + ", and " + finding.Evidence
	}
	if len(asides) > 0 {
		finding = finding.withNote("Also, " + strings.Join(asides, "; "))
	}
	finding.Alternatives = bestFirst(finding.Alternatives)
	return finding
}

// candidates returns the nodes from which an obstacle might be cleared, best first.
func (e *exam) candidates(o obstacle, blocked []int) []int {
	if o.easiest != nil {
		blocked = o.easiest(e, blocked)
	}
	return blocked[:min(len(blocked), nodesAsked)]
}

func (e *exam) hasAny(obstacles []obstacle, nodes []int) bool {
	return slices.ContainsFunc(obstacles, func(o obstacle) bool {
		blocked, _, _ := e.split(o, nodes)
		return len(blocked) > 0
	})
}

// blockedBy explains the obstacle that rules out the last nodes. The remedy opens one of them, or adds one.
func (e *exam) blockedBy(o obstacle, later []obstacle, blocked, candidates, selected []int) Finding {
	finding := o.explain(e, blocked)
	finding.Objects = append(finding.Objects, e.nodeObjects(few(blocked))...)
	candidates, further := e.narrow(later, candidates)
	for _, next := range further {
		if o.passing && next.passing {
			// The candidates may be only some of the nodes that have it.
			having := candidates
			if all, _, _ := e.split(next, blocked); len(all) > nodesAsked {
				having = all
			}
			also := next.explain(e, having)
			finding.Evidence, finding.Figures = finding.Evidence+", and "+also.Evidence, join("; ", finding.Figures, also.Figures)
		}
	}
	ways := e.clearing(o.clear(e, candidates[0]), further, candidates[0])
	// A node is no remedy for the want of a volume, where a volume would do.
	if finding.Cause != NoVolumeAvailable || !slices.ContainsFunc(ways, Alternative.isEnough) {
		key, count := v1.LabelHostname, 1
		if o.shortfall != nil {
			key, count = o.shortfall(e, blocked)
		}
		ways = append(ways, e.moreNodes(key, count, blocked, selected)...)
	}
	finding.Alternatives = append(ways, finding.Alternatives...)
	return finding
}

// narrow keeps the nodes that the obstacles leave open, and returns the obstacles that are on all of those.
func (e *exam) narrow(obstacles []obstacle, nodes []int) (nearest []int, further []obstacle) {
	nearest = nodes[:min(len(nodes), nodesAsked)]
	for _, o := range obstacles {
		_, open, _ := e.split(o, nearest)
		if o.masked != nil && len(e.verdicts.active(o.plugins)) > 0 {
			_, open = divide(open, func(position int) bool { return o.masked(e, position) })
		}
		if len(open) > 0 {
			nearest = open
		} else {
			further = append(further, o)
		}
	}
	return nearest, further
}

// clearing adds to each way the steps that clear the further obstacles from a node.
func (e *exam) clearing(ways []Alternative, further []obstacle, position int) []Alternative {
	for _, o := range further {
		next := Alternative{}
		if options := bestFirst(o.clear(e, position)); len(options) > 0 {
			next = options[0]
		} else {
			next.MoreNeeded = o.explain(e, []int{position}).Evidence
		}
		for i := range ways {
			ways[i] = ways[i].then(next)
		}
	}
	if e.oneToANode() && e.aheadIn(position) > 0 {
		for i := range ways {
			ways[i] = ways[i].but(roomWanted)
		}
	}
	return ways
}

// bestFirst leaves out what may not be enough if something else is. Edits go last, since they restart every replica.
func bestFirst(all []Alternative) []Alternative {
	if slices.ContainsFunc(all, func(a Alternative) bool { return a.isEnough() && !a.Has(CheckRebuild) }) {
		all = slices.DeleteFunc(all, func(a Alternative) bool { return !a.isEnough() })
	}
	edits := slices.DeleteFunc(slices.Clone(all), func(a Alternative) bool { return !a.editsTemplate() })
	return append(slices.DeleteFunc(all, Alternative.editsTemplate), edits...)
}

func (e *exam) undetermined(nodes []int) Finding {
	byReason := map[string][]int{}
	for _, position := range nodes {
		if status := e.verdicts.firstRefusal(position); status != nil {
			byReason[status.Message()] = append(byReason[status.Message()], position)
		}
	}
	var reasons []string
	for reason, refused := range byReason {
		reasons = append(reasons, e.nodes(refused)+": "+reason)
	}
	slices.Sort(reasons)
	return Finding{Cause: Undetermined, Evidence: "the filters refused " + strings.Join(reasons[:min(len(reasons), namesInAList)], "; ")}
}

func namesItsVolume(cause Cause) bool { return cause == SharedClaim || cause == AffinityExcludesVolume }
