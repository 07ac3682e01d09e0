package podview

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// DefaultSpread applies the arguments of PodTopologySpread to pods that state no constraint.
type DefaultSpread struct {
	Args *config.PodTopologySpreadArgs
	// Selector selects the pods of the pod's Services and controller.
	Selector func(*v1.Pod) labels.Selector
}

// NewDefaultSpread must be called before the informers start.
func NewDefaultSpread(args *config.PodTopologySpreadArgs, factory informers.SharedInformerFactory) *DefaultSpread {
	core, apps := factory.Core().V1(), factory.Apps().V1()
	services, controllers := core.Services().Lister(), core.ReplicationControllers().Lister()
	replicaSets, statefulSets := apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()
	return &DefaultSpread{args, func(pod *v1.Pod) labels.Selector {
		return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
	}}
}

// Constraints returns the pod's own, else the listed defaults as if the pod had stated them.
// Those that our admission policy derives from caps are for stock alone: we count by group, and the annotation may have changed.
func (d *DefaultSpread) Constraints(pod *v1.Pod, likeStock bool) []v1.TopologySpreadConstraint {
	own := pod.Spec.TopologySpreadConstraints
	if !likeStock && slices.ContainsFunc(own, isDerived) {
		own = slices.DeleteFunc(slices.Clone(own), isDerived)
	}
	if len(own) > 0 || len(d.Args.DefaultConstraints) == 0 {
		return own
	}
	selector := d.Selector(pod)
	stated, err := metav1.ParseToLabelSelector(selector.String())
	if selector.Empty() || err != nil {
		return nil
	}
	constraints := slices.Clone(d.Args.DefaultConstraints)
	for i := range constraints {
		constraints[i].LabelSelector, constraints[i].MatchLabelKeys = stated, nil
	}
	return constraints
}

func isDerived(c v1.TopologySpreadConstraint) bool {
	return ptr.Deref(c.MinDomains, 1) == names.DerivedMinDomains
}
