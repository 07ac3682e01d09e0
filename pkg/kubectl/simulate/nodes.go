package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// node returns nil, with an error in the world, if there is none.
func (w *world) node(name string) fwk.NodeInfo {
	if _, err := w.box.Nodes(); !w.check(err) {
		return nil
	}
	node, err := w.box.Framework(sandbox.Ours).SnapshotSharedLister().NodeInfos().Get(name)
	if !w.check(err) {
		return nil
	}
	return node
}

func (w *world) podsOn(nodes ...string) (pods []*v1.Pod) {
	for _, name := range nodes {
		if node := w.node(name); node != nil {
			for _, info := range node.GetPods() {
				pods = append(pods, info.GetPod())
			}
		}
	}
	slices.SortFunc(pods, byName)
	return slices.Compact(pods)
}

func (w *world) loseZones(zones []string) {
	moment, err := w.box.Moment()
	if len(zones) == 0 || !w.check(err) {
		return
	}
	w.assume("A lost zone's nodes are deleted. While they only are NotReady, their StatefulSet pods are not replaced.")
	topology := moment.Topology
	var lost []string
	for _, zone := range zones {
		nodes := topology.Zones().Named(zone)
		if nodes == nil {
			w.check(fmt.Errorf("no node is in zone %q; the zones are: %s", zone, diagnosis.List(topology.Zones().Names)))
		}
		for _, position := range nodes {
			lost = append(lost, topology.Node(position).Name)
		}
	}
	w.deleteNodes(lost, w.podsOn(lost...))
}

func (w *world) deleteNodes(names []string, pods []*v1.Pod) {
	for _, name := range names {
		w.check(w.box.Remove(&v1.Node{Name: name}))
	}
	for _, pod := range pods {
		w.evict(pod, "")
	}
	w.freed = true
}

func (w *world) cordon(name string) {
	node, err := w.box.Informers.Core().V1().Nodes().Lister().Get(name)
	if w.check(err) {
		node = node.DeepCopy()
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
		w.put(node)
	}
}
