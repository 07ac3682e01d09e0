package podview

import (
	"maps"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// UnnamedZone stands for any zone that nothing names.
const UnnamedZone = "unnamed-zone"

// NamesZones reports whether a node label says where a node is, as opposed to what it is.
// Drivers and clouds have keys of their own, such as topology.gke.io/zone and topology.k8s.aws/zone-id.
func (v *View) NamesZones(key string) bool {
	return v.IsZoneKey(key) || strings.Contains(strings.ToLower(path.Base(key)), "region")
}

// IsZoneKey is NamesZones without the regions.
func (v *View) IsZoneKey(key string) bool { return v.Settings.IsZoneKey(key) }

// ZoneTerms returns what the pod's node selector and required node affinity say of zones. Any one of the terms must hold.
func (v *View) ZoneTerms() (terms [][]v1.NodeSelectorRequirement) {
	for _, term := range snapshot.RequiredNodeTerms(v.Pod) {
		requirements := slices.Concat(term.MatchExpressions, snapshot.SelectorRequirements(v.Pod))
		terms = append(terms, slices.DeleteFunc(requirements, func(r v1.NodeSelectorRequirement) bool { return !v.IsZoneKey(r.Key) }))
	}
	return terms
}

// SelectsZone reports whether the pod could select a node of a zone, which need not have one yet.
func (v *View) SelectsZone(zone string) bool { return v.ZoneMeets(zone, v.ZoneTerms()) }

// ZoneMeets reports whether a zone meets one of some terms about zones. One without nodes is taken to have its name under every key.
func (v *View) ZoneMeets(zone string, terms [][]v1.NodeSelectorRequirement) bool {
	return slices.ContainsFunc(terms, func(term []v1.NodeSelectorRequirement) bool {
		node := &v1.Node{Labels: map[string]string{}}
		for _, r := range term {
			node.Labels[r.Key] = zone
		}
		if nodes := v.Topology.Zones().Named(zone); nodes != nil {
			maps.Copy(node.Labels, v.Topology.Node(nodes[0]).Labels)
		}
		selector := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: term}}})
		matches, _ := selector.Match(node) // a term that cannot be parsed matches nothing
		return matches || len(term) == 0
	})
}
