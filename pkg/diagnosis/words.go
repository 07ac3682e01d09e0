package diagnosis

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

const namesInAList = 3

// List writes names in order, as "a, b and c" or "a, b, c and 7 others".
func List(names []string) string { return list(names, " and ") }

func anyOf(names []string) string { return list(names, " or ") }

func list(names []string, conjunction string) string {
	return listDistinct(maps.Keys(sets.New(names...)), conjunction)
}

// listDistinct sorts only the first few, as a zone's worth of names would take long.
func listDistinct(names iter.Seq[string], conjunction string) string {
	var first []string
	count := 0
	for name := range names {
		if count++; len(first) <= namesInAList || name < first[namesInAList] {
			i, _ := slices.BinarySearch(first, name)
			first = slices.Insert(first, i, name)
			first = first[:min(len(first), namesInAList+1)]
		}
	}
	if count > namesInAList+1 {
		first[namesInAList] = fmt.Sprintf("%d others", count-namesInAList)
	}
	if len(first) < 2 {
		return strings.Join(first, "")
	}
	return strings.Join(first[:len(first)-1], ", ") + conjunction + first[len(first)-1]
}

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// nodes writes "node a1" or "nodes a1 and a2".
func (e *exam) nodes(positions []int) string { return nodeList(e.Topology, positions) }

func nodeList(topology *reach.Topology, positions []int) string {
	names := topology.Names()
	return plural(len(positions), "node ", "nodes ") + listDistinct(func(yield func(string) bool) {
		for _, position := range positions {
			if !yield(names[position]) {
				return
			}
		}
	}, " and ")
}

func (e *exam) nodesAre(positions []int) string {
	return e.nodes(positions) + plural(len(positions), " is", " are")
}

func domainNames(domains *reach.Domains, positions []int) (names []string) {
	seen := make([]bool, len(domains.Names))
	for _, position := range positions {
		if domain := domains.Of[position]; domain != reach.None && !seen[domain] {
			seen[domain] = true
			names = append(names, domains.Names[domain])
		}
	}
	return names
}

// Place says where a claim's volume can be used: "in zone-a", "on node a1" or "where KEY=VALUE".
func Place(topology *reach.Topology, claim reach.Claim) string {
	if claim.Tie == reach.Chosen {
		return "on node " + claim.Node
	}
	home := topology.Home(claim)
	if home.Local() {
		return "on node " + topology.Node(home.Nodes[0]).Name
	}
	if len(home.Nodes) > 0 && slices.ContainsFunc(slices.Concat(claim.Demands()...), func(r v1.NodeSelectorRequirement) bool { return isList(r) && topology.NamesNodes(r.Key) }) {
		return "on " + nodeList(topology, home.Nodes)
	}
	if zones := domainNames(topology.Zones(), home.Nodes); len(zones) > 0 {
		return "in " + List(zones)
	}
	return "where " + describeTerms(claim.Demands())
}

func describeTerms(alternatives []term) string {
	texts := make([]string, len(alternatives))
	for i, requirements := range alternatives {
		texts[i] = describeTerm(requirements)
	}
	return strings.Join(texts, " or ")
}

func describeTerm(requirements term) string {
	parts := make([]string, len(requirements))
	for i, r := range requirements {
		switch {
		case isList(r) && len(r.Values) == 1:
			parts[i] = r.Key + "=" + r.Values[0]
		case r.Operator == v1.NodeSelectorOpExists:
			parts[i] = r.Key
		default:
			parts[i] = join(" ", r.Key, string(r.Operator), anyOf(r.Values))
		}
	}
	return strings.Join(parts, " and ")
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

const ellipsis = "..."

// Shorten cuts a text to a number of bytes, and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// podName adds what a reader needs to find a pod, or to know that it is on its way out.
func (e *exam) podName(pod *v1.Pod) string {
	name := e.nameFromHere(pod)
	if pod.DeletionTimestamp != nil {
		name += " (terminating)"
	}
	return name
}

func (e *exam) nameFromHere(pod *v1.Pod) string { return podObject(pod).nameFrom(e.Pod.Namespace) }
