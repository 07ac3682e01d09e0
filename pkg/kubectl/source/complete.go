package source

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// inventory is what a dump holds.
type inventory struct {
	nodes, pods, classes, sets, deployments, namespaces bool
	claims                                              map[cache.ObjectName]*v1.PersistentVolumeClaim
	volumes                                             map[string]bool
}

// CheckComplete finds a kind that a dump lacks and that the answer about some of its pods depends on.
// Left unnoticed, it would read as a missing claim or an empty cluster.
func (d *Dump) CheckComplete(needsPods bool, matters func(*v1.Pod) bool) error {
	have := inventory{claims: map[cache.ObjectName]*v1.PersistentVolumeClaim{}, volumes: map[string]bool{}}
	for _, object := range d.Objects {
		switch o := object.(type) {
		case *v1.Node:
			have.nodes = true
		case *v1.Pod:
			have.pods = true
		case *v1.Namespace:
			have.namespaces = true
		case *storagev1.StorageClass:
			have.classes = true
		case *appsv1.StatefulSet:
			have.sets = true
		case *appsv1.Deployment:
			have.deployments = true
		case *v1.PersistentVolumeClaim:
			have.claims[cache.MetaObjectToName(o)] = o
		case *v1.PersistentVolume:
			have.volumes[o.Name] = true
		}
	}
	if !have.nodes {
		return d.lacks("Node", "Nodes")
	}
	if needsPods && !have.pods {
		return d.lacks("Pod", "Pods")
	}
	for _, object := range d.Objects {
		if pod, ok := object.(*v1.Pod); ok && !podutil.IsPodTerminal(pod) && matters(pod) {
			if kind, what := have.missingFor(pod); kind != "" {
				return d.lacks(kind, what+", which pod "+pod.Name+" depends on")
			}
		}
	}
	return nil
}

func (d *Dump) lacks(kind, what string) error {
	return fmt.Errorf("the input has no %s; %s", what, d.remedy(kind))
}

func (have inventory) missingFor(pod *v1.Pod) (kind, what string) {
	for name := range reach.ClaimNames(pod) {
		claim := have.claims[cache.NewObjectName(pod.Namespace, name)]
		switch {
		case claim == nil && (len(have.claims) == 0 || pod.Status.Phase == v1.PodRunning):
			return "PersistentVolumeClaim", "PersistentVolumeClaim " + name
		case claim == nil:
		case claim.Spec.VolumeName != "" && !have.volumes[claim.Spec.VolumeName] && (len(have.volumes) == 0 || claim.Status.Phase == v1.ClaimBound):
			return "PersistentVolume", "PersistentVolume " + claim.Spec.VolumeName
		case claim.Spec.VolumeName == "" && storage.GetPersistentVolumeClaimClass(claim) != "" && !have.classes:
			return "StorageClass", "StorageClasses"
		}
	}
	terms := slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	if !have.namespaces && slices.ContainsFunc(terms, func(term v1.PodAffinityTerm) bool { return term.NamespaceSelector.Size() > 0 }) {
		return "Namespace", "Namespaces"
	}
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case controller == nil || controller.APIVersion != appsv1.SchemeGroupVersion.String():
	case controller.Kind == "StatefulSet" && !have.sets:
		return "StatefulSet", "StatefulSets"
	case pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" && fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity) != nil && !have.deployments:
		return "Deployment", "Deployments"
	}
	return "", ""
}
