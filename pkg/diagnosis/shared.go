package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const ownClaimsNote = "A new StatefulSet can give each replica a claim of its own with volumeClaimTemplates, which an existing one cannot change"

// users returns the other pods that mount a claim and have a node.
func (e *exam) users(claim reach.Claim) (pods []*v1.Pod) {
	for _, name := range e.Mounters(claim) {
		if pod, err := e.pods.Pods(claim.Namespace).Get(name); err == nil && e.Find(pod) != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// isAttachedElsewhere reports whether the pod could be scheduled to a new node, but not start there:
// a ReadWriteOnce volume attaches to one node, and no filter checks that.
func (e *exam) isAttachedElsewhere() bool {
	return slices.ContainsFunc(e.Claims, func(claim reach.Claim) bool {
		return !slices.Contains(claim.Spec.AccessModes, v1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, v1.ReadOnlyMany) &&
			slices.ContainsFunc(e.users(claim), func(pod *v1.Pod) bool { return !isTerminating(pod) })
	})
}

// exclusiveClaim returns a ReadWriteOncePod claim that other pods mount.
func (e *exam) exclusiveClaim() (reach.Claim, bool) {
	for _, claim := range e.Claims {
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) && len(e.Mounters(claim)) > 0 {
			return claim, true
		}
	}
	return reach.Claim{}, false
}

func (e *exam) claimInUse(nodes []int) Finding {
	claim, found := e.exclusiveClaim()
	if !found {
		return e.undetermined(nodes)
	}
	users, by := e.users(claim), List(e.Mounters(claim))
	finding := Finding{Cause: SharedClaim, Objects: append(podObjects(few(users)), claimObject(claim))}
	if len(users) > 0 {
		by = e.podNames(users)
	}
	if finding.Evidence = fmt.Sprintf("claim %s is ReadWriteOncePod and is also mounted by %s", claim.Name, by); allTerminating(users) {
		return finding
	}
	finding.Alternatives = e.scaleDown()
	return finding.withNote(ownClaimsNote)
}

func (e *exam) clearClaimInUse(position int) []Alternative {
	claim, found := e.exclusiveClaim()
	if !found {
		return nil
	}
	switch users := e.users(claim); {
	case allTerminating(users):
		return []Alternative{e.awaitEnd(users, position)}
	case e.stalledRollout(users) != nil:
		return e.allowUnavailable()
	case len(users) > 0 && e.Replicas <= 1:
		return []Alternative{do(on(StopPods, podObjects(users)...))}
	}
	return nil
}

func allTerminating(pods []*v1.Pod) bool {
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return !isTerminating(pod) })
}

// scaleDown returns the way to have no more replicas than can run, unless that would delete the claims of the others.
func (e *exam) scaleDown() []Alternative {
	workload, running := Object{members.KindDeployment, e.Pod.Namespace, e.Self.Deployment}, 0
	for _, sibling := range e.Siblings() {
		if sibling.Workload == e.Self.Workload && sibling.State == seats.Present {
			running++
		}
	}
	if set := e.Self.Set; set != nil {
		if members.DeletesClaimsWhenScaled(set) {
			return nil
		}
		workload.Kind, workload.Name = members.KindStatefulSet, set.Name
	}
	if workload.Name == "" || running == 0 || running >= e.Replicas {
		return nil
	}
	return []Alternative{do(Step{Action: ScaleDown, Objects: []Object{workload}, Value: running})}
}

// blameClaims replaces a finding about keeping replicas apart if their claims are what pushes them together.
func (e *exam) blameClaims(finding Finding) Finding {
	for _, claim := range e.Shared {
		if e.confines(claim) && !allTerminating(e.users(claim)) {
			finding.Cause, finding.Alternatives = SharedClaim, e.scaleDown()
			finding.Evidence = fmt.Sprintf("the pod shares claim %s, whose volume is %s, with %s, and %s", claim.Name, Place(e.Topology, claim), List(e.Mounters(claim)), finding.Evidence)
			return finding.withNote(ownClaimsNote)
		}
	}
	return e.blameImmediate(finding)
}
