package diagnosis

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// term is requirements that must all hold.
type term = []v1.NodeSelectorRequirement

// Prospects says what the filters would make of nodes that do not exist yet, once they have the static volumes that the pod needs.
type Prospects interface {
	// BesideNode is about a node with the labels of the one at a position, but for its hostname.
	BesideNode(position int) bool
	// InNewZone is about a zone that has no node. It returns no names if any such zone would do.
	InNewZone() (names []string, ok bool)
}

// moreNodes returns the way, if there is one, to place a pod that the filters have refused by adding count domains of a key.
func (e *exam) moreNodes(key string, count int, blocked, selected []int) []Alternative {
	if e.Prospects == nil || e.isAttachedElsewhere() {
		return nil
	}
	for _, nodes := range [][]int{blocked, selected} {
		if models := e.models(nodes); len(models) > 0 {
			if key != v1.LabelHostname {
				count = 1
			}
			return e.nodesLike(models, count, selected)
		}
	}
	if e.daemonHoldsPort(blocked[0]) {
		return nil
	}
	if key != v1.LabelHostname && !e.IsZoneKey(key) {
		return e.newDomains(key, count, selected)
	}
	names, ok := e.Prospects.InNewZone()
	if !ok {
		return nil
	}
	if key == v1.LabelHostname {
		count = 1
	}
	if len(names) > 0 {
		count = min(count, len(names))
	}
	return e.adding(NewNodes{Count: count, Zones: names, NewDomainOf: e.Topology.Zones().Key, NewZones: true, Labels: e.ruleLabels(reach.None)}, selected)
}

// models returns a node of each zone beside which a new one would take the pod.
func (e *exam) models(nodes []int) (models []int) {
	zones, tried := e.Topology.Zones(), map[int]bool{}
	for _, position := range nodes {
		if zone := zones.Of[position]; !tried[zone] && len(tried) < nodesAsked {
			if tried[zone] = true; e.Prospects.BesideNode(position) && !e.daemonHoldsPort(position) {
				models = append(models, position)
			}
		}
	}
	return models
}

func (e *exam) nodesLike(models []int, count int, selected []int) []Alternative {
	ahead := e.aheadIn(slices.MinFunc(models, func(a, b int) int { return e.aheadIn(a) - e.aheadIn(b) }))
	models = slices.DeleteFunc(models, func(position int) bool { return e.aheadIn(position) > ahead })
	wanted, pods := NewNodes{Count: count, Labels: e.ruleLabels(models[0])}, 1
	if e.oneToANode() {
		wanted.Count += ahead
	} else {
		pods += ahead
	}
	if wanted.Labels != nil {
		models = models[:1]
	}
	if zones := domainNames(e.Topology.Zones(), models); e.Home.Tied() || e.Wait != nil || len(zones) < len(e.Topology.Zones().Names) {
		wanted.Zones = zones
	}
	return e.addingFor(pods, wanted, selected)
}

// newDomains is for a key such as a rack's, about which the filters cannot be asked.
func (e *exam) newDomains(key string, count int, selected []int) []Alternative {
	wanted := NewNodes{Count: count, NewDomainOf: key}
	if e.Home.Tied() {
		wanted.Zones = domainNames(e.Topology.Zones(), selected)
	}
	ways := e.adding(wanted, selected)
	if len(ways) == 0 || e.Home.Local() || slices.ContainsFunc(ways[0].Steps[0].NewNodes.Labels, func(r v1.NodeSelectorRequirement) bool { return r.Key == key && isList(r) }) {
		return nil
	}
	if e.hasCaps() || slices.ContainsFunc(e.ruleKeys(), func(other string) bool { return other != key && other != v1.LabelHostname }) {
		ways[0] = ways[0].but(rulesUnchecked)
	}
	return []Alternative{ways[0].but(e.newNodeIsWanted())}
}

// ruleKeys returns the topology keys of the pod's hard rules.
func (e *exam) ruleKeys() (keys []string) {
	for _, constraint := range skew.Hard(e.View) {
		keys = append(keys, constraint.TopologyKey)
	}
	for _, rule := range slices.Concat(e.Info.GetRequiredAffinityTerms(), e.Info.GetRequiredAntiAffinityTerms()) {
		keys = append(keys, rule.TopologyKey)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// ruleLabels returns the labels other than zones and hostnames that those rules go by, as a node has them. It may be None.
func (e *exam) ruleLabels(model int) (labels term) {
	for _, key := range e.ruleKeys() {
		switch {
		case e.IsZoneKey(key) || e.Topology.NamesNodes(key):
		case model == reach.None:
			labels = append(labels, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpExists})
		case e.Topology.Domains(key).Of[model] != reach.None:
			labels = append(labels, equals(key, e.Topology.Domains(key).NameOf(model)))
		}
	}
	return labels
}

// adding completes new nodes with the labels, the size and the volumes that the pod needs.
// It returns nil if no new node could have them. The usual nodes are those that one would copy.
func (e *exam) adding(wanted NewNodes, usual []int) []Alternative {
	return e.addingFor(1, wanted, usual)
}

// addingFor is adding where each node must hold several pods like this one.
func (e *exam) addingFor(pods int, wanted NewNodes, usual []int) []Alternative {
	if !e.choose(&wanted, selection(e.Pod), true) {
		return nil
	}
	for _, claim := range e.tying() {
		if claim.Tie == reach.Chosen || !e.choose(&wanted, claim.Demands(), false) {
			return nil
		}
	}
	slices.Sort(wanted.Zones)
	wanted.AtLeast = e.sizeUnlike(usual, pods)
	way := do(Step{Action: AddNodes, NewNodes: &wanted})
	for _, claim := range e.Claims {
		if class := e.classOf(claim); claim.IsNew() && class != nil && static(class) {
			step := volumeFor(CreateVolume, claim, "")
			step.Volume.OnNewNodes = true
			way.Steps = append(way.Steps, step)
		}
	}
	return []Alternative{way}
}

// choose narrows new nodes to the first of some terms that they can meet.
func (e *exam) choose(wanted *NewNodes, terms []term, nameZones bool) bool {
	for _, t := range terms {
		var ofZones, others term
		for _, r := range t {
			if e.namesZone(r.Key) {
				ofZones = append(ofZones, r)
			} else {
				others = append(others, r)
			}
		}
		zones := slices.DeleteFunc(slices.Clone(wanted.Zones), func(zone string) bool { return !e.ZoneMeets(zone, []term{ofZones}) })
		if (len(zones) == 0 && len(wanted.Zones) > 0) || slices.ContainsFunc(others, e.listsNodes) || contradicts(wanted.Labels, others) {
			continue
		}
		if nameZones || len(zones) == 0 {
			others = t
		}
		wanted.Zones = zones
		for _, r := range others {
			if !slices.ContainsFunc(wanted.Labels, func(known v1.NodeSelectorRequirement) bool { return known.String() == r.String() }) {
				wanted.Labels = append(wanted.Labels, r)
			}
		}
		return true
	}
	return false
}

// contradicts reports whether two terms list values of one key and have none in common.
func contradicts(a, b term) bool {
	return slices.ContainsFunc(a, func(x v1.NodeSelectorRequirement) bool {
		return slices.ContainsFunc(b, func(y v1.NodeSelectorRequirement) bool {
			return x.Key == y.Key && isList(x) && isList(y) && !slices.ContainsFunc(x.Values, func(value string) bool { return slices.Contains(y.Values, value) })
		})
	})
}

// selection returns the pod's node selector and required node affinity. Any one of the terms must hold.
func selection(pod *v1.Pod) (terms []term) {
	selector := snapshot.SelectorRequirements(pod)
	for _, t := range snapshot.RequiredNodeTerms(pod) {
		terms = append(terms, slices.Concat(selector, t.MatchExpressions, t.MatchFields))
	}
	return terms
}

// listsNodes reports whether only nodes of certain names meet a requirement.
func (e *exam) listsNodes(r v1.NodeSelectorRequirement) bool {
	return isList(r) && (r.Key == metav1.ObjectNameField || e.Topology.NamesNodes(r.Key))
}

func isList(r v1.NodeSelectorRequirement) bool { return r.Operator == v1.NodeSelectorOpIn }

func equals(key, value string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}
}
