package app

import (
	"errors"
	"os"
	"runtime/debug"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// gcPercent is below Go's 100 because a faster scheduler makes garbage faster, and
// what it makes during a collection counts as live and raises the next one's goal.
const gcPercent = 60

// saveMemory makes up for our index. It must be called before the informers start.
func saveMemory(factory informers.SharedInformerFactory) (err error) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	core, apps, storage := factory.Core().V1(), factory.Apps().V1(), factory.Storage().V1()
	for _, informer := range []cache.SharedIndexInformer{
		core.Nodes().Informer(), core.PersistentVolumes().Informer(), core.PersistentVolumeClaims().Informer(),
		apps.StatefulSets().Informer(), apps.ReplicaSets().Informer(), apps.Deployments().Informer(),
		core.Services().Informer(), storage.CSINodes().Informer(), storage.VolumeAttachments().Informer(),
	} {
		err = errors.Join(err, informer.SetTransform(trim))
	}
	return err
}

// trim drops what no plugin reads, as upstream does for pods. Claims and volumes are written back
// from the cache, which is safe: an update without managedFields keeps the stored ones.
func trim(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	// A Deployment keeps ten old ReplicaSets by default.
	if set, ok := obj.(*appsv1.ReplicaSet); ok {
		set.Spec.Template = v1.PodTemplateSpec{}
	}
	return obj, nil
}
