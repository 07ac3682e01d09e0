package runbook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// writer words the steps of plans.
type writer struct {
	Request
	box *sandbox.Sandbox
}

const (
	nothing  = "nothing"
	mustCopy = "It must copy its data from the other members, so stop here if they are shards and not copies. Ready can come before it has caught up"
)

func (w writer) plan(plan *rebalance.Plan) Plan {
	w.Namespace = plan.Group.Namespace
	written := Plan{Namespace: w.Namespace, Group: plan.Group.String(), Before: plan.Before, After: plan.After, Steps: []Step{}, Refusal: plan.Obstacle}
	for _, step := range plan.Steps {
		var s Step
		switch step.Action {
		case rebalance.Confirm:
			s.Summary = "Make sure that " + step.Reason
		case rebalance.OptIn:
			s = w.optIn(step)
		case rebalance.AddNode:
			s = addNode(step)
		case rebalance.Move:
			s = w.move(step)
		case rebalance.Rebuild:
			s = w.rebuild(step)
		}
		s.Action, s.Member, s.Discards = step.Action, step.Member.Name, cmp.Or(s.Discards, nothing)
		written.Steps = append(written.Steps, s)
	}
	return written
}

func (w writer) optIn(step rebalance.Step) Step {
	m := step.Member
	s := Step{Summary: fmt.Sprintf("Opt %s in to zonal-scheduler, because %s", m.Workload, step.Reason)}
	if rebalance.RollsOut(m) {
		s.Notes = append(s.Notes, "This restarts its pods, one at a time")
		if step.Loses != nil {
			s.Discards = "each pod's " + diagnosis.List(step.Loses)
		}
	}
	if m.Set == nil || len(m.Set.OwnerReferences) > 0 {
		s.Notes = append(s.Notes, "Set schedulerName: zonal-scheduler in what makes its pods, and wait until they are ready. An operator would undo a patch")
		return s
	}
	s.Notes = append(s.Notes, "Put schedulerName: zonal-scheduler in its chart or manifest too")
	s.Commands = []string{w.guardHealth(m)}
	if !w.schedulerIsSeen() {
		s.Notes = append(s.Notes, "Install zonal-scheduler first. The commands stop without it")
		s.Commands = append(s.Commands, w.awaitScheduler())
	}
	s.Commands = append(s.Commands, w.optInCommands(m)...)
	return s
}

func (w writer) schedulerIsSeen() bool {
	deployments, _ := w.box.Informers.Apps().V1().Deployments().Lister().List(labels.Everything()) // listing a store cannot fail
	return slices.ContainsFunc(deployments, func(d *appsv1.Deployment) bool { return d.Name == sandbox.Ours && d.Status.AvailableReplicas > 0 })
}

func addNode(step rebalance.Step) Step {
	where := ""
	if step.NewZone {
		where = fmt.Sprintf(" in a zone that has none yet (%s below)", step.To[0])
	} else if step.To != nil {
		where = " in " + step.To[0]
	}
	like := []string{fmt.Sprintf("%s CPUs and %s of memory allocatable", step.Like.Status.Allocatable.Cpu(), step.Like.Status.Allocatable.Memory())}
	selector := step.Member.Pod().Spec.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		like = append(like, key+"="+selector[key])
	}
	s := Step{Summary: fmt.Sprintf("Add a node%s, because %s", where, step.Reason)}
	s.Notes = append(s.Notes, fmt.Sprintf("The rehearsal used one from the same pool as %s: %s", step.Like.Name, strings.Join(like, ", ")))
	if !step.NewZone {
		s.Notes = append(s.Notes, "Clearing what is in the way does as well")
	}
	return s
}

func (w writer) move(step rebalance.Step) Step {
	s := Step{
		Summary:  fmt.Sprintf("Move %s to %s, by deleting only its pod", step.Member.Name, step.Destination()),
		Discards: strings.Join(step.Loses, ", "),
		Commands: slices.Concat([]string{w.guardStep(step)}, w.restart(step.Member)),
	}
	if step.LosesData {
		s.Notes = []string{mustCopy, "There is no way back"}
	}
	return s
}

func (w writer) rebuild(step rebalance.Step) Step {
	m := step.Member
	var claims []string
	for _, claim := range step.Claims {
		claims = append(claims, "claim "+claim.Name)
	}
	s := Step{
		Summary:  fmt.Sprintf("Rebuild %s on new storage; it goes to %s", m.Name, step.Destination()),
		Discards: strings.Join(append([]string{"its copy of the data, in " + strings.Join(claims, " and ")}, step.Loses...), ", "),
		Notes:    []string{"The old data is retained as the way back, on " + strings.Join(volumesOf(step), " and "), mustCopy},
		Commands: []string{w.guardStep(step)},
	}
	if step.NoWayBack {
		s.Notes = append(s.Notes, "As things are, its scheduler could not take it back to the old volume")
	}
	for _, claim := range step.Claims {
		s.Commands = append(s.Commands, w.setPolicy(report.Quote("pv/"+claim.Volume.Name), v1.PersistentVolumeReclaimRetain))
		if claim.Volume.Spec.PersistentVolumeReclaimPolicy == v1.PersistentVolumeReclaimDelete {
			s.CleanUp = append(s.CleanUp, w.awaitReleased(claim), w.setPolicy(report.Quote("pv/"+claim.Volume.Name), v1.PersistentVolumeReclaimDelete))
		}
	}
	if s.CleanUp != nil {
		s.CleanUp = slices.Insert(s.CleanUp, 0, w.guardHealth(m))
	}
	// Operators differ in how they make a claim again, and under which name.
	if m.Set == nil {
		controller := metav1.GetControllerOfNoCopy(m.Pod())
		s.Notes = append(s.Notes, fmt.Sprintf("After the commands, have the operator of %s %s replace the member and its claims, and wait until it is ready. "+
			"Its manual says how, and how to adopt a retained volume", controller.Kind, controller.Name))
		return s
	}
	for _, claim := range step.Claims {
		s.Commands = append(s.Commands, w.deleteClaim(claim))
	}
	s.Commands, s.WayBack = append(s.Commands, w.restart(m)...), w.wayBack(step)
	return s
}
