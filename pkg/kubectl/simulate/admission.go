package simulate

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podapi "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/apps"
	appsvalidation "k8s.io/kubernetes/pkg/apis/apps/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/apis/storage"
	storagevalidation "k8s.io/kubernetes/pkg/apis/storage/validation"
	"k8s.io/kubernetes/pkg/capabilities"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// stored converts an object to the API server's internal form, in which two ways to say one thing are the same.
func (w *world) stored[T runtime.Object](object runtime.Object, internal T) T {
	object = object.DeepCopyObject()
	legacyscheme.Scheme.Default(object)
	w.check(legacyscheme.Scheme.Convert(object, internal, nil))
	return internal
}

// differs reports whether going from one template to the other starts a rollout.
func (w *world) differs(a, b *v1.PodTemplateSpec) bool {
	stored := func(template *v1.PodTemplateSpec) core.PodTemplateSpec {
		return w.stored(&v1.PodTemplate{Template: *template}, &core.PodTemplate{}).Template
	}
	return !equality.Semantic.DeepEqual(stored(a), stored(b))
}

// admitStatefulSet takes a nil old one for a creation, as its siblings do.
func (w *world) admitStatefulSet(set, old *appsv1.StatefulSet) bool {
	ref, next := statefulSetRef(set), w.stored(set, &apps.StatefulSet{})
	if old == nil {
		return w.admit(ref, appsvalidation.ValidateStatefulSet(next, templateOptions(&next.Spec.Template, nil)), w.checkPriorityClass(&set.Spec.Template.Spec))
	}
	last := w.stored(old, &apps.StatefulSet{})
	asUpdate(&next.ObjectMeta, &last.ObjectMeta)
	return w.admit(ref, appsvalidation.ValidateStatefulSetUpdate(next, last, templateOptions(&next.Spec.Template, &last.Spec.Template)), w.checkPriorityClass(&set.Spec.Template.Spec))
}

func (w *world) admitDeployment(d, old *appsv1.Deployment) bool {
	ref, next := deploymentRef(d), w.stored(d, &apps.Deployment{})
	if old == nil {
		return w.admit(ref, appsvalidation.ValidateDeployment(next, templateOptions(&next.Spec.Template, nil)), w.checkPriorityClass(&d.Spec.Template.Spec))
	}
	last := w.stored(old, &apps.Deployment{})
	asUpdate(&next.ObjectMeta, &last.ObjectMeta)
	return w.admit(ref, appsvalidation.ValidateDeploymentUpdate(next, last, templateOptions(&next.Spec.Template, &last.Spec.Template)), w.checkPriorityClass(&d.Spec.Template.Spec))
}

func (w *world) admitPod(pod *v1.Pod) bool {
	next := w.stored(pod, &core.Pod{})
	template := &core.PodTemplateSpec{ObjectMeta: next.ObjectMeta, Spec: next.Spec}
	options := templateOptions(template, nil)
	options.ResourceIsPod = true
	return w.admit(members.Ref{Namespace: pod.Namespace, Kind: members.KindPod, Name: pod.Name}, corevalidation.ValidatePodCreate(next, options), w.checkPriorityClass(&pod.Spec))
}

func (w *world) admitStorageClass(class *storagev1.StorageClass) bool {
	old, err := w.box.Informers.Storage().V1().StorageClasses().Lister().Get(class.Name)
	if err != nil {
		return true
	}
	next, last := w.stored(class, &storage.StorageClass{}), w.stored(old, &storage.StorageClass{})
	asUpdate(&next.ObjectMeta, &last.ObjectMeta)
	return w.admit(members.Ref{Kind: "StorageClass", Name: class.Name}, storagevalidation.ValidateStorageClassUpdate(next, last), nil)
}

func templateOptions(template, old *core.PodTemplateSpec) corevalidation.PodValidationOptions {
	// Validation reads --allow-privileged from a global. Whether a pod may be privileged is up to Pod Security, which is not simulated.
	capabilities.Setup(true, 0)
	return podapi.GetValidationOptionsFromPodTemplate(template, old)
}

// asUpdate fills in the metadata that a manifest leaves to the API server.
func asUpdate(next, last *metav1.ObjectMeta) {
	last.ResourceVersion = "1"
	own := *next
	*next = *last
	next.Labels, next.Annotations = own.Labels, own.Annotations
}

// checkPriorityClass passes any name if the input has no classes, as every cluster has some.
func (w *world) checkPriorityClass(spec *v1.PodSpec) error {
	classes := w.box.Informers.Scheduling().V1().PriorityClasses().Lister()
	if _, err := classes.Get(spec.PriorityClassName); err == nil || spec.PriorityClassName == "" {
		return nil
	}
	if all, _ := classes.List(labels.Everything()); len(all) == 0 {
		w.assume(fmt.Sprintf("PriorityClass %s exists, and its value is 0: the input has no PriorityClasses.", spec.PriorityClassName))
		return nil
	}
	return fmt.Errorf("there is no PriorityClass %s, so no pod can be made", spec.PriorityClassName)
}

func (w *world) admit(object members.Ref, invalid field.ErrorList, err error) bool {
	if len(invalid) > 0 {
		err = invalid.ToAggregate()
	}
	if err != nil {
		w.refused = append(w.refused, Refusal{Namespace: object.Namespace, Object: object.String(), Reason: err.Error()})
	}
	return err == nil && w.err == nil
}
