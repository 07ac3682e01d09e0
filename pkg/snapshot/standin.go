package snapshot

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// StandIn shows upstream's spread and affinity plugins a node with only some pods on it.
// They add up what they find, so the same node may be shown many times.
type StandIn struct {
	fwk.NodeInfo
	Pods []fwk.PodInfo
}

// GetPods implements fwk.NodeInfo.
func (s StandIn) GetPods() []fwk.PodInfo { return s.Pods }

// GetPodsWithAffinity implements fwk.NodeInfo.
func (s StandIn) GetPodsWithAffinity() []fwk.PodInfo { return s.Pods }

// GetPodsWithRequiredAntiAffinity implements fwk.NodeInfo.
func (s StandIn) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return s.Pods }

// Imagine returns a StandIn for a node of which only labels are known.
func Imagine(labels map[string]string, pods ...fwk.PodInfo) StandIn {
	return StandIn{imagined{node: labelledNode("", labels)}, pods}
}

type imagined struct {
	fwk.NodeInfo
	node *v1.Node
}

func (i imagined) Node() *v1.Node { return i.node }

func labelledNode(name string, labels map[string]string) *v1.Node {
	return &v1.Node{Name: name, Labels: labels}
}
