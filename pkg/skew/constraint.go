// Package skew collects what a topology spread constraint counts, absent members included.
package skew

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Constraint is one of a pod's topology spread constraints.
type Constraint struct {
	v1.TopologySpreadConstraint
	Domains *reach.Domains

	view *podview.View
	// peers are the divisions of the constraints that are judged together: a node must be in each.
	peers []*reach.Domains
}

// Hard returns the pod's DoNotSchedule constraints.
func Hard(view *podview.View) []Constraint { return hardAmong(view, view.SpreadConstraints) }

func hardAmong(view *podview.View, stated []v1.TopologySpreadConstraint) []Constraint {
	return Of(view, slices.DeleteFunc(slices.Clone(stated), func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != v1.DoNotSchedule }))
}

// StockRefusesReturn reports whether only the rule on returns lets the pod go home. Stock also sees the constraints that are derived from caps.
func StockRefusesReturn(view *podview.View) bool {
	return slices.ContainsFunc(hardAmong(view, view.Pod.Spec.TopologySpreadConstraints), func(c Constraint) bool {
		if !c.Returns() {
			return false
		}
		census, err := c.Census(false)
		return err == nil && census.Skew(view.OwnHome.Nodes[0]) > int(c.MaxSkew)
	})
}

// Of returns constraints that are judged together.
func Of(view *podview.View, stated []v1.TopologySpreadConstraint) []Constraint {
	constraints, peers := make([]Constraint, len(stated)), make([]*reach.Domains, len(stated))
	for i, c := range stated {
		peers[i] = view.Topology.Domains(c.TopologyKey)
		constraints[i] = Constraint{c, peers[i], view, peers}
	}
	return constraints
}

// Returns reports whether the pod is going back to a domain that its own volume has fixed.
func (c Constraint) Returns() bool {
	return !c.view.Settings.EnforceSpreadOnReturn && c.view.OwnHome.Fixes(c.TopologyKey)
}

// Includes reports whether the constraint takes a node into account.
func (c *Constraint) Includes(position int) bool {
	for _, peer := range c.peers {
		if peer.Of[position] == reach.None {
			return false
		}
	}
	if ptr.Deref(c.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
		if _, tainted := c.view.Untolerated(position); tainted {
			return false
		}
	}
	return ptr.Deref(c.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyIgnore || c.view.Selects(position)
}

// DomainsWanted returns minDomains.
func (c Constraint) DomainsWanted() int { return int(ptr.Deref(c.MinDomains, 1)) }
