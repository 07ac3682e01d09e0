package rebalance

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

func (r *rehearsal) schedulerOf(m quorum.Member) string {
	if r.optedIn[m.Workload] {
		return sandbox.Ours
	}
	return r.box.Recreated(m.Pod()).Spec.SchedulerName
}

// RollsOut reports whether a change to the member's template makes all of its workload's pods again.
func RollsOut(m quorum.Member) bool {
	return m.Set == nil || m.Set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
}

// againstOptIn says why a workload's template is better left alone, or returns "".
func (r *rehearsal) againstOptIn(workload members.Ref) string {
	for _, m := range r.group.Members {
		switch {
		case m.Workload != workload || m.Pod() == nil:
		case m.Set != nil && members.BelowPartition(m.Set, members.FirstOrdinal(m.Set)):
			return "opting in to zonal-scheduler would stop at the partition of " + workload.String()
		case RollsOut(m) && keepsDataOnNode(m) && (leftOnNode(m) == nil || !r.now.Topology.Home(pinning(m)...).Local()):
			return fmt.Sprintf("opting in to zonal-scheduler restarts every member, which may cost %s its %s", m.Name, diagnosis.List(slices.Concat(leftOnNode(m), lostOnRestart(m.Pod()))))
		}
	}
	return ""
}

// optIn plays the rollout that hands a member's workload to our scheduler, and then the rest of the option.
func (r *rehearsal) optIn(o option, reason string, rest play) (steps []Step, obstacle string, err error) {
	workload, before := o.member.Workload, r.unevenness(o)
	r.optedIn[workload] = true
	defer func() { r.optedIn[workload] = steps != nil }()

	step := Step{Action: OptIn, Member: o.member, Reason: reason}
	for _, m := range slices.Backward(r.group.Members) {
		if m.Workload != workload || m.Health != quorum.Ready || !RollsOut(m) {
			continue
		}
		if back, err := r.restart(m); err != nil || !back {
			return nil, "", err
		}
		step.Loses = lostOnRestart(m.Pod())
	}
	if err := r.survey(); err != nil {
		return nil, "", err
	}
	// Members whose volumes reach a better place go there by themselves.
	r.group = r.now.Again(r.group)
	if change := slices.Compare(r.unevenness(o), before); change < 0 {
		return []Step{step}, "", nil
	} else if change > 0 {
		return nil, "", nil
	}
	if steps, obstacle, err = rest(); steps != nil {
		steps = slices.Insert(steps, 0, step)
	}
	return steps, obstacle, err
}

// restart reports whether a member comes back without preempting.
func (r *rehearsal) restart(m quorum.Member) (bool, error) {
	pod, obstacle, err := r.remake(m, nil)
	if err != nil || obstacle != "" {
		return false, err
	}
	placement, err := r.box.Place(r.ctx, pod)
	if err != nil || placement.Node == nil || placement.Victims != nil {
		return false, err
	}
	return true, r.box.Bind(r.ctx, pod, placement.Node)
}

// unevenness is lower for a group that is more even by zone. For an option that leaves a node, the nodes that it cannot lose come next.
func (r *rehearsal) unevenness(o option) []int {
	squares := 0
	for _, n := range r.layout() {
		squares += n * n
	}
	if !slices.Contains(o.zones, o.member.Zone) {
		return []int{squares}
	}
	return []int{squares, len(r.group.CriticalNodes())}
}
