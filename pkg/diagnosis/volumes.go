package diagnosis

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

const rebuildRemedy = "delete the claim and the pod to rebuild the member elsewhere, if its data can be lost"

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
	for _, claim := range e.tying() {
		if len(e.Topology.Home(claim).Nodes) == 0 {
			return e.unreachable(claim).withNote(e.immediateNote())
		}
	}
	return e.blameImmediate(Finding{Cause: VolumesShareNoZone, Evidence: e.ties() + ", and no node reaches them all",
		Remedy: "restore one of the claims from a snapshot beside the other, or delete it if its data can be lost"})
}

func (e *exam) unreachable(claim reach.Claim) Finding {
	if claim.Tie == reach.Chosen {
		return Finding{Cause: VolumeNodeGone, Evidence: fmt.Sprintf("the volume of claim %s was ordered on node %s, which is gone", claim.Name, claim.Node),
			Remedy: fmt.Sprintf("remove the annotation %s from the claim", storage.AnnSelectedNode)}
	}
	demands := claim.Demands()
	needs := fmt.Sprintf("volume %s of claim %s needs a node with %s", claim.Volume.Name, claim.Name, describeTerms(demands))
	unmet := slices.DeleteFunc(slices.Concat(demands...), func(r v1.NodeSelectorRequirement) bool {
		return r.Operator != v1.NodeSelectorOpIn || slices.ContainsFunc(r.Values, func(value string) bool { return e.Topology.Domains(r.Key).Named(value) != nil })
	})
	for _, r := range unmet {
		for _, value := range r.Values {
			if keys := e.Topology.KeysWithValue(value); len(keys) > 0 && value != "" {
				return Finding{Cause: TopologyLabelMissing,
					Evidence: fmt.Sprintf("%s; no node has that label, but the value %s is under %s on %s", needs, value, List(keys), e.nodes(e.Topology.Domains(keys[0]).Named(value))),
					Remedy:   fmt.Sprintf("label those nodes %s=%s, or run the storage driver that does", r.Key, value)}
			}
		}
	}
	for _, r := range unmet {
		if name := strings.ToLower(path.Base(r.Key)); strings.Contains(name, "node") || strings.Contains(name, "host") {
			return Finding{Cause: VolumeNodeGone, Evidence: needs + ", and that node is gone", Remedy: "bring the node back, or " + rebuildRemedy}
		}
		if len(e.Topology.Domains(r.Key).Names) == 0 {
			return Finding{Cause: TopologyLabelMissing, Evidence: needs + ", and no node has the label " + r.Key + " at all",
				Remedy: "run the storage driver that sets the label, or add a node that has it"}
		}
	}
	if len(unmet) == 0 && len(claim.Volume.Labels) > 0 {
		needs += " that also fits the volume's zone labels"
	}
	return Finding{Cause: VolumeZoneHasNoNode, Evidence: needs + ", and there is none", Remedy: "add a node there, or " + rebuildRemedy}
}

func (e *exam) noneSelected() Finding {
	if len(e.Nodes) == 0 {
		return Finding{Cause: NoNodeSelected, Evidence: "the cluster has no node", Remedy: "add a node"}
	}
	wants := e.nodeAffinity()
	if !e.Home.Tied() {
		return Finding{Cause: NoNodeSelected, Evidence: "no node matches the pod's " + wants, Remedy: "add or label such a node, or change the pod template"}
	}
	return e.blameImmediate(Finding{Cause: AffinityExcludesVolume,
		Evidence: fmt.Sprintf("%s, and no node there matches the pod's %s", e.ties(), wants),
		Remedy:   "widen the pod template's node affinity or add a matching node there, or " + rebuildRemedy})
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
		var alternatives [][]v1.NodeSelectorRequirement
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			alternatives = append(alternatives, slices.Concat(term.MatchExpressions, term.MatchFields))
		}
		affinity = "node affinity (" + describeTerms(alternatives[:min(len(alternatives), namesInAList)]) + ")"
	}
	return join(" and ", selector, affinity)
}
