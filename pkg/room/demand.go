package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Demand is what a pod takes of a node, for callers that make plans of their own.
type Demand struct {
	Info  fwk.PodInfo
	needs *needs
}

// DemandOf reads a pod.
func DemandOf(at seats.Moment, info fwk.PodInfo) Demand { return Demand{info, newNeeds(at, info)} }

// Readiness says how far a node is from taking the pod, room aside.
func (d Demand) Readiness(position int) snapshot.Readiness { return d.needs.access.Readiness(position) }

// FitsOn reports whether the pod fits beside the node's own pods and some others.
func (d Demand) FitsOn(node fwk.NodeInfo, others ...Demand) bool {
	return d.needs.fitsOn(node, needsOf(others))
}

// Copies counts how many such pods fit there.
func (d Demand) Copies(node fwk.NodeInfo, others ...Demand) int {
	if !d.FitsOn(node, others...) {
		return 0
	}
	copies, planned := node.GetAllocatable().GetAllowedPodNumber()-len(node.GetPods())-len(others), needsOf(others)
	for _, r := range d.needs.requests {
		copies = min(copies, int(free(node, r.name, planned)/r.amount))
	}
	if len(d.needs.ports) > 0 {
		return 1
	}
	return copies
}

// FreeShare returns the part of the node that is free there, in the scarcest of the resources that the pod requests.
func (d Demand) FreeShare(node fwk.NodeInfo, others ...Demand) float64 {
	share, planned := 1.0, needsOf(others)
	for _, r := range d.needs.requests {
		share = min(share, float64(free(node, r.name, planned))/float64(max(1, snapshot.Amount(node.GetAllocatable(), r.name))))
	}
	return share
}

func needsOf(demands []Demand) []*needs {
	all := make([]*needs, len(demands))
	for i, d := range demands {
		all[i] = d.needs
	}
	return all
}

// KeepsToItself reports whether two pods like this one cannot share a node.
func KeepsToItself(info fwk.PodInfo) bool {
	pod := info.GetPod()
	caps, _ := limits.CapsOf(pod) // a pod with an unreadable cap is told so itself
	return caps.PerNode == 1 || caps.PerZone == 1 || len(util.GetHostPorts(pod)) > 0 ||
		catalog.AnyMaySelect(info.GetRequiredAntiAffinityTerms(), pod) ||
		slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
			return limits.IsCap(c) && c.MaxSkew == 1
		})
}
