package quorum

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	storage "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Judged returns the groups as their risks are judged: those of a family that are each confined to one zone, as racks are,
// and that have the same role, become one.
func (s Survey) Judged(groups []Group) (judged []Group) {
	relatives := map[members.Ref][]Group{}
	for _, g := range groups {
		if family := g.Family(); family.Name != "" {
			if role := g.role(); role != "" {
				family.Name += "/" + role
			}
			relatives[family] = append(relatives[family], g)
		}
	}
	merged := map[members.Ref]*Group{}
	for family, parts := range relatives {
		if len(parts) > 1 {
			parts = slices.DeleteFunc(parts, func(g Group) bool { return !s.confined(g) })
		}
		whole := &Group{Ref: family}
		for i := 0; len(parts) > 1 && i < len(parts); i++ {
			whole.Parts, whole.Members, merged[parts[i].Ref] = append(whole.Parts, parts[i].Ref), append(whole.Members, parts[i].Members...), whole
		}
	}
	for _, g := range groups {
		if whole := merged[g.Ref]; whole == nil {
			judged = append(judged, g)
		} else if whole.Parts[0] == g.Ref {
			judged = append(judged, *whole)
		}
	}
	return judged
}

// Family is zero if the group has none.
func (g Group) Family() members.Ref {
	if i := slices.IndexFunc(g.Members, func(m Member) bool { return m.Family.Name != "" }); i >= 0 {
		return g.Members[i].Family
	}
	return members.Ref{}
}

// role tells apart the groups of a family that share no data and no quorum, such as Mimir's ingesters and compactors.
func (g Group) role() string {
	var podLabels map[string]string
	if m := g.Members[0]; m.Set != nil {
		podLabels = m.Set.Spec.Template.Labels
	} else if m.Pod() != nil {
		podLabels = m.Pod().Labels
	}
	if podLabels["elasticsearch.k8s.elastic.co/node-master"] == "true" {
		return "masters"
	}
	// Charts call the copies of one database components too.
	if component := podLabels["app.kubernetes.io/component"]; !slices.Contains([]string{"primary", "master", "secondary", "replica", "read", "arbiter"}, component) {
		return component
	}
	return ""
}

// confined reports whether the group stays in one zone: it is a StatefulSet of one with a disk, or its affinity, node selection or StorageClass keeps it there.
func (s Survey) confined(g Group) bool {
	held := g.ByZone()
	i := slices.IndexFunc(g.Members, func(m Member) bool { return m.Health != "" && (m.Pod() != nil || m.Set != nil) })
	if i < 0 || len(held) > 1 {
		return false
	}
	m, pod := g.Members[i], g.Members[i].Pod()
	if pod == nil {
		pod = members.PodOf(m.Set, m.Ordinal)
	}
	single := g.Kind == members.KindStatefulSet && g.Count().Size == 1 && slices.ContainsFunc(m.Claims, reach.Claim.Restricted)
	if single || g.Together || slices.ContainsFunc(fwk.GetPodAffinityTerms(pod.Spec.Affinity), func(term v1.PodAffinityTerm) bool {
		return slices.Contains(s.Settings.ZoneKeys, term.TopologyKey)
	}) {
		return true
	}
	selection := nodeaffinity.GetRequiredNodeAffinity(pod)
	allowed := func(position int) bool {
		node := s.Topology.Node(position)
		selected, _ := selection.Match(node) // a term that cannot be parsed matches nothing
		return selected && !slices.ContainsFunc(m.Claims, func(claim reach.Claim) bool {
			class, err := s.Informers.Storage().V1().StorageClasses().Lister().Get(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim))
			return err == nil && !v1helper.MatchTopologySelectorTerms(class.AllowedTopologies, node.Labels)
		})
	}
	zones, open := s.Topology.Zones().Nodes, 0
	for _, nodes := range zones {
		if slices.ContainsFunc(nodes, allowed) {
			open++
		}
	}
	return open <= 1 && open < len(zones)
}
