package kubectl

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// database runs a StatefulSet's ordinals on the nodes named, each with a disk in that zone, or on that node unless the class is zonal.
// In a dump, a later object replaces an earlier one of its name.
func database(set *appsv1.StatefulSet, nodes string) []runtime.Object {
	objects := slices.Concat(f.Classes(), f.Nodes(nodes), []runtime.Object{set})
	for ordinal, node := range strings.Fields(nodes) {
		class, place := *set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName, f.InZone(node[:1])
		if class == f.Local || class == f.Static {
			place = f.OnNode(node)
		}
		objects = append(objects, ns.Bind(ns.Reserved("data-"+members.PodName(set, ordinal), class, place))...)
		objects = append(objects, running(set, ordinal, node))
	}
	return slices.Clip(objects)
}

func running(set *appsv1.StatefulSet, ordinal int, node string, options ...f.PodOption) *v1.Pod {
	return sandbox.BoundTo(f.Replica(set, ordinal, options...), node)
}

func unready(set *appsv1.StatefulSet, ordinal int, node string) *v1.Pod {
	pod := running(set, ordinal, node)
	pod.Status.Conditions[0].Status = v1.ConditionFalse
	return pod
}

func find[T sandbox.Object](objects []runtime.Object, name string) T {
	return objects[slices.IndexFunc(objects, func(o runtime.Object) bool { typed, ok := o.(T); return ok && typed.GetName() == name })].(T)
}
