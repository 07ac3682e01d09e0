package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

// withDrainedDomains adds to a finding if a spread constraint rules out nodes only to fill domains that take no pod.
func (e *exam) withDrainedDomains(finding Finding, skewed []int, obstacles []obstacle) Finding {
	census, _ := e.violated(skewed)
	if census == nil || ptr.Deref(census.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
		return finding
	}
	drained := e.drainedDomains(census)
	if len(drained) == 0 {
		return finding
	}
	finding.Objects = append(finding.Objects, e.nodeObjects(few(drained))...)
	finding.Evidence += fmt.Sprintf("; %s %s no pod, but the spread constraint on %s still counts %s as the emptiest domain, because its nodeTaintsPolicy is Ignore",
		e.nodes(drained), plural(len(drained), "takes", "take"), census.TopologyKey, plural(len(drained), "it", "them"))
	allows := e.spreadAllows(func(c *v1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor) })
	if opened := slices.DeleteFunc(slices.Clone(skewed), func(position int) bool { return !allows(position) }); len(opened) > 0 {
		opened, further := e.narrow(slices.DeleteFunc(slices.Clone(obstacles), func(o obstacle) bool { return o.isSpread }), opened)
		finding.Alternatives = append(e.clearing([]Alternative{do(on(HonorTaints))}, further, opened[0]), finding.Alternatives...)
	}
	return finding
}

// drainedDomains returns the nodes of the domains that skew is measured from, if all of those are cordoned or tainted.
func (e *exam) drainedDomains(census *skew.Census) (drained []int) {
	if census.Missing > 0 {
		return nil
	}
	lowest := census.Lowest()
	for domain, nodes := range census.Domains.Nodes {
		for i := 0; int(census.In[domain]) == lowest && i < len(nodes); i++ {
			if _, tainted := e.Untolerated(nodes[i]); !census.Includes(nodes[i]) {
				continue
			} else if !tainted && !e.isCordoned(nodes[i]) {
				return nil
			}
			drained = append(drained, nodes[i])
		}
	}
	return drained
}
