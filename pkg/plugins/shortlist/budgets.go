package shortlist

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// countOverBudget raises the estimates of the nodes on which any victim would break a budget.
func countOverBudget(c *cycle.Cycle, estimates []estimate, budgets []*policyv1.PodDisruptionBudget) {
	protected := map[fwk.PodInfo]bool{}
	for _, budget := range budgets {
		// Upstream passes over a selector that is empty or cannot be parsed, and a pod without labels.
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || selector.Empty() || budget.Status.DisruptionsAllowed > 0 || len(budget.Status.DisruptedPods) > 0 {
			continue
		}
		for placed := range c.Pods.Find(snapshot.Query{Term: catalog.InNamespace(budget.Namespace, selector)}).All {
			protected[placed.Info()] = len(placed.Info().GetPod().Labels) > 0
		}
	}
	for i := range estimates {
		e := &estimates[i]
		if !slices.ContainsFunc(c.Preemptible(e.position, corehelpers.PodPriority(c.Pod)), func(pod snapshot.Victim) bool { return !protected[pod.Info] }) {
			e.cost.overBudget = max(e.cost.overBudget, e.cost.victims)
		}
	}
}
