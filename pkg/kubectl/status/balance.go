package status

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
)

// checkBalance finds a layout that one failure would hurt. Its advice is rebalance's plan, in short.
func checkBalance(ctx context.Context, planner *rebalance.Planner, group quorum.Group) (findings []Finding, err error) {
	if !group.Stateful() {
		return nil, nil
	}
	plan, err := planner.Plan(ctx, group, "")
	if err != nil {
		return nil, err
	}
	add := func(kind, message string) {
		findings = append(findings, Finding{Kind: kind, Namespace: group.Namespace, Subject: group.String(), Message: message})
	}
	majority := func(risk quorum.Risk, places []string, held map[string][]quorum.Member, prefix string) {
		if len(places) > 0 {
			add(string(risk), fmt.Sprintf("it loses its majority with %s%s, which holds %d of its %d members", prefix, strings.Join(places, " or "), len(held[places[0]]), group.Count().Size))
		}
	}
	majority(quorum.MajorityOnOneNode, group.CriticalNodes(), group.ByNode(), "node ")
	majority(quorum.MajorityInOneZone, group.CriticalZones(), group.ByZone(), "")
	if findings == nil && (plan.Steps != nil || plan.Unrehearsed) {
		add(UnevenGroup, "its members are uneven over the zones")
	}
	if findings == nil {
		return nil, nil
	}
	// One plan serves both majorities, so it is told once: with the node's if it changes no zone.
	last, helped := &findings[len(findings)-1], &findings[len(findings)-1]
	if maps.Equal(plan.Before, plan.After) {
		helped = &findings[0]
	}
	command := fmt.Sprintf("kubectl zonal rebalance -n %s %s", report.Quote(group.Namespace), report.Quote(group.Path()))
	if plan.Steps != nil {
		helped.Message += fmt.Sprintf(". To even it out, %s. For all steps and the way back, run %s", summary(plan.Steps[0]), command)
		helped.Rebuild = readyToRebuild(plan)
	}
	switch {
	case plan.Steps != nil && helped == last:
	case plan.Unrehearsed:
		last.Message += ". For what would help, run " + command
	case plan.Obstacle != "":
		last.Message += ". It cannot be evened out now: " + plan.Obstacle
	default:
		last.Message += ". It is as even as it can be, so it takes another number of replicas"
	}
	return findings, nil
}

// readyToRebuild returns the members whose rebuild needs no other kind of step first.
func readyToRebuild(plan *rebalance.Plan) (names []string) {
	for i := 0; i < len(plan.Steps) && plan.Steps[i].Action == rebalance.Rebuild; i++ {
		names = append(names, plan.Steps[i].Member.Name)
	}
	return names
}

func summary(step rebalance.Step) string {
	switch step.Action {
	case rebalance.Move:
		if step.Loses != nil {
			return fmt.Sprintf("move %s to %s, which discards %s", step.Member.Name, step.Destination(), diagnosis.List(step.Loses))
		}
		return fmt.Sprintf("move %s to %s by deleting only the pod", step.Member.Name, step.Destination())
	case rebalance.Rebuild:
		return fmt.Sprintf("rebuild %s (it goes to %s), which discards that member's copy of the data", step.Member.Name, step.Destination())
	case rebalance.AddNode:
		return "first add a node, because " + step.Reason
	case rebalance.OptIn:
		return "first opt it in to zonal-scheduler, because " + step.Reason
	}
	return "first make sure that " + step.Reason
}
