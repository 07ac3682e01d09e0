package snapshot

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// StandIn shows upstream's spread and affinity plugins a node with one pod on it, or none.
// They add up what they find, so the same node may be shown many times.
type StandIn struct {
	fwk.NodeInfo
	pods [1]fwk.PodInfo
	node *v1.Node
}

// NewStandIn shows the node with only this pod, which may be nil.
func NewStandIn(node fwk.NodeInfo, pod fwk.PodInfo) *StandIn {
	return &StandIn{NodeInfo: node, pods: [1]fwk.PodInfo{pod}}
}

// Relabel changes the labels that the node is shown with, and so the domains in which the pod counts.
func (s *StandIn) Relabel(labels map[string]string) *StandIn {
	actual := s.NodeInfo.Node()
	s.node = labelledNode(actual.Name, labels)
	s.node.Spec.Taints = actual.Spec.Taints
	return s
}

// Info returns the pod.
func (s *StandIn) Info() fwk.PodInfo { return s.pods[0] }

// Node implements fwk.NodeInfo.
func (s *StandIn) Node() *v1.Node {
	if s.node != nil {
		return s.node
	}
	return s.NodeInfo.Node()
}

// GetPods implements fwk.NodeInfo.
func (s *StandIn) GetPods() []fwk.PodInfo {
	if s.pods[0] == nil {
		return nil
	}
	return s.pods[:]
}

// GetPodsWithAffinity implements fwk.NodeInfo.
func (s *StandIn) GetPodsWithAffinity() []fwk.PodInfo { return s.GetPods() }

// GetPodsWithRequiredAntiAffinity implements fwk.NodeInfo.
func (s *StandIn) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return s.GetPods() }

func labelledNode(name string, labels map[string]string) *v1.Node {
	return &v1.Node{Name: name, Labels: labels}
}
