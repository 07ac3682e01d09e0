package simulate

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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
		if set, ok := w.only(s.Ref, apps.StatefulSets().Lister().StatefulSets(s.Namespace).List); ok {
			set = set.DeepCopy()
			set.Spec.Replicas = &s.Replicas
			w.applyStatefulSet(set)
		}
	} else if d, ok := w.only(s.Ref, apps.Deployments().Lister().Deployments(s.Namespace).List); ok {
		d = d.DeepCopy()
		d.Spec.Replicas = &s.Replicas
		w.applyDeployment(d)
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
	core := w.box.Informers.Core().V1()
	// Workloads go last: their pods may need a class or a claim from later in the file.
	var workloads []func()
	for _, object := range objects {
		switch o := object.(type) {
		case *source.Unknown:
			w.assumptions.Insert(fmt.Sprintf("Objects of kind %s make no pods. They are not simulated.", o.Kind))
		case *appsv1.StatefulSet:
			workloads = append(workloads, func() { w.applyStatefulSet(o) })
		case *appsv1.Deployment:
			workloads = append(workloads, func() { w.applyDeployment(o) })
		case *appsv1.ReplicaSet:
			w.check(fmt.Errorf("--apply cannot run ReplicaSet %s; give its Deployment", o.Name))
		case *v1.Pod:
			if w.pod(o.Namespace, o.Name) == nil {
				workloads = append(workloads, func() { w.applyPod(o) })
			}
		case *v1.PersistentVolumeClaim:
			// A manifest does not say what an existing claim or volume is bound to.
			if _, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(o.Namespace).Get(o.Name); err != nil {
				w.put(o)
			}
		case *v1.PersistentVolume:
			if _, err := core.PersistentVolumes().Lister().Get(o.Name); err != nil {
				o.Status.Phase = v1.VolumeAvailable
				w.put(o)
			}
		default:
			w.put(o)
		}
	}
	for _, start := range workloads {
		start()
	}
}

func (w *world) applyPod(pod *v1.Pod) {
	if pod = w.box.Admit(pod, "", ""); pod.Spec.NodeName != "" {
		w.put(pod)
	} else {
		w.create(pod, "")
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
func keepUnstated(replicas **int32, oldReplicas *int32, template, oldTemplate *v1.PodTemplateSpec) {
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	*replicas = cmp.Or(*replicas, oldReplicas)
	if at, ok := oldTemplate.Annotations[restartedAt]; ok && !metav1.HasAnnotation(template.ObjectMeta, restartedAt) {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, restartedAt, at)
	}
}

func differs(a, b *v1.PodTemplateSpec) bool { return !equality.Semantic.DeepEqual(a, b) }
