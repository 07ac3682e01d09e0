// Package compact makes API objects take less memory. Most of a pod is the same as its siblings, so they can share it.
package compact

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Compactor has objects share their equal parts. Its zero value is ready, and is safe for concurrent use.
type Compactor struct {
	stringMaps  pool[map[string]string]
	resources   pool[v1.ResourceList]
	owners      lists[metav1.OwnerReference, *metav1.OwnerReference]
	containers  lists[v1.Container, *v1.Container]
	variables   lists[v1.EnvVar, *v1.EnvVar]
	tolerations lists[v1.Toleration, *v1.Toleration]
	constraints lists[v1.TopologySpreadConstraint, *v1.TopologySpreadConstraint]
	affinities  pointers[v1.Affinity, *v1.Affinity]
	contexts    pointers[v1.PodSecurityContext, *v1.PodSecurityContext]
	reaches     pointers[v1.VolumeNodeAffinity, *v1.VolumeNodeAffinity]
}

// Compact takes an object that nothing else holds yet. From then on it must be deep-copied to be changed, like an informer's.
//
// Only managedFields are lost, so the object can still be written back: an update without them keeps the stored ones.
func (c *Compactor) Compact(object metav1.Object) {
	object.SetManagedFields(nil)
	switch o := object.(type) {
	case *v1.Pod:
		c.metadata(&o.ObjectMeta)
		c.podSpec(&o.Spec)
	case *appsv1.StatefulSet:
		c.metadata(&o.Spec.Template.ObjectMeta)
		c.podSpec(&o.Spec.Template.Spec)
		for i := range o.Spec.VolumeClaimTemplates {
			c.claim(&o.Spec.VolumeClaimTemplates[i])
		}
	case *v1.PersistentVolumeClaim:
		c.claim(o)
	case *v1.PersistentVolume:
		c.metadata(&o.ObjectMeta)
		c.resourceList(&o.Spec.Capacity)
		c.reaches.share(&o.Spec.NodeAffinity)
	case *v1.Node:
		c.resourceList(&o.Status.Capacity)
		c.resourceList(&o.Status.Allocatable)
	}
}

func (c *Compactor) metadata(meta *metav1.ObjectMeta) {
	c.stringMap(&meta.Labels)
	c.stringMap(&meta.Annotations)
	c.owners.share(&meta.OwnerReferences)
}

func (c *Compactor) claim(claim *v1.PersistentVolumeClaim) {
	c.metadata(&claim.ObjectMeta)
	c.resourceList(&claim.Spec.Resources.Requests)
	c.resourceList(&claim.Status.Capacity)
}

func (c *Compactor) podSpec(spec *v1.PodSpec) {
	c.containerList(&spec.InitContainers)
	c.containerList(&spec.Containers)
	c.stringMap(&spec.NodeSelector)
	c.tolerations.share(&spec.Tolerations)
	c.constraints.share(&spec.TopologySpreadConstraints)
	c.affinities.share(&spec.Affinity)
	c.contexts.share(&spec.SecurityContext)
}

// containerList also shares the largest parts: a service account's token has another mount name in each pod.
func (c *Compactor) containerList(containers *[]v1.Container) {
	for i := range *containers {
		container := &(*containers)[i]
		c.resourceList(&container.Resources.Requests)
		c.resourceList(&container.Resources.Limits)
		c.variables.share(&container.Env)
	}
	c.containers.share(containers)
}

func (c *Compactor) stringMap(m *map[string]string) {
	if len(*m) > 0 {
		*m = c.stringMaps.share(*m, (&metav1.LabelSelector{MatchLabels: *m}).Marshal)
	}
}

func (c *Compactor) resourceList(list *v1.ResourceList) {
	if len(*list) > 0 {
		*list = c.resources.share(*list, (&v1.ResourceRequirements{Requests: *list}).Marshal)
	}
}
