package plugins

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// PreemptionOf returns a profile's DefaultPreemption, or nil.
func PreemptionOf(fw framework.Framework) *defaultpreemption.DefaultPreemption {
	for _, plugin := range fw.PreEnqueuePlugins() {
		if stock, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			return stock
		}
	}
	return nil
}

// SpareVictims limits what a pod may preempt for its zone's sake, when it could run in another without preempting.
// An even group is not worth a broken disruption budget, or a victim that its own volume keeps from running elsewhere.
func (p *Profile) SpareVictims(stock *defaultpreemption.DefaultPreemption) {
	eligible := stock.IsEligiblePod
	stock.IsEligiblePod = func(node fwk.NodeInfo, victim fwk.PodInfo, preemptor *v1.Pod) bool {
		if p.hasFallback(preemptor) {
			if m, _ := p.Index.MemberOf(victim.GetPod()); m != nil && slices.ContainsFunc(m.Claims, reach.Claim.Restricted) {
				return false
			}
		}
		return eligible(node, victim, preemptor)
	}
	stock.Evaluator.Interface = withinBudgets{stock.Evaluator.Interface, p}
}

func (p *Profile) hasFallback(pod *v1.Pod) bool {
	r := p.refused.Load()
	return r != nil && r.Pod.UID == pod.UID && len(r.fallbacks) > 0
}

type withinBudgets struct {
	preemption.Interface
	profile *Profile
}

func (w withinBudgets) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo, budgets []*policyv1.PodDisruptionBudget) ([]*v1.Pod, int, *fwk.Status) {
	victims, overBudget, status := w.Interface.SelectVictimsOnNode(ctx, state, pod, node, budgets)
	if overBudget > 0 && w.profile.hasFallback(pod) {
		return nil, 0, fwk.NewStatus(fwk.Unschedulable, "node(s) had victims that a PodDisruptionBudget protects")
	}
	return victims, overBudget, status
}
