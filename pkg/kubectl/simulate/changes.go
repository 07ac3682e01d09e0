package simulate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/source"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// MaxReplicas is the most that a simulation takes for one workload: as many pods as a whole cluster supports.
const MaxReplicas = 150_000

// Scale sets a workload's replicas. An empty namespace means the only one with such a workload.
type Scale struct {
	members.Ref
	Replicas int32
}

var scaleSyntax = regexp.MustCompile(`^(?i:(sts|statefulsets?)|deploy|deployments?)(?:\.apps)?/([^=/]+)=(\d{1,9})$`)

// ParseScale reads "sts/db=5" or "deploy/web=5".
func ParseScale(text, namespace string) (Scale, error) {
	parts := scaleSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Scale{}, fmt.Errorf("--scale %q: write sts/NAME=REPLICAS or deploy/NAME=REPLICAS", text)
	}
	replicas, err := strconv.ParseInt(parts[3], 10, 32)
	scale := Scale{members.Ref{Namespace: namespace, Kind: members.KindDeployment, Name: parts[2]}, int32(replicas)}
	if parts[1] != "" {
		scale.Kind = members.KindStatefulSet
	}
	return scale, err
}

func (w *world) only[T sandbox.Object](ref members.Ref, list func(labels.Selector) ([]T, error)) (found T, ok bool) {
	all, _ := list(labels.Everything()) // listing a store cannot fail
	for _, object := range all {
		if object.GetName() == ref.Name {
			if ok {
				return found, w.check(fmt.Errorf("there is a %s in several namespaces; choose one with -n", ref))
			}
			found, ok = object, true
		}
	}
	if !ok {
		w.check(fmt.Errorf("there is no %s in namespace %q", ref, ref.Namespace))
	}
	return found, ok
}

func (w *world) scale(s Scale) {
	apps := w.box.Informers.Apps().V1()
	if s.Kind == members.KindStatefulSet {
		if old, ok := w.only(s.Ref, apps.StatefulSets().Lister().StatefulSets(s.Namespace).List); ok && w.admitScale(statefulSetRef(old), s.Replicas, old.Spec.Replicas, &old.Spec.Template) {
			set := old.DeepCopy()
			set.Spec.Replicas = &s.Replicas
			w.putStatefulSet(set, old)
		}
	} else if old, ok := w.only(s.Ref, apps.Deployments().Lister().Deployments(s.Namespace).List); ok && w.admitScale(deploymentRef(old), s.Replicas, old.Spec.Replicas, &old.Spec.Template) {
		d := old.DeepCopy()
		d.Spec.Replicas = &s.Replicas
		w.putDeployment(d, old)
	}
}

// admitScale validates no more than the number, like the scale subresource.
func (w *world) admitScale(workload members.Ref, replicas int32, old *int32, template *v1.PodTemplateSpec) bool {
	return w.settleReplicas(workload.Kind, workload.Name, new(&replicas)) && (replicas <= *old || w.admit(workload, nil, w.checkPriorityClass(&template.Spec)))
}

// resume starts the controller of a workload that a Pending pod has held up until now.
func (w *world) resume(workload members.Ref) {
	switch workload.Kind {
	case members.KindStatefulSet:
		if set := w.statefulSet(workload.Namespace, workload.Name); set != nil && !w.managed.Has(workload) {
			w.putStatefulSet(set.DeepCopy(), set)
		}
	case members.KindDeployment:
		if d, err := w.box.Informers.Apps().V1().Deployments().Lister().Deployments(workload.Namespace).Get(workload.Name); err == nil && w.controllers[workload] == nil {
			w.putDeployment(d, d)
		}
	}
}

// CanApply is false for manifests whose only pods would come from kinds that are not simulated, such as an operator's.
func CanApply(objects []sandbox.Object) bool {
	unknown := false
	for _, object := range objects {
		switch object.(type) {
		case *appsv1.StatefulSet, *appsv1.Deployment, *v1.Pod, *v1.Node:
			return true
		case *source.Unknown:
			unknown = true
		}
	}
	return len(objects) > 0 && !unknown
}

func (w *world) apply(objects []sandbox.Object) {
	// Workloads go last: their pods may need a class or a claim from later in the file.
	var workloads []func()
	for _, object := range objects {
		// Each play starts from the manifest as it was written.
		switch o := object.DeepCopyObject().(type) {
		case *source.Unknown:
			w.assume(fmt.Sprintf("Objects of kind %s make no pods. They are not simulated.", o.Kind))
		case *appsv1.StatefulSet:
			workloads = append(workloads, func() { w.applyStatefulSet(o) })
		case *appsv1.Deployment:
			workloads = append(workloads, func() { w.applyDeployment(o) })
		case *appsv1.ReplicaSet:
			w.check(fmt.Errorf("--apply cannot run ReplicaSet %s; give its Deployment", o.Name))
		case *v1.Pod:
			workloads = append(workloads, func() { w.applyPod(o) })
		case *v1.PersistentVolumeClaim, *v1.PersistentVolume, *storagev1.StorageClass:
			w.applyStorage(o.(sandbox.Object))
		case *v1.Node:
			w.applyNode(o)
		case sandbox.Object:
			w.put(o)
		}
	}
	for _, start := range workloads {
		start()
	}
}

// applyNode leaves alone what a manifest does not state of an existing node.
func (w *world) applyNode(node *v1.Node) {
	if slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Effect == v1.TaintEffectNoExecute }) {
		w.assume(fmt.Sprintf("The NoExecute taint of node %s evicts no pod.", node.Name))
	}
	if old, err := w.box.Informers.Core().V1().Nodes().Lister().Get(node.Name); err == nil && len(node.Status.Allocatable) == 0 {
		node.Status, node.Labels, node.Spec.Unschedulable = old.Status, labels.Merge(old.Labels, node.Labels), node.Spec.Unschedulable || old.Spec.Unschedulable
		if node.Spec.Taints == nil {
			node.Spec.Taints = old.Spec.Taints
		}
	}
	w.put(node)
}

// applyStorage leaves an existing claim or volume alone, as a manifest does not say what it is bound to.
func (w *world) applyStorage(object sandbox.Object) {
	switch o := object.(type) {
	case *v1.PersistentVolumeClaim:
		if w.box.Claim(o.Namespace, o.Name) != nil {
			w.assume("Claims that exist already stay as they are.")
			return
		}
	case *v1.PersistentVolume:
		if _, err := w.box.Informers.Core().V1().PersistentVolumes().Lister().Get(o.Name); err == nil {
			w.assume("Volumes that exist already stay as they are.")
			return
		}
		o.Status.Phase = v1.VolumeAvailable
	case *storagev1.StorageClass:
		if !w.admitStorageClass(o) {
			return
		}
	}
	w.storageApplied = true
	w.put(object)
}

func (w *world) applyPod(pod *v1.Pod) {
	switch {
	case w.pod(pod.Namespace, pod.Name) != nil:
		w.assume("Pods that exist already stay as they are.")
	case !w.admitPod(pod):
	case pod.Spec.NodeName != "":
		w.assumeOf(workloadOf(pod), "the kubelet has room for it, as its nodeName skips the scheduler")
		w.put(w.box.Admit(pod, "", ""))
	default:
		w.create(w.box.Admit(pod, "", ""), "")
	}
}

// settleReplicas applies the default, and reports whether the number is within the limit.
func (w *world) settleReplicas(kind, name string, replicas **int32) bool {
	*replicas = cmp.Or(*replicas, new(int32(1)))
	if n := **replicas; n < 0 || n > MaxReplicas {
		w.check(fmt.Errorf("%s %s: %d replicas is outside the limit of 0 to %d", kind, name, n, MaxReplicas))
	}
	return w.err == nil
}

// keepUnstated keeps what others set on a workload, as kubectl apply does: an autoscaler's replicas, and a restart's mark.
// Replicas that the last manifest stated go back to the default instead.
func (w *world) keepUnstated(workload members.Ref, old metav1.Object, replicas **int32, oldReplicas *int32, template, oldTemplate *v1.PodTemplateSpec) {
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	var last struct{ Spec struct{ Replicas *int32 } }
	known := json.Unmarshal([]byte(old.GetAnnotations()[v1.LastAppliedConfigAnnotation]), &last) == nil
	if *replicas == nil && last.Spec.Replicas == nil {
		if *replicas = oldReplicas; !known && *oldReplicas != 1 {
			w.assumeOf(workload, "its replicas stay; they go to 1 if its last manifest stated them, as this one does not")
		}
	}
	if at, ok := oldTemplate.Annotations[restartedAt]; ok && !metav1.HasAnnotation(template.ObjectMeta, restartedAt) {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, restartedAt, at)
	}
}
