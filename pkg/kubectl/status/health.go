package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// checkHealth finds the members that are down now.
func checkHealth(group quorum.Group) []Finding {
	down, count := group.Down(), group.Count()
	if len(down) == 0 {
		return nil
	}
	risk, message := group.Risks()[0], fmt.Sprintf("%d of %d members are ready", count.Ready, count.Size)
	if risk == quorum.QuorumLost {
		message += fmt.Sprintf(", and a majority is %d", count.Majority())
	} else if risk == quorum.QuorumAtRisk {
		message += ", so one more failure loses the majority"
	}
	byReason := map[string][]string{}
	for _, m := range down {
		byReason[whyDown(m)] = append(byReason[whyDown(m)], m.Name)
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		reasons = append(reasons, reason+": "+diagnosis.List(byReason[reason]))
	}
	message += ". " + strings.Join(reasons, ". ")
	if byReason[pending] != nil || byReason[onDeadNode] != nil {
		message += ". Next, run kubectl zonal explain -n " + report.Quote(group.Namespace)
	}
	return []Finding{{Kind: string(risk), Namespace: group.Namespace, Subject: group.String(), Message: message}}
}

const (
	pending    = "Pending"
	onDeadNode = "On a node that is down"
)

func whyDown(m quorum.Member) string {
	switch pod := m.Pod(); {
	case pod == nil:
		return "Without a pod"
	case pod.Spec.NodeName == "":
		return pending
	case m.NodeDown:
		return onDeadNode
	case pod.DeletionTimestamp != nil:
		return "Terminating"
	}
	return "Not ready"
}
