package sandbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// AddNodeLike adds a node from the same pool as another: with its size, taints, drivers and daemon pods, and with its labels but for some.
func (s *Sandbox) AddNodeLike(ctx context.Context, like fwk.NodeInfo, name string, otherLabels map[string]string) error {
	model := like.Node()
	node := &v1.Node{
		Name: name, UID: NewUID(), Labels: map[string]string{},
		Spec:   v1.NodeSpec{Taints: slices.DeleteFunc(slices.Clone(model.Spec.Taints), isPassing)},
		Status: v1.NodeStatus{Capacity: model.Status.Capacity, Allocatable: model.Status.Allocatable, DeclaredFeatures: model.Status.DeclaredFeatures},
	}
	var err error
	// A label with one of these values names the node, as a local volume's topology key does.
	ownNames := []string{model.Name, model.Labels[v1.LabelHostname]}
	if drivers, getErr := s.Informers.Storage().V1().CSINodes().Lister().Get(model.Name); getErr == nil {
		err = s.Put(ctx, &storagev1.CSINode{Name: name, UID: NewUID(), Annotations: drivers.Annotations, Spec: drivers.Spec})
		for _, driver := range drivers.Spec.Drivers {
			ownNames = append(ownNames, driver.NodeID)
		}
	}
	moment, momentErr := s.Moment()
	if err = errors.Join(err, momentErr); err != nil {
		return err
	}
	// Asking about a key divides all nodes by it, so it comes last, and is for few keys.
	namesNodes := func(key string) bool {
		return (strings.Contains(key, "node") || strings.Contains(key, "host")) && moment.Topology.NamesNodes(key)
	}
	for key, value := range model.Labels {
		if node.Labels[key] = value; value != "" && (slices.Contains(ownNames, value) || namesNodes(key)) {
			node.Labels[key] = name
		}
	}
	maps.Copy(node.Labels, otherLabels)
	err = errors.Join(err, s.Put(ctx, node))
	for _, info := range like.GetPods() {
		if members.IsDaemon(info.GetPod()) {
			daemon := s.Recreated(info.GetPod())
			daemon.Name += "-" + name
			err = errors.Join(err, s.Put(ctx, BoundTo(daemon, name)))
		}
	}
	return err
}

// isPassing reports whether a taint tells of one node's condition or of its removal, unlike those of its pool.
func isPassing(taint v1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") ||
		slices.Contains([]string{"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "karpenter.sh/disrupted"}, taint.Key)
}
