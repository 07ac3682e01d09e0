// Package runbook turns plans for evening groups out into steps to follow, with commands to paste.
package runbook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Request says what to plan for. Without a group or a member, that is every stateful group.
type Request struct {
	Namespace, Group, Member string
	// Check, if set, takes the place of a plan. It needs Member.
	Check Check
	// ClusterFlags point the printed commands at the cluster that was read. SchedulerFlags repeat the scheduler's arguments.
	ClusterFlags, SchedulerFlags []string
}

// Report is the answer of rebalance. It leaves out the groups that need nothing.
type Report struct {
	Plans []Plan `json:"plans"`

	checked string
}

// Plan is one group's.
type Plan struct {
	Namespace string `json:"namespace"`
	Group     string `json:"group"`
	// Before and After count the members in each zone.
	Before map[string]int `json:"before,omitempty"`
	After  map[string]int `json:"after,omitempty"`
	Steps  []Step         `json:"steps"`
	// Refusal says why there are no steps, or no more.
	Refusal string `json:"refusal,omitempty"`
}

// Step has commands to be run in order, each only if the one before succeeds.
type Step struct {
	Action   rebalance.Action `json:"action"`
	Member   string           `json:"member"`
	Summary  string           `json:"summary"`
	Discards string           `json:"discards"`
	Notes    []string         `json:"notes,omitempty"`
	Commands []string         `json:"commands,omitempty"`
	// WayBack undoes a rebuild. CleanUp deletes its old volumes instead.
	WayBack []string `json:"wayBack,omitempty"`
	CleanUp []string `json:"cleanUp,omitempty"`
}

// Rebalance plans for the groups that a request names.
func Rebalance(ctx context.Context, box *sandbox.Sandbox, request Request, progress func(done, all int)) (*Report, error) {
	survey, err := box.Survey()
	if err != nil {
		return nil, err
	}
	all := survey.Groups(request.Namespace)
	groups, err := request.choose(survey.Judged(all))
	if err != nil {
		return nil, err
	}
	r, planner := &Report{Plans: []Plan{}}, rebalance.NewPlanner(box, all, rebalance.Limits{})
	if request.Check.IsSet() {
		return request.check(ctx, planner, groups[0])
	}
	writer := writer{Request: request, box: box}
	for i, group := range groups {
		progress(i, len(groups))
		plan, err := planner.Plan(ctx, group, request.Member)
		if err != nil {
			return nil, err
		}
		if plan.Steps != nil || plan.Obstacle != "" {
			r.Plans = append(r.Plans, writer.plan(plan))
		}
	}
	return r, nil
}

func (r Request) choose(groups []quorum.Group) ([]quorum.Group, error) {
	named := func(ref members.Ref) bool {
		return ref.Name == r.Group || ref.Path() == strings.Replace(r.Group, "sts/", "statefulset/", 1)
	}
	groups = slices.DeleteFunc(groups, func(g quorum.Group) bool {
		return !g.Stateful() || (r.Group != "" && !named(g.Ref) && !slices.ContainsFunc(g.Parts, named)) ||
			(r.Member != "" && !slices.ContainsFunc(g.Members, func(m quorum.Member) bool { return m.Name == r.Member }))
	})
	var matches []string
	for _, g := range groups {
		matches = append(matches, g.Path()+" in "+g.Namespace)
	}
	asked := strings.TrimSpace(r.Group + " " + r.Member)
	switch {
	case asked != "" && len(groups) == 0:
		return nil, fmt.Errorf("no stateful group matches %q; kubectl zonal status --all lists the groups", asked)
	case asked != "" && len(groups) > 1:
		return nil, fmt.Errorf("%q matches %s; give the namespace and the kind", asked, diagnosis.List(matches))
	}
	return groups, nil
}

// HasFindings reports whether any group needs steps, or cannot have them.
func (r *Report) HasFindings() bool { return len(r.Plans) > 0 }
