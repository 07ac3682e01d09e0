package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// checkHealth finds the members that are down now.
func checkHealth(box *sandbox.Sandbox, group quorum.Group) []Finding {
	down, count := group.Down(), group.Count()
	if len(down) == 0 {
		return nil
	}
	risk, message := group.Risks()[0], fmt.Sprintf("%d of %d members are ready", count.Ready, count.Size)
	switch risk {
	case quorum.QuorumLost:
		message += fmt.Sprintf(", and a majority is %d", count.Majority())
	case quorum.QuorumAtRisk:
		message += ", so one more failure loses the majority"
	}
	byReason := map[string][]string{}
	for _, m := range down {
		reason := whyDown(box, m)
		byReason[reason] = append(byReason[reason], m.Name)
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		reasons = append(reasons, reason+": "+diagnosis.List(byReason[reason]))
	}
	message += ". " + strings.Join(reasons, ". ")
	if byReason[onDeadNode] != nil {
		message += ". A pod there is replaced only once its node is back, or is confirmed to be off and then deleted or tainted " + v1.TaintNodeOutOfService
	}
	if byReason[pending] != nil {
		message += ". Next, run kubectl zonal explain -n " + report.Quote(group.Namespace)
	}
	return []Finding{{Kind: string(risk), Namespace: group.Namespace, Subject: group.String(), Message: message}}
}

const (
	pending    = "Pending"
	onDeadNode = "On a node that is down"
)

func whyDown(box *sandbox.Sandbox, m quorum.Member) string {
	switch pod := m.Pod(); {
	case pod == nil:
		return "Without a pod" + heldUpBy(box, m)
	case pod.Spec.NodeName == "":
		return pending
	case m.NodeDown:
		return onDeadNode
	case pod.DeletionTimestamp != nil:
		return "Terminating"
	}
	return "Not ready"
}

// heldUpBy names a claim that is stuck on its way out, for which a StatefulSet waits. It may return "".
func heldUpBy(box *sandbox.Sandbox, m quorum.Member) string {
	if m.Set == nil {
		return ""
	}
	for _, template := range m.Set.Spec.VolumeClaimTemplates {
		claim := box.Claim(m.Set.Namespace, members.ClaimName(&template, m.Name))
		if claim != nil && claim.DeletionTimestamp != nil && len(box.Protectors(claim)) > 0 {
			return fmt.Sprintf(" while pod %s keeps claim %s from being deleted", diagnosis.List(box.Protectors(claim)), claim.Name)
		}
	}
	return ""
}

// ClaimsWithoutPods is the kind of a note. It is no finding, because an operator keeps the claims of members that it has removed.
const ClaimsWithoutPods = "ClaimsWithoutPods"

// checkPresumed finds a group that has no majority if its presumed members are in fact down.
func checkPresumed(group quorum.Group) []Finding {
	presumed, count := group.Presumed(), group.Count()
	if count.Size += len(presumed); len(presumed) == 0 || count.Holds() {
		return nil
	}
	return []Finding{{Kind: ClaimsWithoutPods, Namespace: group.Namespace, Subject: group.String(), Message: fmt.Sprintf(
		"There are claims but no pod for %s. Unless they were removed on purpose, only %d of %d members are ready, which is no majority.", diagnosis.List(quorum.Names(presumed)), count.Ready, count.Size)}}
}
