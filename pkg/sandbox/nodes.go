package sandbox

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// AddNodeLike adds a node from the same pool as another: with its size, taints, drivers and daemon pods, and with its labels but for some.
func (s *Sandbox) AddNodeLike(ctx context.Context, like fwk.NodeInfo, name string, otherLabels map[string]string) error {
	model := like.Node()
	node := &v1.Node{Name: name, UID: NewUID(), Labels: map[string]string{}, Status: v1.NodeStatus{Capacity: model.Status.Capacity, Allocatable: model.Status.Allocatable}}
	for key, value := range model.Labels {
		if node.Labels[key] = value; value != "" && (value == model.Name || value == model.Labels[v1.LabelHostname]) {
			node.Labels[key] = name
		}
	}
	maps.Copy(node.Labels, otherLabels)
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeUnschedulable })
	err := s.Put(ctx, node)
	if drivers, getErr := s.Informers.Storage().V1().CSINodes().Lister().Get(model.Name); getErr == nil {
		err = errors.Join(err, s.Put(ctx, &storagev1.CSINode{Name: name, UID: NewUID(), Annotations: drivers.Annotations, Spec: drivers.Spec}))
	}
	for _, info := range like.GetPods() {
		if members.IsDaemon(info.GetPod()) {
			daemon := s.Recreated(info.GetPod())
			daemon.Name += "-" + name
			err = errors.Join(err, s.Put(ctx, BoundTo(daemon, name)))
		}
	}
	return err
}
