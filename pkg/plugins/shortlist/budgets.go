package shortlist

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// overBudget returns the pods below a priority whose eviction would break a budget, once all such pods of their node are evicted.
// That is how upstream tells which to spare first.
func overBudget(c *cycle.Cycle, budgets []*policyv1.PodDisruptionBudget, below int32) sets.Set[fwk.PodInfo] {
	over := sets.New[fwk.PodInfo]()
	for _, budget := range budgets {
		// Upstream passes over a selector that is empty or cannot be parsed, and a pod without labels.
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || selector.Empty() {
			continue
		}
		covered := c.Pods.Find(snapshot.Query{Term: catalog.InNamespace(budget.Namespace, selector)})
		for i, position := range covered.Keys {
			allowed := int(budget.Status.DisruptionsAllowed)
			if len(covered.Values[i]) <= allowed {
				continue
			}
			for _, victim := range c.Preemptible(position, below) {
				if !slices.ContainsFunc(covered.Values[i], func(placed *snapshot.Placed) bool { return placed.Info() == victim.Info }) {
					continue
				}
				pod := victim.Info.GetPod()
				if _, counted := budget.Status.DisruptedPods[pod.Name]; !counted && len(pod.Labels) > 0 {
					if allowed--; allowed < 0 {
						over.Insert(victim.Info)
					}
				}
			}
		}
	}
	return over
}
