package snapshot

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
)

// Readiness says how far a node is from taking a pod, room aside.
type Readiness int

const (
	// Open nodes take the pod now.
	Open Readiness = iota
	// Starting nodes have a taint that goes once the node is ready.
	Starting
	// Paused nodes are cordoned or under pressure.
	Paused
	// Down nodes do not answer.
	Down
	// Closed nodes are for other pods, or are being removed.
	Closed
)

// startUpTime is how long Cluster Autoscaler gives a new node by default.
const startUpTime = 15 * time.Minute

// IsNew reports whether a node's agents may still be starting, so that it lacks its storage driver's labels.
func IsNew(node *v1.Node, now time.Time) bool {
	return now.Sub(node.CreationTimestamp.Time) < startUpTime
}

// Readiness judges a node by its labels and by the worst taint that the pod does not tolerate.
func (a *Access) Readiness(position int) Readiness {
	node := a.nodes[position].Node()
	switch {
	case a.Admits(position):
		return Open
	case node.DeletionTimestamp != nil || !a.Selects(position) || !a.ProfileSelects(position):
		return Closed
	}
	for level := Closed; level >= Starting; level-- {
		_, tainted := a.untolerated(position, func(taint *v1.Taint) bool {
			return helper.DoNotScheduleTaintsFilterFunc()(taint) && ReadinessUnder(taint.Key) == level
		})
		if tainted || (level == Paused && node.Spec.Unschedulable) {
			return level
		}
	}
	return Open
}

// ReadinessUnder says what a taint's key tells of a node.
func ReadinessUnder(taint string) Readiness {
	prefix, name, _ := strings.Cut(taint, "/")
	switch {
	case taint == v1.TaintNodeNotReady, taint == v1.TaintNodeNetworkUnavailable, taint == "karpenter.sh/unregistered",
		taint == "node.cloudprovider.kubernetes.io/uninitialized",
		// CSI and CNI drivers lift their own, such as ebs.csi.aws.com/agent-not-ready.
		name == "agent-not-ready",
		slices.Contains([]string{"startup-taint.cluster-autoscaler.kubernetes.io", "ignore-taint.cluster-autoscaler.kubernetes.io", "readiness.k8s.io"}, prefix):
		return Starting
	case taint == v1.TaintNodeUnreachable, taint == v1.TaintNodeOutOfService, taint == "node.cloudprovider.kubernetes.io/shutdown":
		return Down
	case prefix == "node.kubernetes.io":
		return Paused
	}
	return Closed
}
