// Package source reads a cluster's objects from its API server or from files.
package source

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/compact"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// kind is one that scheduling depends on. All of them are at version v1.
type kind struct {
	group, name, resource string
	// short is what kubectl get takes, and inBundle the file or folder in a support bundle, where they are not the resource.
	short, inBundle string
	namespaced      bool
	// forSimulation kinds are not asked for, and need no permission, otherwise.
	forSimulation bool
}

var kinds = []kind{
	{name: "Node", resource: "nodes", short: "no"},
	{name: "Pod", resource: "pods", short: "po", namespaced: true},
	{name: "PersistentVolumeClaim", resource: "persistentvolumeclaims", short: "pvc", inBundle: "pvcs", namespaced: true},
	{name: "PersistentVolume", resource: "persistentvolumes", short: "pv", inBundle: "pvs"},
	{name: "Namespace", resource: "namespaces", short: "ns"},
	{group: "apps", name: "StatefulSet", resource: "statefulsets", short: "sts", namespaced: true},
	{group: "apps", name: "ReplicaSet", resource: "replicasets", short: "rs", namespaced: true},
	{group: "apps", name: "Deployment", resource: "deployments", short: "deploy", namespaced: true},
	{group: "storage.k8s.io", name: "StorageClass", resource: "storageclasses", short: "sc", inBundle: "storage-classes"},
	{group: "storage.k8s.io", name: "CSINode", resource: "csinodes"},
	{group: "storage.k8s.io", name: "CSIDriver", resource: "csidrivers"},
	{group: "storage.k8s.io", name: "CSIStorageCapacity", resource: "csistoragecapacities", namespaced: true},
	{group: "storage.k8s.io", name: "VolumeAttachment", resource: "volumeattachments"},
	{group: "policy", name: "PodDisruptionBudget", resource: "poddisruptionbudgets", short: "pdb", inBundle: "pod-disruption-budgets", namespaced: true, forSimulation: true},
	{group: "scheduling.k8s.io", name: "PriorityClass", resource: "priorityclasses", short: "pc", forSimulation: true},
}

func (k kind) groupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: k.group, Version: "v1"}
}

func findKind(is func(kind) bool) (kind, bool) {
	if i := slices.IndexFunc(kinds, is); i >= 0 {
		return kinds[i], true
	}
	return kind{}, false
}

// kindOf also finds a kind that is misspelt or at another version, so that it is not skipped.
func kindOf(h header) (kind, bool) {
	given := h.groupVersionKind()
	// A custom resource may have a built-in kind's name, but its group has a dot.
	return findKind(func(k kind) bool {
		return strings.EqualFold(k.name, strings.TrimSpace(given.Kind)) && (k.group == given.Group || !strings.Contains(given.Group, "."))
	})
}

// getCommand prints the objects of some kinds.
func getCommand(wanted func(kind) bool) string {
	var names []string
	for _, k := range kinds {
		if wanted(k) {
			names = append(names, cmp.Or(k.short, k.resource))
		}
	}
	return "kubectl get " + strings.Join(names, ",") + " -A -o json"
}

// slim drops what takes much memory and has no bearing on scheduling.
func slim(generic runtime.Object, compactor *compact.Compactor) sandbox.Object {
	object := generic.(sandbox.Object)
	switch object.(type) {
	case *appsv1.StatefulSet, *appsv1.Deployment: // it says what an apply does to their replicas
	default:
		delete(object.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	}
	if object.GetUID() == types.UID("") {
		object.SetUID(sandbox.NewUID())
	}
	compactor.Compact(object)
	return object
}
