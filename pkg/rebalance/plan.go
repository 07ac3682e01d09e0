// Package rebalance finds the fewest steps that even a group out. It has no placement rules of its own:
// each step is rehearsed in the sandbox, on the scheduler that the group really uses.
package rebalance

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Action is what a step does.
type Action string

const (
	// Confirm asks for something that the API does not say.
	Confirm Action = "Confirm"
	// OptIn hands the member's workload to zonal-scheduler.
	OptIn Action = "OptIn"
	// AddNode adds a node like the member's own.
	AddNode Action = "AddNode"
	// Move deletes only the member's pod.
	Move Action = "Move"
	// Rebuild deletes the claims that hold the member in place, and its pod.
	Rebuild Action = "Rebuild"
)

// Step is one thing for an operator to do.
type Step struct {
	Action Action
	// Member is the one that moves, or that the step prepares for.
	Member quorum.Member
	// To holds the zones in which the member may land, or the one that gets the node. It is empty on a cluster without zones.
	To []string
	// Reason is what to confirm, or why the member cannot go without this step.
	Reason string
	// Like is the node that an added one copies. NewZone is true if the zone has no node yet, so that its name is made up.
	Like    *v1.Node
	NewZone bool
	// Claims are those that a rebuild replaces.
	Claims []reach.Claim
	// Loses names the data outside the claims that does not come along.
	Loses []string
	// LosesData is true if that may be all the data that it has.
	LosesData bool
	// NoWayBack is true if the member's scheduler would not take it back to its old volume today.
	NoWayBack bool
}

// Relocates reports whether the step is a move or a rebuild.
func (s Step) Relocates() bool { return s.Action == Move || s.Action == Rebuild }

// Destination says where a move or a rebuild takes the member.
func (s Step) Destination() string {
	if len(s.To) == 0 || slices.Equal(s.To, []string{s.Member.Zone}) {
		return "another node"
	}
	return strings.Join(s.To, " or ")
}

// Plan has neither steps nor an obstacle if the group is as even as it can be.
type Plan struct {
	Group quorum.Group
	Steps []Step
	// Before and After count the members in each zone.
	Before, After map[string]int
	// Obstacle says why the plan goes no further.
	Obstacle string
	// Unrehearsed is true if steps might help, and the planner has reached its limit of groups.
	Unrehearsed bool
}

// Limits bound the groups that a planner rehearses for, and the steps that it finds for each. Zero is no bound.
type Limits struct{ Groups, Steps int }

// Planner leaves its sandbox as it found it.
type Planner struct {
	box       *sandbox.Sandbox
	limits    Limits
	rehearsed int
	// families holds the groups that must be whole before any of them loses a copy.
	families map[members.Ref][]quorum.Group
}

// NewPlanner takes all the groups of the namespaces that it will plan for.
func NewPlanner(box *sandbox.Sandbox, groups []quorum.Group, limits Limits) *Planner {
	p := &Planner{box: box, limits: limits, families: map[members.Ref][]quorum.Group{}}
	for _, g := range groups {
		if family := g.Family(); family.Name != "" {
			p.families[family] = append(p.families[family], g)
		}
	}
	return p
}

// Plan evens out a stateful group. Given a member's name, it finds that member's step only, which may be to give up a volume that is out of reach.
func (p *Planner) Plan(ctx context.Context, group quorum.Group, only string) (*Plan, error) {
	r := &rehearsal{Planner: p, ctx: ctx, group: group, only: only, optedIn: map[members.Ref]bool{}}
	if err := r.survey(); err != nil {
		return nil, err
	}
	plan := &Plan{Group: group, Before: r.layout(), After: r.layout()}
	asked := slices.IndexFunc(group.Members, func(m quorum.Member) bool { return m.Name == only })
	lost := asked >= 0 && group.Members[asked].Health == quorum.Missing
	switch {
	case lost:
		// One dead node can take a member from each group of a family, and they must not wait for one another.
		plan.Obstacle = p.unhealthy(group, only)
	case asked >= 0 && group.Members[asked].Health == quorum.Unready:
		plan.Obstacle = stillBound(group.Members[asked])
	case group.Parts != nil && len(group.CriticalZones())+len(group.CriticalNodes()) > 0:
		plan.Obstacle = "it is made of groups that each stay in one zone, and members are moved only within a group; it takes equal groups in three zones"
	case group.Parts != nil || group.Together || len(r.options()) == 0:
		return plan, nil
	default:
		plan.Obstacle = p.Degraded(group)
	}
	if plan.Obstacle != "" {
		return plan, nil
	}
	if p.rehearsed++; p.limits.Groups > 0 && p.rehearsed > p.limits.Groups {
		plan.Unrehearsed = true
		return plan, nil
	}
	err := p.box.WhatIf(ctx, func() (bool, error) {
		if lost {
			return false, r.replace(plan, group.Members[asked])
		}
		return false, r.evenOut(plan)
	})
	confirmPresumed(plan)
	return plan, err
}

// confirmPresumed covers what Degraded cannot see: an operator's member without a pod may be down, or removed for good.
func confirmPresumed(plan *Plan) {
	presumed := plan.Group.Presumed()
	if len(presumed) > 0 && len(plan.Steps) > 0 {
		reason := are(presumed) + " removed for good, and not down: there is a claim without a pod"
		plan.Steps = slices.Insert(plan.Steps, 0, Step{Action: Confirm, Member: presumed[0], Reason: reason})
	}
}

// evenOut ends, because each step that it takes leaves the group more even.
func (r *rehearsal) evenOut(plan *Plan) error {
	for {
		steps, obstacles, err := r.nextSteps()
		plan.Steps, plan.After = append(plan.Steps, steps...), r.layout()
		if steps == nil {
			plan.Obstacle = strings.Join(obstacles[:min(len(obstacles), obstaclesTold)], "; ")
		}
		if err != nil || steps == nil || r.only != "" || (r.limits.Steps > 0 && len(plan.Steps) >= r.limits.Steps) {
			return err
		}
	}
}

const obstaclesTold = 2

// nextSteps takes the first option that works, or says what is against each.
func (r *rehearsal) nextSteps() (steps []Step, obstacles []string, err error) {
	tried := map[likeness]bool{}
	for _, o := range r.options() {
		obstacle := r.unmovable(o)
		if obstacle == "" && !tried[o.likeness()] {
			tried[o.likeness()] = true
			if steps, obstacle, err = r.attempt(o); err != nil || steps != nil {
				return steps, nil, err
			}
		}
		if obstacle != "" && !slices.Contains(obstacles, obstacle) {
			obstacles = append(obstacles, obstacle)
		}
	}
	return nil, obstacles, nil
}
