package snapshot

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/util"
)

// Access says which nodes are open to a pod, whatever runs there.
type Access struct {
	nodes  []fwk.NodeInfo
	vitals []Vitals
	// selected, if set, holds the answers of Selects.
	selected     []bool
	tolerations  []v1.Toleration
	nodeAffinity nodeaffinity.RequiredNodeAffinity
	added        *nodeaffinity.LazyErrorNodeSelector
}

// AccessOf parses the pod's rules about nodes. added is what its profile requires of every pod, or nil.
func (s *Snapshot) AccessOf(pod *v1.Pod, added *nodeaffinity.LazyErrorNodeSelector) Access {
	return Access{s.Nodes, s.vitals, nil, pod.Spec.Tolerations, nodeaffinity.GetRequiredNodeAffinity(pod), added}
}

// selections holds the nodes that recent pods select, by their encoded rules, until a label changes.
type selections struct {
	known   map[string][]bool
	scratch []uint64
}

const rememberedSelections = 256

// QuickAccessOf is AccessOf for a caller that will ask about many nodes.
func (s *Snapshot) QuickAccessOf(pod *v1.Pod, added *nodeaffinity.LazyErrorNodeSelector) Access {
	a, terms := s.AccessOf(pod, added), RequiredNodeTerms(pod)
	// Such a pod is asked about the one node that it names, as a DaemonSet's is.
	if len(terms) == 1 && len(terms[0].MatchFields) > 0 {
		return a
	}
	rules := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		rules.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution}}
	}
	key, _ := rules.Marshal() // cannot fail: the message holds only strings
	if a.selected = s.selections.known[string(key)]; a.selected != nil {
		return a
	}
	if s.selections.known == nil || len(s.selections.known) >= rememberedSelections {
		s.selections.known = map[string][]bool{}
	}
	a.selected, s.selections.scratch = make([]bool, len(s.Nodes)), slices.Grow(s.selections.scratch[:0], len(s.Nodes))[:len(s.Nodes)]
	s.Topology.ByRequirements(append(slices.Clip(terms), v1.NodeSelectorTerm{MatchExpressions: SelectorRequirements(pod)}), s.selections.scratch, a.selected, a.selects)
	s.selections.known[string(key)] = a.selected
	return a
}

// Selects reports whether the pod's node selector and required node affinity allow the node.
func (a *Access) Selects(position int) bool {
	if a.selected != nil {
		return a.selected[position]
	}
	return a.selects(a.nodes[position].Node())
}

func (a *Access) selects(node *v1.Node) bool {
	matches, _ := a.nodeAffinity.Match(node) // a term that cannot be parsed matches nothing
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
	if a.vitals[position].Restrictions == 0 {
		return v1.Taint{}, false
	}
	// The API server admits comparison operators only where they are enabled.
	return corehelpers.FindMatchingUntoleratedTaint(klog.Background(), a.nodes[position].Node().Spec.Taints, a.tolerations, counts, true)
}

// Admits reports whether the node is in service, selected and tolerated.
func (a *Access) Admits(position int) bool {
	return a.Selects(position) && a.ProfileSelects(position) && (a.vitals[position].Restrictions == 0 || !a.isRestricted(position))
}

func (a *Access) isRestricted(position int) bool {
	_, tainted := a.Untolerated(position)
	return tainted || a.nodes[position].Node().Spec.Unschedulable
}

// ProfileSelects reports whether the node has what the pod's profile requires of every node.
func (a *Access) ProfileSelects(position int) bool {
	if a.added == nil {
		return true
	}
	matches, _ := a.added.Match(a.nodes[position].Node()) // NodeAffinity has validated it
	return matches
}

// PortsOf returns the host ports that a pod takes, or nil.
func PortsOf(pod *v1.Pod) (taken fwk.HostPortInfo) {
	for _, port := range util.GetHostPorts(pod) {
		if taken == nil {
			taken = fwk.HostPortInfo{}
		}
		taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return taken
}

// AnyTaken reports whether one of some host ports is in use.
func AnyTaken(ports []v1.ContainerPort, taken fwk.HostPortInfo) bool {
	return slices.ContainsFunc(ports, func(port v1.ContainerPort) bool {
		return taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
	})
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
