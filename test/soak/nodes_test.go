package soak

import (
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// pickNode draws the same numbers whatever the nodes are, so that a seed's later steps do not depend on timing.
func (h *history) pickNode() string {
	nodes, draw := slices.Sorted(maps.Keys(h.state().Nodes)), h.IntN(1000)
	if len(nodes) == 0 {
		return "none"
	}
	return nodes[draw%len(nodes)]
}

func (h *history) toggleCordon() string {
	node := h.state().Nodes[h.pickNode()]
	if node == nil {
		return ""
	}
	return h.cordon(node.Name, !node.Spec.Unschedulable)
}

func (h *history) cordon(node string, cordoned bool) string {
	before := h.state()
	_, err := h.Client.CoreV1().Nodes().Patch(h.ctx, node, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned), metav1.PatchOptions{})
	h.done(err)
	h.excuse(before)
	return node
}

func (h *history) drain() string {
	node := h.cordon(h.pickNode(), true)
	h.done(h.Client.CoreV1().Pods(h.ns).DeleteCollection(h.ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
	return node
}

func (h *history) addNode() string {
	node := h.newNode(string("abc"[h.IntN(3)]))
	h.done(h.Create(h.ctx, node))
	return node.Name
}

func (h *history) loseNodes(lost func(name string) bool) (names string) {
	before := h.state()
	for name, node := range before.Nodes {
		if lost(name) {
			h.done(h.Delete(h.ctx, node))
			names += " " + name
		}
	}
	h.collectOrphans()
	h.excuse(before)
	return names
}

// collectOrphans does at once what the pod garbage collector does after most of a minute.
func (h *history) collectOrphans() {
	s := h.state()
	for _, pod := range s.Pods {
		if pod.Spec.NodeName != "" && s.Nodes[pod.Spec.NodeName] == nil {
			err := h.Client.CoreV1().Pods(h.ns).Delete(h.ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
			if !apierrors.IsConflict(err) {
				h.done(err)
			}
		}
	}
}
