package whatif

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
)

// newClasses returns the StorageClass of each claim that has no volume yet, or nil where there is none.
func (f *Filters) newClasses() (classes []*storagev1.StorageClass) {
	lister := f.framework.SharedInformerFactory().Storage().V1().StorageClasses().Lister()
	for _, claim := range f.Claims {
		if claim.IsNew() {
			class, _ := lister.Get(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim))
			classes = append(classes, class)
		}
	}
	return classes
}

// classTerms returns what each of those classes' allowedTopologies says of zones, if anything.
func (f *Filters) classTerms() (all [][][]v1.NodeSelectorRequirement) {
	for _, class := range f.newClasses() {
		if class == nil || len(class.AllowedTopologies) == 0 {
			continue
		}
		terms := make([][]v1.NodeSelectorRequirement, len(class.AllowedTopologies))
		for i, term := range class.AllowedTopologies {
			for _, r := range term.MatchLabelExpressions {
				if f.IsZoneKey(r.Key) {
					terms[i] = append(terms[i], v1.NodeSelectorRequirement{Key: r.Key, Operator: v1.NodeSelectorOpIn, Values: r.Values})
				}
			}
		}
		all = append(all, terms)
	}
	return all
}

// needsStaticVolume reports whether the pod needs a volume that no autoscaler's node brings.
func (f *Filters) needsStaticVolume() bool {
	return slices.ContainsFunc(f.newClasses(), func(class *storagev1.StorageClass) bool {
		return class == nil || class.Provisioner == storage.NotSupportedProvisioner
	})
}

// KnownZones returns the zones that have a node, or a volume of the pod's group.
func (f *Filters) KnownZones() sets.Set[string] {
	known := sets.New(f.Topology.Zones().Names...)
	for _, sibling := range f.Siblings() {
		if !sibling.State.Counts() || sibling.Home == nil || len(sibling.Home.Nodes) > 0 {
			continue
		}
		for _, claim := range sibling.Claims {
			for _, r := range slices.Concat(claim.Demands()...) {
				if f.IsZoneKey(r.Key) {
					known.Insert(r.Values...)
				}
			}
		}
	}
	return known
}

// OtherZones returns the zones without a node in which the pod could run, and false if there can be none.
func (f *Filters) OtherZones() (backlog.OtherZones, bool) {
	if f.needsStaticVolume() {
		return backlog.OtherZones{}, false
	}
	return f.otherZones()
}

// InNewZone is OtherZones for nodes that come with any static volume that the pod needs. It returns no names if any zone would do.
func (f *Filters) InNewZone() (names []string, ok bool) {
	zones, ok := f.otherZones()
	return zones.In, ok
}

func (f *Filters) otherZones() (backlog.OtherZones, bool) {
	if f.Home.Tied() || len(f.Topology.Zones().Names) == 0 || len(f.Info.GetRequiredAffinityTerms()) > 0 || !f.HasChoiceOfNode() {
		return backlog.OtherZones{}, false
	}
	known, all := f.KnownZones(), append(f.classTerms(), f.ZoneTerms())
	allowed := func(zone string) bool {
		return !slices.ContainsFunc(all, func(terms [][]v1.NodeSelectorRequirement) bool { return !f.ZoneMeets(zone, terms) })
	}
	if allowed(podview.UnnamedZone) {
		return backlog.OtherZones{NotIn: sets.List(known)}, true
	}
	named := sets.New[string]()
	for _, r := range slices.Concat(slices.Concat(all...)...) {
		for _, value := range r.Values {
			if !known.Has(value) && f.Topology.Domains(r.Key).Named(value) == nil && allowed(value) {
				named.Insert(value)
			}
		}
	}
	return backlog.OtherZones{In: sets.List(named)}, len(named) > 0
}
