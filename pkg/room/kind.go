package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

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
	// repellers are the placed pods that it conflicts with. attractors satisfy its required affinity, if it has one.
	repellers, attractors podsByDomain
	// onNode and inZone count the group's placed members, if it has caps.
	onNode, inZone map[int]int
	conflicts      map[*kind][]*reach.Domains
}

type podsByDomain map[*reach.Domains]map[int][]*snapshot.Placed

// add leaves out a terminating pod.
func (p podsByDomain) add(domains *reach.Domains, placed *snapshot.Placed) {
	if p[domains] == nil {
		p[domains] = map[int][]*snapshot.Placed{}
	}
	if domain := domains.Of[placed.Position()]; domain != reach.None && placed.Info().GetPod().DeletionTimestamp == nil {
		p[domains][domain] = append(p[domains][domain], placed)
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
		n.needs[key.needs] = newNeeds(n.view.Moment, m.Template)
	}
	k := &kind{needs: n.needs[key.needs], info: m.Template, group: m.Group, repellers: podsByDomain{}, conflicts: map[*kind][]*reach.Domains{}}
	for pods, topologyKey := range n.view.Repellers(m.Template) {
		for placed := range pods.All {
			k.repellers.add(n.view.Topology.Domains(topologyKey), placed)
		}
	}
	if terms := m.Template.GetRequiredAffinityTerms(); len(terms) > 0 {
		k.attractors = attractorsOf(n.view, m.Template.GetPod(), terms)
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
		n.self = &kind{needs: newNeeds(n.view.Moment, n.view.Info), info: n.view.Info, group: n.view.Self.Group, conflicts: map[*kind][]*reach.Domains{}}
		// Stock may admit a request for an extended resource that the node does not list, by DRA or by ignoring it.
		n.self.requests = slices.DeleteFunc(n.self.requests, func(r request) bool { return util.IsScalarResourceName(r.name) })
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

func attractorsOf(view *podview.View, pod *v1.Pod, terms []fwk.AffinityTerm) podsByDomain {
	attractors := podsByDomain{}
	for placed := range view.Attractors(terms).All {
		for _, term := range terms {
			attractors.add(view.Topology.Domains(term.TopologyKey), placed)
		}
	}
	// The first pod of a set that attracts itself may go anywhere. Any other has nowhere to go.
	if first := view.Topology.Domains(terms[0].TopologyKey); len(attractors[first]) == 0 {
		if view.Satisfies(pod, terms) {
			return nil
		}
		attractors[first] = nil
	}
	return attractors
}

// suitsPlacedPods judges a node by the kind's required affinity and anti-affinity, once the node's pods below a priority are gone.
func (k *kind) suitsPlacedPods(position int, staysFrom int32) bool {
	stays := func(placed *snapshot.Placed) bool {
		return placed.Position() != position || corehelpers.PodPriority(placed.Info().GetPod()) >= staysFrom
	}
	for domains, pods := range k.repellers {
		if slices.ContainsFunc(pods[domains.Of[position]], stays) {
			return false
		}
	}
	for domains, pods := range k.attractors {
		if pods[domains.Of[position]] == nil {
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
