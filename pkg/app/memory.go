package app

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/compact"
)

// saveMemory makes up for our index. It must be called before the informers start.
// It replaces upstream's transform for pods, which drops only managedFields.
func saveMemory(factory informers.SharedInformerFactory) (err error) {
	core, apps, storage := factory.Core().V1(), factory.Apps().V1(), factory.Storage().V1()
	for _, informer := range []cache.SharedIndexInformer{
		core.Pods().Informer(), core.Nodes().Informer(), core.PersistentVolumes().Informer(), core.PersistentVolumeClaims().Informer(),
		apps.StatefulSets().Informer(), apps.ReplicaSets().Informer(), apps.Deployments().Informer(),
		core.Services().Informer(), storage.CSINodes().Informer(), storage.VolumeAttachments().Informer(),
	} {
		err = errors.Join(err, informer.SetTransform(trimmer()))
	}
	return err
}

func trimmer() cache.TransformFunc {
	var compactor compact.Compactor
	return func(obj any) (any, error) {
		// No plugin reads it, and a Deployment keeps ten old ReplicaSets by default.
		if set, ok := obj.(*appsv1.ReplicaSet); ok {
			set.Spec.Template = v1.PodTemplateSpec{}
		}
		if object, ok := obj.(metav1.Object); ok {
			compactor.Compact(object)
		}
		return obj, nil
	}
}
