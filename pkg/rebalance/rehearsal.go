package rebalance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// loadMargin is the lead that a node's score needs to be relied on. Half of a node's load can come or go before the step is taken.
const loadMargin = fwk.MaxScore / 2

const noOtherZone = "no other zone has a node"

// rehearsal is one plan in the making.
type rehearsal struct {
	*Planner
	ctx  context.Context
	only string
	// now and group follow the sandbox.
	now     quorum.Survey
	group   quorum.Group
	optedIn map[members.Ref]bool
}

func (r *rehearsal) survey() (err error) {
	r.now, err = r.box.Survey()
	return err
}

// play changes the sandbox, and returns the steps that it took or what stopped it.
type play func() (steps []Step, obstacle string, err error)

// whatIf keeps the changes of a play that returns steps.
func (r *rehearsal) whatIf(p play) (steps []Step, obstacle string, err error) {
	group := r.group
	err = r.box.WhatIf(r.ctx, func() (keep bool, err error) {
		steps, obstacle, err = p()
		return steps != nil, err
	})
	if err = errors.Join(err, r.survey()); steps == nil {
		r.group = group
	} else {
		r.group = r.now.Again(group)
	}
	return steps, obstacle, err
}

// attempt rehearses an option as things are, and then with a new node in each of its zones.
func (r *rehearsal) attempt(o option) (steps []Step, obstacle string, err error) {
	land := func() ([]Step, string, error) { return r.relocate(o) }
	steps, obstacle, err = r.onEitherScheduler(o, land)
	for i := 0; err == nil && steps == nil && i < len(o.zones); i++ {
		var remaining string
		steps, remaining, err = r.onEitherScheduler(o, func() ([]Step, string, error) { return r.addNode(o, o.zones[i], obstacle, land) })
		if obstacle == noOtherZone {
			obstacle = cmp.Or(remaining, obstacle)
		}
	}
	return steps, obstacle, err
}

// onEitherScheduler tries a play on the member's own scheduler, and else after opting in to ours.
func (r *rehearsal) onEitherScheduler(o option, p play) (steps []Step, obstacle string, err error) {
	if steps, obstacle, err = r.whatIf(p); err == nil && steps == nil && r.schedulerOf(o.member) != sandbox.Ours {
		if against := r.againstOptIn(o.member.Workload); against != "" {
			return nil, obstacle + ", and " + against, nil
		}
		steps, _, err = r.whatIf(func() ([]Step, string, error) { return r.optIn(o, obstacle, p) })
	}
	return steps, obstacle, err
}

// relocate plays the move or the rebuild. It counts only if every node that the real scheduler may pick helps.
func (r *rehearsal) relocate(o option) ([]Step, string, error) {
	m := o.member
	step := Step{Action: Move, Member: m, Loses: slices.Concat(leftOnNode(m), lostOnRestart(m.Pod())), LosesData: keepsDataOnNode(m)}
	if o.rebuild {
		fits, err := r.box.FitsWhereItIs(r.ctx, r.podOf(m))
		if err != nil {
			return nil, "", err
		}
		step.Action, step.Claims, step.NoWayBack = Rebuild, pinning(m), !fits
	}
	pod, obstacle, err := r.remake(m, step.Claims)
	if err != nil || obstacle != "" {
		return nil, obstacle, err
	}
	placement, err := r.box.Place(r.ctx, pod)
	if err != nil {
		return nil, "", err
	}
	good, bad := sets.New[string](), sets.New[string]()
	if topology := placement.View().Topology; placement.Node != nil && placement.Victims == nil {
		for _, position := range r.possibleNodes(placement) {
			switch zone, node := topology.Zones().NameOf(position), topology.Node(position).Name; {
			case placement.View().Nodes[position].Node().DeletionTimestamp != nil:
				bad.Insert("node " + node + ", which is being deleted,")
			case o.helps(zone, node):
				good.Insert(zone)
			case slices.Contains(o.zones, zone):
				bad.Insert("node " + node)
			default:
				bad.Insert(cmp.Or(zone, "a node without a zone"))
			}
		}
	}
	if len(good) == 0 || len(bad) > 0 {
		obstacle, err := r.whyNot(o, pod, sets.List(bad))
		return nil, obstacle, err
	}
	step.To = sets.List(good.Delete(""))
	if err := r.box.Bind(r.ctx, pod, placement.Node); err != nil {
		return nil, "", err
	}
	return append(r.confirmations(step), step), "", nil
}

// confirmations returns what only an operator can judge about a step that has been played.
func (r *rehearsal) confirmations(step Step) (steps []Step) {
	confirm := func(reason string) { steps = append(steps, Step{Action: Confirm, Member: step.Member, Reason: reason}) }
	if m := step.Member; isOutdated(m) {
		confirm(fmt.Sprintf("%s may take the newer template of %s, which its pod does not have yet", m.Name, m.Workload))
	}
	for _, old := range step.Claims {
		fresh := r.box.Index.Volumes.Locate(r.box.Claim(old.Namespace, old.Name))
		// A claim gets the whole of a static volume, whatever it asks for.
		if had, gets := old.Volume.Spec.Capacity.Storage(), fresh.Volume.Spec.Capacity.Storage(); gets.Cmp(*had) < 0 && !sandbox.IsProvisioned(fresh) {
			confirm(fmt.Sprintf("the data fits: volume %s has %s, and the free volume %s only %s", old.Volume.Name, had, fresh.Volume.Name, gets))
		}
	}
	return steps
}

// possibleNodes returns the positions that stand for all that a placed pod may get. Within a zone, only its group's own nodes differ.
func (r *rehearsal) possibleNodes(placement *sandbox.Placement) []int {
	positions := placement.Rivals(r.ctx, loadMargin)
	for node := range r.group.ByNode() {
		if position, found := placement.View().Topology.Position(node); found && placement.CannotRuleOut(r.ctx, position) {
			positions = append(positions, position)
		}
	}
	return positions
}

// podOf returns the member's pod, which opting in may have replaced.
func (r *rehearsal) podOf(m quorum.Member) *v1.Pod {
	pod, _ := r.box.Informers.Core().V1().Pods().Lister().Pods(m.Pod().Namespace).Get(m.Pod().Name) // remake keeps the name
	return pod
}

// remake deletes a member's pod and some of its claims, and returns the pod that its controller makes next.
func (r *rehearsal) remake(m quorum.Member, replaced []reach.Claim) (pod *v1.Pod, obstacle string, err error) {
	old := r.podOf(m)
	err = r.box.Remove(old)
	for _, claim := range replaced {
		released := claim.Volume.DeepCopy()
		released.Status.Phase, released.Spec.ClaimRef = v1.VolumeReleased, &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
		err = errors.Join(err, r.box.Remove(claim.PersistentVolumeClaim), r.box.Put(r.ctx, released))
		if m.Set == nil {
			err = errors.Join(err, r.box.Put(r.ctx, emptyLike(claim.PersistentVolumeClaim)))
		}
	}
	if pod = r.box.Recreated(old); m.Set != nil && err == nil {
		pod, err = r.box.Replica(r.ctx, m.Set, members.FirstOrdinal(m.Set)+m.Ordinal, old)
	}
	if err != nil {
		return nil, "", err
	}
	if r.optedIn[m.Workload] {
		pod.Spec.SchedulerName = sandbox.Ours
	}
	if err := r.box.Put(r.ctx, pod); err != nil {
		return nil, "", err
	}
	delayed, err := r.box.PrepareClaims(r.ctx, pod)
	if err != nil {
		return nil, err.Error(), nil //nolint:nilerr // it is about this member's claims, and no reason to stop
	}
	for _, claim := range replaced {
		if fresh := r.box.Claim(claim.Namespace, claim.Name); delayed != nil || fresh.Spec.VolumeName != "" {
			return nil, fmt.Sprintf("a new claim %s gets its volume at once, without regard to the pod; it needs a StorageClass with volumeBindingMode: WaitForFirstConsumer", claim.Name), nil
		}
	}
	return pod, "", nil
}

// emptyLike returns the claim that an operator would make in another's place.
func emptyLike(claim *v1.PersistentVolumeClaim) *v1.PersistentVolumeClaim {
	fresh := &v1.PersistentVolumeClaim{Namespace: claim.Namespace, Name: claim.Name, UID: sandbox.NewUID(), Labels: claim.Labels, OwnerReferences: claim.OwnerReferences, Spec: claim.Spec}
	fresh.Spec.VolumeName, fresh.Spec.DataSource, fresh.Spec.DataSourceRef = "", nil, nil
	return fresh
}

// whyNot says what keeps a new pod out of the option's zones. instead holds where it may go.
func (r *rehearsal) whyNot(o option, pod *v1.Pod, instead []string) (string, error) {
	if err := r.survey(); err != nil {
		return "", err
	}
	var first string
	for _, zone := range o.zones {
		obstacle, err := r.obstacleIn(zone, pod)
		if err != nil {
			return "", err
		}
		if obstacle == "" && zone == o.member.Zone {
			return fmt.Sprintf("%s may come back to %s", o.member.Name, diagnosis.List(instead)), nil
		}
		if obstacle == "" {
			return fmt.Sprintf("%s may put it in %s instead of %s", pod.Spec.SchedulerName, diagnosis.List(instead), zone), nil
		}
		first = cmp.Or(first, obstacle)
	}
	return first, nil
}

// obstacleIn returns "" if the pod fits in the zone. A zone without a name stands for any.
func (r *rehearsal) obstacleIn(zone string, pod *v1.Pod) (string, error) {
	subject, confined := "no node can take it", *pod
	if zone != "" {
		nodes, access := r.now.Topology.Zones().Named(zone), r.now.AccessOf(pod)
		if nodes == nil {
			return noOtherZone, nil
		}
		i := slices.IndexFunc(nodes, access.Selects)
		if subject = zone + " cannot take it"; i < 0 {
			return subject + ": no node there matches its node selector and affinity", nil
		}
		node := r.now.Topology.Node(nodes[i])
		key := r.box.Settings.ZoneKeys[slices.IndexFunc(r.box.Settings.ZoneKeys, func(key string) bool { return node.Labels[key] == zone })]
		confined.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{key: zone})
	}
	trial, err := r.box.Try(r.ctx, &confined, sandbox.ProfileFor(pod))
	if err != nil || trial.Node != "" {
		return "", err
	}
	return subject + ": " + trial.Diagnose(r.ctx).Facts(), nil
}
