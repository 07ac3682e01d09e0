package diagnosis

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// isDead reports whether a node has stopped answering.
func isDead(node *v1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return (ready != nil && ready.Status == v1.ConditionUnknown) ||
		slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return snapshot.ReadinessUnder(taint.Key) == snapshot.Down })
}

func isTerminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

// Terminating explains a pod that no kubelet will report as stopped, and returns nil for any other. The node is nil if it has been deleted.
func Terminating(pod *v1.Pod, node *v1.Node, now time.Time) *Finding {
	if !isTerminating(pod) || pod.Spec.NodeName == "" {
		return nil
	}
	where := nodeNamed(pod.Spec.NodeName)
	finding := Finding{Cause: StuckTerminating, Objects: []Object{podObject(pod), where},
		Figures: "due to end at " + timestamp(pod.DeletionTimestamp.Time),
		Note:    "Do not force-delete the pod while the machine may be running: its replacement would be a second writer to the same data"}
	state := "does not answer"
	switch {
	case node == nil:
		// The pod garbage collector removes the pods of such a node, and of one that is out of service.
		state, finding.Alternatives = "has been deleted", []Alternative{do(on(ConfirmPowerOff, where), on(WaitForPods, podObject(pod)))}
	case slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeOutOfService }):
		state, finding.Alternatives = "is out of service", []Alternative{do(on(WaitForPods, podObject(pod)))}
	case isDead(node):
		finding.Alternatives = fence(where)
	case isNotReady(node) && now.After(pod.DeletionTimestamp.Time):
		state, finding.Alternatives = "is not ready", append([]Alternative{do(on(RepairNode, where))}, fence(where)...)
	default:
		return nil
	}
	finding.Evidence = fmt.Sprintf("pod %s is being deleted, and its node %s %s, so nothing confirms that it has stopped", pod.Name, where.Name, state)
	if len(pod.Finalizers) > 0 {
		finding = finding.withNote("The pod also waits for finalizer " + List(pod.Finalizers))
	}
	return new(finding.worded(pod))
}

func isNotReady(node *v1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return ready != nil && ready.Status == v1.ConditionFalse
}

// fence returns the ways to have a dead node's pods removed and their volumes detached.
func fence(node Object) []Alternative {
	return []Alternative{do(on(ConfirmPowerOff, node), on(TaintOutOfService, node)), do(on(ConfirmPowerOff, node), on(DeleteNode, node))}
}

// awaitEnd returns the way to be rid of pods that are terminating, so that this one can use a node.
func (e *exam) awaitEnd(pods []*v1.Pod, wanted int) (way Alternative) {
	// The wanted node has to be repaired, not fenced.
	dead := []int{wanted}
	for _, pod := range pods {
		if position, ok := e.Topology.Position(pod.Spec.NodeName); ok && isDead(e.Nodes[position].Node()) && !slices.Contains(dead, position) {
			dead, way = append(dead, position), way.then(fence(e.node(position))[0])
		}
	}
	return way.then(do(on(WaitForPods, podObjects(pods)...)))
}

// vacate returns the way, if there is one, to get some pods out of a node's domain of a key.
func (e *exam) vacate(pods []*v1.Pod, key string, wanted int) []Alternative {
	staying := slices.DeleteFunc(slices.Clone(pods), isTerminating)
	if len(pods) == 0 || slices.ContainsFunc(staying, func(pod *v1.Pod) bool { return !e.mayMove(pod, key) }) {
		return nil
	}
	var way Alternative
	if len(staying) > 0 {
		way = do(on(MovePods, podObjects(staying)...))
	}
	if leaving := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !isTerminating(pod) }); len(leaving) > 0 {
		way = way.then(e.awaitEnd(leaving, wanted))
	}
	return []Alternative{way}
}

// stays reports whether a pod cannot be expected to leave its node.
func (e *exam) stays(pod *v1.Pod) bool {
	return !isTerminating(pod) && !e.mayMove(pod, v1.LabelHostname)
}

// mayMove is false for a pod that belongs to its place or may keep data there, and for a sibling that has no more choice than this pod has.
func (e *exam) mayMove(pod *v1.Pod, key string) bool {
	m, _ := e.Index().MemberOf(pod)
	if m == nil || members.IsDaemon(pod) || slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.HostPath != nil }) {
		return false
	}
	home := e.Topology.Home(m.Claims...)
	if m.Group == e.Self.Group || (m.Deployment != "" && m.Deployment == e.Self.Deployment) {
		return e.OwnHome.Narrower(home) && !home.Fixes(key)
	}
	return !home.Fixes(key)
}
