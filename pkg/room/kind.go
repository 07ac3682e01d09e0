package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// kind is what a workload's members have in common. It assumes that they have the same anti-affinity and caps.
type kind struct {
	*needs
	info  fwk.PodInfo
	group members.Ref
	caps  limits.Caps
	// repelled holds the domains that placed pods rule out, and attracted the only ones that satisfy its affinity.
	repelled, attracted domainSets
	// onNode and inZone count the group's placed members, if it has caps.
	onNode, inZone map[int]int
	conflicts      map[*kind][]*reach.Domains
}

type domainSets map[*reach.Domains]sets.Set[int]

// add takes the domain of a pod's node, unless the pod is terminating.
func (s domainSets) add(domains *reach.Domains, placed *snapshot.Placed) {
	if s[domains] == nil {
		s[domains] = sets.New[int]()
	}
	if domain := domains.Of[placed.Position()]; domain != reach.None && placed.Info().GetPod().DeletionTimestamp == nil {
		s[domains].Insert(domain)
	}
}

type kindKey struct {
	workload members.Ref
	needs    members.Needs
}

func (n *nodes) kindOf(m *members.Member) *kind {
	key := kindKey{m.Workload, m.Template.Needs}
	if k := n.kinds[key]; k != nil {
		return k
	}
	if n.needs[key.needs] == nil {
		n.needs[key.needs] = newNeeds(n.view, m.Template)
	}
	k := &kind{needs: n.needs[key.needs], info: m.Template, group: m.Group, repelled: domainSets{}, conflicts: map[*kind][]*reach.Domains{}}
	for placed, topologyKey := range n.view.Repellers(m.Template) {
		k.repelled.add(n.view.Topology.Domains(topologyKey), placed)
	}
	if terms := m.Template.GetRequiredAffinityTerms(); len(terms) > 0 {
		k.attracted = attractedTo(n.view, m.Template.GetPod(), terms)
	}
	// A pod with an unreadable cap is told so itself.
	if k.caps, _ = limits.CapsOf(m.Template.GetPod()); k.caps != (limits.Caps{}) {
		k.countGroup(n.view)
	}
	n.kinds[key] = k
	return k
}

// ownKind is the kind of the pod that is being scheduled. The filters judge where it may go.
func (n *nodes) ownKind() *kind {
	if n.self == nil {
		n.self = &kind{needs: newNeeds(n.view, n.view.Info), info: n.view.Info, group: n.view.Self.Group, conflicts: map[*kind][]*reach.Domains{}}
	}
	return n.self
}

func (k *kind) countGroup(view *podview.View) {
	k.onNode, k.inZone = map[int]int{}, map[int]int{}
	for _, m := range view.Index().InGroup(k.group) {
		if location := view.Locate(m); location.State == seats.Present && !m.Is(view.Self) {
			k.onNode[location.Node]++
			k.inZone[location.Zone]++
		}
	}
}

func attractedTo(view *podview.View, pod *v1.Pod, terms []fwk.AffinityTerm) domainSets {
	attracted := domainSets{}
	for placed := range view.Attractors(terms) {
		for _, term := range terms {
			attracted.add(view.Topology.Domains(term.TopologyKey), placed)
		}
	}
	// The first pod of a set that attracts itself may go anywhere. Any other has nowhere to go.
	if first := view.Topology.Domains(terms[0].TopologyKey); len(attracted[first]) == 0 {
		if view.Satisfies(pod, terms) {
			return nil
		}
		attracted[first] = nil
	}
	return attracted
}

// suitsPlacedPods judges a node by the kind's required affinity and anti-affinity with the pods that run.
func (k *kind) suitsPlacedPods(position int) bool {
	for domains, repelled := range k.repelled {
		if repelled.Has(domains.Of[position]) {
			return false
		}
	}
	for domains, attracted := range k.attracted {
		if !attracted.Has(domains.Of[position]) {
			return false
		}
	}
	return true
}

// conflictsWith returns the divisions in which the two kinds must not share a domain.
func (k *kind) conflictsWith(view *podview.View, other *kind) []*reach.Domains {
	found, known := k.conflicts[other]
	if !known {
		for _, key := range slices.Compact(slices.Sorted(view.Conflicts(k.info, other.info))) {
			domains := view.Topology.Domains(key)
			// A seat blocks only a pod that has a choice on the key. One more node would give it a choice of hostname.
			if (k.info != view.Info && other.info != view.Info) || key == v1.LabelHostname || view.Home.HasChoice(domains) {
				found = append(found, domains)
			}
		}
		k.conflicts[other] = found
	}
	return found
}

// roams reports whether the kind has a rule on a key wider than the node, on which a home has several domains.
func (k *kind) roams(topology *reach.Topology, home *reach.Set) bool {
	return (k.caps.PerZone > 0 && home.HasChoice(topology.Zones())) ||
		slices.ContainsFunc(k.info.GetRequiredAntiAffinityTerms(), func(term fwk.AffinityTerm) bool {
			return term.TopologyKey != v1.LabelHostname && home.HasChoice(topology.Domains(term.TopologyKey))
		})
}
