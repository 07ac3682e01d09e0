package reach

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	storage "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// Home returns the nodes that can use all of the claims.
func (t *Topology) Home(claims ...Claim) *Set { return t.common(claims, t.reachOf) }

// ExpectedHome is Home, unless that is empty only because new nodes lack their storage driver's zone label so far.
// It says where a member counts, and never where it can run.
func (t *Topology) ExpectedHome(claims ...Claim) *Set {
	return t.common(claims, func(claim Claim) *Set {
		if reach := t.reachOf(claim); len(reach.Nodes) > 0 {
			return reach
		}
		return t.remember(t.expected, claim.place, func() *Set { return t.awaitingLabel(claim) })
	})
}

// ExpectedHomeOf is ExpectedHome for a caller that goes through thousands, and has each one's key at hand.
func (t *Topology) ExpectedHomeOf(key HomeKey, claims func() []Claim) *Set {
	return t.remember(t.homes, key, func() *Set { return t.ExpectedHome(claims()...) })
}

// EventualHome is Home once all nodes have their storage driver's zone label.
func (t *Topology) EventualHome(claims ...Claim) *Set {
	return t.common(claims, func(claim Claim) *Set {
		return t.remember(t.eventual, claim.place, func() *Set { return t.SetOf(slices.Concat(t.reachOf(claim).Nodes, t.awaitingLabel(claim).Nodes)) })
	})
}

func (t *Topology) reachOf(claim Claim) *Set {
	return t.remember(t.reaches, claim.place, func() *Set { return t.reach(claim) })
}

// awaitingLabel returns the nodes that would reach the volume if they had their zone under the key that it asks for.
func (t *Topology) awaitingLabel(claim Claim) *Set {
	var nodes []int
	for _, demand := range slices.Concat(claim.Demands()...) {
		for _, zone := range demand.Values {
			for _, position := range t.zones.Named(zone) {
				expected := labels.Merge(labels.Set{demand.Key: zone}, t.nodes[position].Labels)
				if storage.CheckNodeAffinity(claim.Volume, expected) == nil && zoneLabelsAllow(claim.zoneLabels, expected) {
					nodes = append(nodes, position)
				}
			}
		}
	}
	return t.SetOf(nodes)
}

func (t *Topology) common(claims []Claim, reachOf func(Claim) *Set) *Set {
	home := t.anywhere
	for _, claim := range claims {
		if claim.Restricted() {
			home = t.overlap(home, reachOf(claim))
		}
	}
	return home
}

func (t *Topology) remember[K comparable](known map[K]*Set, key K, find func() *Set) *Set {
	set, ok := known[key]
	if !ok {
		// Places can come and go while the nodes stay as they are.
		if len(known) > 1000+4*len(t.nodes) {
			clear(known)
		}
		set = find()
		known[key] = set
	}
	return set
}

func (t *Topology) reach(claim Claim) *Set {
	if claim.Tie == Chosen {
		if position, ok := t.positions[claim.Node]; ok {
			return t.SetOf([]int{position})
		}
		return t.SetOf(nil)
	}
	var nodes, changed []int
	earlier, isKnown := t.earlier.reaches[claim.place]
	worthKeeping := isKnown
	if isKnown {
		nodes, changed = earlier.carriedOver(t.nodes)
	}
	for _, form := range formsOf(claim.Volume) {
		candidates := changed
		if !isKnown {
			candidates = t.candidates(requiredAffinity(form))
		}
		// A few nodes are as quickly asked again.
		worthKeeping = worthKeeping || len(candidates) > mostPatched
		for _, position := range candidates {
			nodeLabels := t.nodes[position].Labels
			if storage.CheckNodeAffinity(form, nodeLabels) == nil && zoneLabelsAllow(claim.zoneLabels, nodeLabels) {
				nodes = append(nodes, position)
			}
		}
	}
	set := t.SetOf(nodes)
	if worthKeeping {
		keep(t.earlier.reaches, claim.place, earlierReach{t.nodes, set.Nodes})
	}
	set.local = len(set.Nodes) == 1 && t.livesOn(claim.Volume, set.Nodes[0])
	return set
}

// formsOf returns an in-tree volume together with its CSI translation. Which of them applies on
// a node depends on its CSINode; we accept either, and VolumeBinding has the last word.
func formsOf(volume *v1.PersistentVolume) []*v1.PersistentVolume {
	forms := []*v1.PersistentVolume{volume}
	if translator := csitranslation.New(); translator.IsPVMigratable(volume) {
		if translated, err := translator.TranslateInTreePVToCSI(klog.Background(), volume); err == nil {
			forms = append(forms, translated)
		}
	}
	return forms
}

// sourceKind tells apart the volumes whose affinity reads alike but means something else.
func sourceKind(volume *v1.PersistentVolume) string {
	switch {
	case volume.Spec.CSI != nil:
		return ""
	case volume.Spec.Local != nil || volume.Spec.HostPath != nil:
		return "local"
	}
	plugin, _ := csitranslation.New().GetInTreePluginNameFromSpec(volume, nil) // empty for sources without a translation
	return plugin
}

func requiredAffinity(volume *v1.PersistentVolume) *v1.NodeSelector {
	if volume.Spec.NodeAffinity == nil {
		return nil
	}
	return volume.Spec.NodeAffinity.Required
}

// candidates returns at least the nodes that match, so that a local volume does not cost a walk over all of them.
func (t *Topology) candidates(selector *v1.NodeSelector) []int {
	if selector == nil {
		return t.anywhere.Nodes
	}
	var all []int
	for _, term := range selector.NodeSelectorTerms {
		fewest := t.anywhere.Nodes
		for _, expression := range term.MatchExpressions {
			if expression.Operator != v1.NodeSelectorOpIn {
				continue
			}
			var nodes []int
			for _, value := range expression.Values {
				nodes = append(nodes, t.Domains(expression.Key).Named(value)...)
			}
			if len(nodes) < len(fewest) {
				fewest = nodes
			}
		}
		all = append(all, fewest...)
	}
	return all
}

// livesOn tells a local volume from a zonal one, given the only node that reaches it.
// Drivers use keys of their own, so it looks at what the key's values mean.
func (t *Topology) livesOn(volume *v1.PersistentVolume, position int) bool {
	selector := requiredAffinity(volume)
	if selector == nil {
		return false
	}
	node := t.nodes[position]
	for _, term := range selector.NodeSelectorTerms {
		for _, expression := range term.MatchExpressions {
			value, ok := node.Labels[expression.Key]
			if ok && (value == node.Name || value == node.Labels[v1.LabelHostname] || t.namesSingleNodes(expression.Key, position)) {
				return true
			}
		}
	}
	return sourceKind(volume) == "local"
}

// namesSingleNodes reports whether no two nodes share a value of the key, though some share a zone.
func (t *Topology) namesSingleNodes(key string, position int) bool {
	domains := t.Domains(key)
	if domains.Shared() {
		return false
	}
	return t.zones.Of[position] != None && len(domains.Names) > len(t.zones.Names)
}

// Demands lists the node labels that a claim's volume asks for, for messages.
// Each inner list is one alternative.
func (c Claim) Demands() [][]v1.NodeSelectorRequirement {
	if c.Volume == nil {
		return nil
	}
	var alternatives [][]v1.NodeSelectorRequirement
	if selector := requiredAffinity(c.Volume); selector != nil {
		for _, term := range selector.NodeSelectorTerms {
			alternatives = append(alternatives, term.MatchExpressions)
		}
		return alternatives
	}
	var all []v1.NodeSelectorRequirement
	for _, label := range c.zoneLabels {
		all = append(all, v1.NodeSelectorRequirement{Key: label.key, Operator: v1.NodeSelectorOpIn, Values: sets.List(label.values)})
	}
	return append(alternatives, all)
}
