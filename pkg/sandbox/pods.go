package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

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
	if last != nil && members.ComesBackAs(set, ordinal, last) && !isAheadOfPartition(set, ordinal, last) {
		pod = s.Recreated(last)
	} else {
		version, _ := s.VersionFor(set, ordinal)
		pod = s.Admit(members.PodOf(version, ordinal), members.KindStatefulSet, set.Name)
		for _, template := range set.Spec.VolumeClaimTemplates {
			mount := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: members.ClaimName(&template, pod.Name)}}
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == template.Name })
			pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: template.Name, VolumeSource: mount})
		}
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		if name := members.ClaimName(&template, pod.Name); s.Claim(pod.Namespace, name) == nil {
			claim := template.DeepCopy()
			claim.Namespace, claim.Name, claim.UID = pod.Namespace, name, NewUID()
			err = errors.Join(err, s.Put(ctx, claim))
		}
	}
	return pod, err
}

// keepsCurrentRevision reports whether a rollout is under way, and its partition keeps the ordinal out of it.
func keepsCurrentRevision(set *appsv1.StatefulSet, ordinal int) bool {
	return members.BelowPartition(set, ordinal) && set.Status.CurrentRevision != "" && set.Status.CurrentRevision != set.Status.UpdateRevision
}

// isAheadOfPartition is true of a pod that was updated before the partition was raised over it.
func isAheadOfPartition(set *appsv1.StatefulSet, ordinal int, pod *v1.Pod) bool {
	revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	return keepsCurrentRevision(set, ordinal) && revision != "" && revision != set.Status.CurrentRevision
}

// VersionFor returns a StatefulSet with the template that an ordinal's pod is made from. Below the partition that is
// the current revision's. ControllerRevisions are not read, so it is taken from a pod, and is not known if none has it.
func (s *Sandbox) VersionFor(set *appsv1.StatefulSet, ordinal int) (version *appsv1.StatefulSet, known bool) {
	if !keepsCurrentRevision(set, ordinal) {
		return set, true
	}
	var model *v1.Pod
	for i := range int(ptr.Deref(set.Spec.Replicas, 1)) {
		pod, err := s.Informers.Core().V1().Pods().Lister().Pods(set.Namespace).Get(members.PodName(set, members.FirstOrdinal(set)+i))
		if err == nil && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == set.Status.CurrentRevision {
			model = s.Recreated(pod)
			break
		}
	}
	if model == nil {
		return set, false
	}
	version = set.DeepCopy()
	version.Spec.Template = v1.PodTemplateSpec{Labels: model.Labels, Annotations: model.Annotations, Spec: model.Spec}
	version.Spec.Template.Spec.Volumes = slices.DeleteFunc(slices.Clone(model.Spec.Volumes), func(volume v1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && strings.HasSuffix(volume.PersistentVolumeClaim.ClaimName, "-"+model.Name)
	})
	version.Status.UpdateRevision = set.Status.CurrentRevision
	return version, true
}

// Admit completes a template's pod as its controller, if it has one, and the API server would.
func (s *Sandbox) Admit(template *v1.Pod, controllerKind, controllerName string) *v1.Pod {
	pod := template.DeepCopy()
	pod.UID = NewUID()
	if controllerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: controllerKind, Name: controllerName, Controller: new(true)}}
	}
	// Devices are not checked. Left in, they would read as missing claims.
	pod.Spec.ResourceClaims = nil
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
