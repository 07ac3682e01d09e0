package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// ties says where the pod's volumes hold it.
func (e *exam) ties() string {
	byPlace := map[string][]string{}
	for _, claim := range e.tying() {
		place := Place(e.Topology, claim)
		if claim.Tie == reach.Cloning {
			place = "to be cloned from claim " + claim.CloneSource() + " " + place
		}
		byPlace[place] = append(byPlace[place], claim.Name)
	}
	var parts []string
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		claims := byPlace[place]
		parts = append(parts, fmt.Sprintf(plural(len(claims), "the volume of claim %s is %s", "the volumes of claims %s are %s"), List(claims), place))
	}
	return strings.Join(parts, ", ")
}

func (e *exam) noHome() Finding {
	tying := e.tying()
	for _, claim := range tying {
		if len(e.Topology.Home(claim).Nodes) == 0 {
			return e.unreachable(claim).withNote(e.immediateNote())
		}
	}
	kept, apart := tying[:1:1], Step{Action: CopyClaims}
	for _, claim := range tying[1:] {
		if e.Topology.Home(kept...).Overlaps(e.Topology.Home(claim)) {
			kept = append(kept, claim)
		} else {
			apart.Objects = append(apart.Objects, claimObject(claim))
		}
	}
	home := e.Topology.Home(kept...)
	best, more := e.nextObstacle(e.selected(home.Nodes))
	if best == reach.None {
		best = home.Nodes[0]
	}
	if apart.Zones = domainNames(e.Topology.Zones(), []int{best}); home.Local() || apart.Zones == nil {
		apart.Zones, apart.Labels = nil, term{equals(v1.LabelHostname, e.Topology.Node(best).Labels[v1.LabelHostname])}
	}
	finding := Finding{Cause: VolumesShareNoZone, Evidence: e.ties() + ", and no node reaches them all", Alternatives: []Alternative{do(apart).but(more)}}
	return e.blameImmediate(e.orRebuild(finding, tying...))
}

// unreachable is for a claim whose volume no node can use.
func (e *exam) unreachable(claim reach.Claim) Finding {
	others := e.Topology.Home(slices.DeleteFunc(e.tying(), func(other reach.Claim) bool { return other.SamePlace(claim) })...)
	if claim.Tie == reach.Chosen {
		release := on(ReleaseClaim)
		for _, other := range e.tying() {
			if other.SamePlace(claim) {
				release.Objects = append(release.Objects, claimObject(other))
			}
		}
		return Finding{Cause: VolumeNodeGone, Evidence: fmt.Sprintf("the volume of claim %s was ordered on node %s, which is gone", claim.Name, claim.Node),
			Objects: []Object{nodeNamed(claim.Node)}, Alternatives: []Alternative{do(release).but(e.moreFor(others.Nodes))}}
	}
	demands := claim.Demands()
	needs := fmt.Sprintf("volume %s of claim %s needs a node with %s", claim.Volume.Name, claim.Name, describeTerms(demands))
	if finding, ok := e.underAnotherKey(needs, demands, others); ok {
		return finding
	}
	unmet := slices.DeleteFunc(slices.Concat(demands...), func(r v1.NodeSelectorRequirement) bool {
		return !isList(r) || slices.ContainsFunc(r.Values, func(value string) bool { return e.Topology.Domains(r.Key).Named(value) != nil })
	})
	if gone := valuesOf(unmet, e.listsNodes); len(gone) > 0 {
		return e.nodesGone(claim, needs, gone, others)
	}
	zones := valuesOf(slices.Concat(demands...), func(r v1.NodeSelectorRequirement) bool { return isList(r) && e.namesZone(r.Key) })
	finding := Finding{Cause: VolumeZoneHasNoNode, Alternatives: e.firstNode(zones)}
	for _, r := range unmet {
		if len(e.Topology.Domains(r.Key).Names) == 0 && len(e.Nodes) > 0 {
			finding.Cause, finding.Evidence = TopologyLabelMissing, needs+", and no node has the label "+r.Key+" at all"
			return finding.withNote("A storage driver sets such a label on the nodes that can use its volumes, so check that it runs")
		}
	}
	if len(unmet) == 0 && len(claim.Volume.Labels) > 0 {
		needs += " that also fits the volume's zone labels"
	}
	finding.Evidence = needs + ", and there is none"
	return e.orRebuild(finding, claim)
}

// valuesOf returns the values of the requirements that pass a test, sorted.
func valuesOf(requirements term, passes func(v1.NodeSelectorRequirement) bool) (values []string) {
	for _, r := range requirements {
		if passes(r) {
			values = append(values, r.Values...)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// nodesGone is for a volume that lists nodes by name. others is what the pod's other volumes reach.
func (e *exam) nodesGone(claim reach.Claim, needs string, gone []string, others *reach.Set) Finding {
	restore := on(RestoreNode)
	for _, name := range gone {
		restore.Objects = append(restore.Objects, nodeNamed(name))
	}
	back := do(restore)
	if others.Tied() || e.hasWideRules() {
		back = back.but(rulesUnchecked)
	}
	finding := Finding{Cause: VolumeNodeGone, Objects: slices.Clone(restore.Objects), Evidence: needs + ", and that node is gone", Alternatives: []Alternative{back}}
	// One term may name the one node under several keys.
	if demands := claim.Demands(); len(gone) == 1 || (len(demands) == 1 && !slices.ContainsFunc(demands[0], func(r v1.NodeSelectorRequirement) bool { return e.listsNodes(r) && len(r.Values) > 1 })) {
		return e.orRebuild(finding, claim)
	}
	volume := volumeObject(claim.Volume.Name)
	update := do(on(UpdateVolumeNodes, volume)).but("the pod must fit on one of those")
	if !reach.Retained(claim.Volume) {
		update = do(on(RetainVolume, volume)).then(update)
	}
	finding.Cause, finding.Alternatives = VolumeNodesRetired, []Alternative{update, back}
	finding.Evidence = fmt.Sprintf("replicated volume %s of claim %s lists only nodes that are gone: %s", volume.Name, claim.Name, List(gone))
	return finding.withNote("The data may be fine: a storage system moves replicas to other nodes without updating the volume's node affinity")
}

func (e *exam) noneSelected() Finding {
	if len(e.Nodes) == 0 {
		return Finding{Cause: NoNodeSelected, Evidence: "the cluster has no node", Alternatives: e.firstNode(nil)}
	}
	best, more := e.nextObstacle(e.Home.Nodes)
	wants, widen := e.nodeAffinity(), do(on(WidenNodeAffinity, e.node(best))).but(more)
	if !e.Home.Tied() {
		return Finding{Cause: NoNodeSelected, Evidence: "no node matches the pod's " + wants, Alternatives: append(e.firstNode(nil), widen)}
	}
	finding := Finding{Cause: AffinityExcludesVolume, Evidence: fmt.Sprintf("%s, and no node there matches the pod's %s", e.ties(), wants),
		Alternatives: append(e.firstNode(domainNames(e.Topology.Zones(), e.Home.Nodes)), widen)}
	return e.blameImmediate(e.orRebuild(finding, e.tying()...))
}

func (e *exam) nodeAffinity() string {
	var selector, affinity string
	var labels []string
	for key, value := range e.Pod.Spec.NodeSelector {
		labels = append(labels, key+"="+value)
	}
	if len(labels) > 0 {
		selector = "nodeSelector (" + List(labels) + ")"
	}
	if a := e.Pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		var alternatives []term
		for _, t := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			alternatives = append(alternatives, slices.Concat(t.MatchExpressions, t.MatchFields))
		}
		affinity = "node affinity (" + describeTerms(alternatives[:min(len(alternatives), namesInAList)]) + ")"
	}
	return join(" and ", selector, affinity)
}
