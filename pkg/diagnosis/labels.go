package diagnosis

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// namesZone is stricter than IsZoneKey, which also takes a zone's ID or its pod capacity for one.
func (e *exam) namesZone(key string) bool {
	return slices.Contains(e.Settings.ZoneKeys, key) || endsInWord(key, "zone")
}

func endsInWord(key, word string) bool {
	name := strings.ToLower(path.Base(key))
	return name == word || strings.HasSuffix(name, "-"+word) || strings.HasSuffix(name, "."+word)
}

// synonyms returns the other keys under which some node has a value, and which mean what the key means.
func (e *exam) synonyms(key, value string) []string {
	// Flags and numbers are equal by chance. Azure, for one, labels a fault domain as zone 1.
	_, numberErr := strconv.Atoi(value)
	if _, flagErr := strconv.ParseBool(value); value == "" || numberErr == nil || flagErr == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.Topology.KeysWithValue(value)), func(other string) bool {
		same := (e.namesZone(key) && e.namesZone(other)) || (endsInWord(key, "region") && endsInWord(other, "region")) ||
			(e.Topology.NamesNodes(key) && e.Topology.NamesNodes(other))
		return other == key || !same
	})
}

// underAnotherKey finds the nodes that would reach a volume if they had labels that they have under other keys.
func (e *exam) underAnotherKey(needs string, demands []term, others *reach.Set) (Finding, bool) {
	for _, t := range demands {
		for _, r := range slices.DeleteFunc(slices.Clone(t), func(r v1.NodeSelectorRequirement) bool { return !isList(r) }) {
			for _, value := range r.Values {
				keys := e.synonyms(r.Key, value)
				if len(keys) == 0 {
					continue
				}
				nodes, labels := e.lackingOnly(t, e.Topology.Domains(keys[0]).Named(value))
				if len(nodes) == 0 {
					continue
				}
				way := do(Step{Action: LabelNodes, Objects: e.nodeObjects(nodes), Labels: labels})
				return Finding{Cause: TopologyLabelMissing, Objects: e.nodeObjects(few(nodes)),
					Evidence:     fmt.Sprintf("%s; no node has that, but the value %s is under %s on %s", needs, value, List(keys), e.nodes(nodes)),
					Alternatives: []Alternative{way.but(e.moreFor(slices.DeleteFunc(nodes, func(position int) bool { return !others.Has(position) })))},
					Note:         "The storage driver normally sets that label, so check first that it runs there"}, true
			}
		}
	}
	return Finding{}, false
}

// lackingOnly returns those of the nodes that would meet a term with the same few labels added, each of which they have under a synonym.
func (e *exam) lackingOnly(t term, candidates []int) (nodes []int, labels term) {
	for _, position := range candidates[:min(len(candidates), nodesAsked)] {
		missing, enough := e.missingLabels(t, e.Topology.Node(position))
		if enough && len(missing) > 0 && (labels == nil || describeTerm(missing) == describeTerm(labels)) {
			nodes, labels = append(nodes, position), missing
		}
	}
	return nodes, labels
}

func (e *exam) missingLabels(t term, node *v1.Node) (missing term, enough bool) {
	for _, r := range t {
		if meets(node, r) {
			continue
		}
		i := slices.IndexFunc(r.Values, func(value string) bool {
			return slices.ContainsFunc(e.synonyms(r.Key, value), func(key string) bool { return node.Labels[key] == value })
		})
		if _, differs := node.Labels[r.Key]; differs || !isList(r) || i < 0 {
			return nil, false
		}
		missing = append(missing, equals(r.Key, r.Values[i]))
	}
	return missing, true
}

func meets(node *v1.Node, r v1.NodeSelectorRequirement) bool {
	matches, _ := corehelpers.MatchNodeSelectorTerms(node, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: term{r}}}}) // one that cannot be parsed matches nothing
	return matches
}

// labelMissing is for a rule whose topologyKey the nodes lack.
func (e *exam) labelMissing(key, rule string, nodes []int) Finding {
	return Finding{Cause: TopologyLabelMissing, Evidence: fmt.Sprintf("the topologyKey %s of the pod's %s is missing on %s", key, rule, e.nodes(nodes)),
		Note: "Check first that the key is spelt right"}
}

func (e *exam) addLabel(key string, position int) Step {
	return Step{Action: LabelNodes, Objects: []Object{e.node(position)}, Labels: term{{Key: key, Operator: v1.NodeSelectorOpExists}}}
}
