package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// Recreated returns the pod that a controller would make in this one's place. It shares memory with it.
func (s *Sandbox) Recreated(pod *v1.Pod) *v1.Pod {
	fresh := &v1.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: NewUID(), Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
		Spec: pod.Spec,
	}
	fresh.Spec.NodeName = ""
	return s.optIn(fresh)
}

// optIn does what our admission policy would.
func (s *Sandbox) optIn(pod *v1.Pod) *v1.Pod {
	namespace, err := s.Informers.Core().V1().Namespaces().Lister().Get(pod.Namespace)
	if err == nil && namespace.Labels[names.EnabledLabel] == "true" && pod.Spec.SchedulerName == v1.DefaultSchedulerName {
		pod.Spec.SchedulerName = Ours
	}
	return pod
}

// BoundTo returns the pod as it is once it runs on a node. It shares memory with it.
func BoundTo(pod *v1.Pod, node string) *v1.Pod {
	bound := *pod
	bound.Spec.NodeName = node
	bound.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
	return &bound
}

// NewUID returns a UID for an object that no API server has seen.
func NewUID() types.UID { return uuid.NewUUID() }

// DeploymentPod returns a pod of one of a Deployment's revisions.
func (s *Sandbox) DeploymentPod(d *appsv1.Deployment, hash string, serial int) *v1.Pod {
	replicaSet := d.Name + "-" + hash
	pod := members.FromTemplate(d.Namespace, fmt.Sprintf("%s-new%d", replicaSet, serial), &d.Spec.Template, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	return s.Admit(pod, members.KindReplicaSet, replicaSet)
}

// Replica returns the pod that a StatefulSet would make, and makes the claims that it lacks.
// The last pod, which may be nil, shows what admission adds to the template, and what an ordinal below a partition comes back as.
func (s *Sandbox) Replica(ctx context.Context, set *appsv1.StatefulSet, ordinal int, last *v1.Pod) (pod *v1.Pod, err error) {
	if last != nil && members.ComesBackAs(set, ordinal, last) {
		pod = s.Recreated(last)
	} else {
		pod = s.Admit(members.PodOf(set, ordinal), members.KindStatefulSet, set.Name)
		for _, template := range set.Spec.VolumeClaimTemplates {
			mount := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: ClaimName(&template, pod)}}
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == template.Name })
			pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: template.Name, VolumeSource: mount})
		}
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		if name := ClaimName(&template, pod); s.Claim(pod.Namespace, name) == nil {
			claim := template.DeepCopy()
			claim.Namespace, claim.Name, claim.UID = pod.Namespace, name, NewUID()
			err = errors.Join(err, s.Put(ctx, claim))
		}
	}
	return pod, err
}

// ClaimName returns the name of the claim that a StatefulSet makes from a template for a pod.
func ClaimName(template *v1.PersistentVolumeClaim, pod *v1.Pod) string {
	return template.Name + "-" + pod.Name
}

// Admit completes a template's pod as its controller, if it has one, and the API server would.
func (s *Sandbox) Admit(template *v1.Pod, controllerKind, controllerName string) *v1.Pod {
	pod := template.DeepCopy()
	pod.UID = NewUID()
	if controllerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: controllerKind, Name: controllerName, Controller: new(true)}}
	}
	// Requests default to limits in a pod, and not in a template.
	corev1.SetObjectDefaults_Pod(pod)
	classes, _ := s.Informers.Scheduling().V1().PriorityClasses().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, class := range classes {
		if class.Name == pod.Spec.PriorityClassName || (pod.Spec.PriorityClassName == "" && class.GlobalDefault) {
			pod.Spec.Priority, pod.Spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
		}
	}
	return s.optIn(pod)
}

// Placeholders returns the running scheduler's.
func (s *Sandbox) Placeholders() []*v1.Pod {
	pods, _ := s.Informers.Core().V1().Pods().Lister().Pods(names.PlaceholderNamespace).List(labels.Everything()) // listing a store cannot fail
	return pods
}
