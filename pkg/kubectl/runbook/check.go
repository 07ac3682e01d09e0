package runbook

import (
	"context"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
)

// Check asks whether printed commands are still safe for a member. Each block begins with one, since it can be
// old, pasted twice, or pasted without the steps before it. At most one field is set.
type Check struct {
	// Step is the ID of a move or a rebuild.
	Step string
	// Health asks whether the member's group is whole.
	Health bool
	// WayBack names the volumes that the member is to go back to.
	WayBack []string
}

// IsSet reports whether anything is to be checked.
func (c Check) IsSet() bool { return c.Step != "" || c.Health || c.WayBack != nil }

func (r Request) check(ctx context.Context, planner *rebalance.Planner, group quorum.Group) (*Report, error) {
	var refusal string
	var err error
	switch {
	case r.Check.Health:
		refusal = planner.Degraded(group)
	case r.Check.WayBack != nil:
		member := group.Members[slices.IndexFunc(group.Members, func(m quorum.Member) bool { return m.Name == r.Member })]
		refusal, err = planner.WayBack(ctx, group, member, r.Check.WayBack)
	default:
		refusal, err = r.checkStep(ctx, planner, group)
	}
	if refusal == "" {
		return &Report{Plans: []Plan{}, checked: "It is safe to go on with " + r.Member + "."}, err
	}
	return &Report{Plans: []Plan{{Namespace: group.Namespace, Group: group.String(), Steps: []Step{}, Refusal: refusal}}}, err
}

// checkStep passes only if the step comes first now. What the operator was asked to confirm is for them to know.
func (r Request) checkStep(ctx context.Context, planner *rebalance.Planner, group quorum.Group) (refusal string, err error) {
	plan, err := planner.Plan(ctx, group, r.Member)
	if err != nil {
		return "", err
	}
	steps := slices.DeleteFunc(plan.Steps, func(step rebalance.Step) bool { return step.Action == rebalance.Confirm })
	switch {
	case len(steps) > 0 && !steps[0].Relocates():
		return "an earlier step has not taken effect: " + steps[0].Reason, nil
	case len(steps) > 0 && idOf(steps[0]) == r.Check.Step:
		return "", nil
	case plan.Obstacle != "":
		return plan.Obstacle, nil
	}
	return "the step has been taken already, or the cluster has changed; run kubectl zonal rebalance again", nil
}
