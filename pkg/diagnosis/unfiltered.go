package diagnosis

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

const rulesUnchecked = "the pod's other rules could not be checked yet"

// The filters give no verdicts on a pod whose claims or selector rule out every node.
// What can be told without them decides whether the remedy for that is enough.

// nextObstacle returns the best of some nodes, and what may keep the pod off it. That is empty if nothing is known to.
func (e *exam) nextObstacle(nodes []int) (best int, obstacle string) {
	if len(nodes) == 0 {
		return reach.None, "no node is one that both the pod and its volumes allow"
	}
	if i := slices.IndexFunc(nodes[:min(len(nodes), nodesAsked)], func(position int) bool { return e.plainObstacle(position) == "" }); i >= 0 {
		return nodes[i], cmp.Or(e.uncheckedRules(), e.seatsUnchecked(nodes[i]), e.capacityUnchecked(nodes[i]))
	}
	return nodes[0], e.nodesAre(nodes[:1]) + " " + e.plainObstacle(nodes[0])
}

func (e *exam) plainObstacle(position int) string {
	node := e.Nodes[position]
	_, tainted := e.Untolerated(position)
	switch {
	case e.isRepelled(position):
		return "ruled out by anti-affinity"
	case e.isCordoned(position):
		return "cordoned"
	case tainted:
		return "tainted"
	case len(node.GetPods()) >= node.GetAllocatable().GetAllowedPodNumber(),
		slices.ContainsFunc(e.requests(), func(r request) bool { return r.amount > r.free(position) }):
		return "short of room"
	case !nodeports.Fits(e.Pod, node):
		return "using the pod's host port"
	case e.mayLackAttachments(position, func(*v1.Pod) bool { return true }):
		return "near the attach limit for volumes"
	}
	return ""
}

// moreFor returns what may keep the pod off all of those nodes that it selects.
func (e *exam) moreFor(nodes []int) string {
	_, obstacle := e.nextObstacle(e.selected(nodes))
	return obstacle
}

// uncheckedRules is empty unless the pod has a rule that only its filter can judge.
func (e *exam) uncheckedRules() string {
	if e.hasCaps() || len(e.Info.GetRequiredAffinityTerms()) > 0 || slices.ContainsFunc(skew.Hard(e.View), func(c skew.Constraint) bool { return !c.Returns() }) {
		return rulesUnchecked
	}
	if i := slices.IndexFunc(e.Claims, func(claim reach.Claim) bool {
		class := e.classOf(claim)
		return claim.IsNew() && class != nil && !immediate(class) && (static(class) || len(class.AllowedTopologies) > 0)
	}); i >= 0 {
		return "claim " + e.Claims[i].Name + " needs a volume there"
	}
	return ""
}

// hasCaps counts one that cannot be read.
func (e *exam) hasCaps() bool {
	caps, err := limits.CapsOf(e.Pod)
	return err != nil || caps != limits.Caps{}
}

// hasWideRules reports whether a rule of the pod's could refuse a node that is empty.
func (e *exam) hasWideRules() bool {
	return e.caps().PerZone > 0 || len(e.Info.GetRequiredAffinityTerms()) > 0 || slices.ContainsFunc(e.ruleKeys(), func(key string) bool { return key != v1.LabelHostname })
}

// firstNode returns the way to add a node in one of some zones, or in any, where the pod can use none so far.
func (e *exam) firstNode(zones []string) []Alternative {
	ways := e.adding(NewNodes{Count: 1, Zones: zones, Labels: e.ruleLabels(reach.None)}, e.Topology.Home().Nodes)
	if len(ways) == 0 {
		return nil
	}
	// A zone that has no node has nothing that a spread constraint, a cap or an anti-affinity would count.
	isEmpty := len(zones) > 0 && !slices.ContainsFunc(zones, func(zone string) bool { return e.Topology.Zones().Named(zone) != nil })
	if len(e.Info.GetRequiredAffinityTerms()) > 0 || (e.hasWideRules() && !isEmpty) || e.hasAllowedTopologies() {
		ways[0] = ways[0].but(rulesUnchecked)
	}
	return []Alternative{ways[0].but(e.newNodeIsWanted())}
}

func (e *exam) hasAllowedTopologies() bool {
	return slices.ContainsFunc(e.Claims, func(claim reach.Claim) bool {
		class := e.classOf(claim)
		return claim.IsNew() && class != nil && len(class.AllowedTopologies) > 0
	})
}
