package snapshot

import (
	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
)

// Access says which nodes are open to a pod, whatever runs there.
type Access struct {
	nodes        []fwk.NodeInfo
	tolerations  []v1.Toleration
	nodeAffinity nodeaffinity.RequiredNodeAffinity
	added        *nodeaffinity.LazyErrorNodeSelector
}

// AccessOf parses the pod's rules about nodes. added is what its profile requires of every pod, or nil.
func (s *Snapshot) AccessOf(pod *v1.Pod, added *nodeaffinity.LazyErrorNodeSelector) Access {
	return Access{s.Nodes, pod.Spec.Tolerations, nodeaffinity.GetRequiredNodeAffinity(pod), added}
}

// Selects reports whether the pod's node selector and required node affinity allow the node.
func (a *Access) Selects(position int) bool {
	matches, _ := a.nodeAffinity.Match(a.nodes[position].Node()) // a term that cannot be parsed matches nothing
	return matches
}

// Untolerated returns a taint that keeps the pod off the node.
func (a *Access) Untolerated(position int) (v1.Taint, bool) {
	return a.untolerated(position, helper.DoNotScheduleTaintsFilterFunc())
}

// SoftTainted reports whether the node has a PreferNoSchedule taint that the pod does not tolerate.
func (a *Access) SoftTainted(position int) bool {
	_, tainted := a.untolerated(position, func(taint *v1.Taint) bool { return taint.Effect == v1.TaintEffectPreferNoSchedule })
	return tainted
}

func (a *Access) untolerated(position int, counts func(*v1.Taint) bool) (v1.Taint, bool) {
	taints := a.nodes[position].Node().Spec.Taints
	if len(taints) == 0 {
		return v1.Taint{}, false
	}
	// The API server admits comparison operators only where they are enabled.
	return corehelpers.FindMatchingUntoleratedTaint(klog.Background(), taints, a.tolerations, counts, true)
}

// Admits reports whether the node is in service, selected and tolerated.
func (a *Access) Admits(position int) bool {
	_, tainted := a.Untolerated(position)
	return !tainted && !a.nodes[position].Node().Spec.Unschedulable && a.Selects(position) && a.profileSelects(position)
}

func (a *Access) profileSelects(position int) bool {
	if a.added == nil {
		return true
	}
	matches, _ := a.added.Match(a.nodes[position].Node()) // NodeAffinity has validated it
	return matches
}

// Amount reads one resource. The pod count is not among them.
func Amount(of fwk.Resource, name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return of.GetMilliCPU()
	case v1.ResourceMemory:
		return of.GetMemory()
	case v1.ResourceEphemeralStorage:
		return of.GetEphemeralStorage()
	}
	return of.GetScalarResources()[name]
}

// Free returns how much of a resource the node's pods have not requested.
func Free(node fwk.NodeInfo, name v1.ResourceName) int64 {
	return Amount(node.GetAllocatable(), name) - Amount(node.GetRequested(), name)
}
