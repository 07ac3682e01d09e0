package members

import (
	"cmp"
	"maps"
	"reflect"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// Template is the pod that a member will come back with, reduced to what decides where it can run.
type Template struct {
	fwk.PodInfo
	// Needs is the same for templates that fit on the same nodes, other pods' labels aside.
	Needs Needs

	source templateSource
}

// HasCaps reports whether the pod has max-per-node or max-per-zone, which are the only annotations that a Template keeps.
func (t *Template) HasCaps() bool { return len(t.GetPod().Annotations) > 0 }

// Needs stands for a pod's requests, host ports, priority, node selection and tolerations.
type Needs unique.Handle[string]

// templateSource tells whether a Template is still right, without making it again at each change of a pod's status.
type templateSource struct {
	uid        types.UID
	generation int64
	revision   string
	priority   int32
}

// templateFor takes the member's own pod while that is current, since admission adds sidecars and
// defaults to it. Else it takes the StatefulSet's template, else the last pod or a sibling's.
func (x *Index) templateFor(r *record, m *Member) *Template {
	var old *Template
	if r.member != nil {
		old = r.member.Template
	}
	if m.Set != nil {
		return templateInSet(m, r.last, x.samples[m.Workload], old)
	}
	model := cmp.Or(r.last, x.samples[m.Workload], x.samples[m.Group])
	if model == nil {
		return nil
	}
	source, podLabels := templateSource{uid: model.UID, generation: model.Generation}, model.Labels
	if model.Name != m.Name {
		podLabels = maps.Clone(podLabels)
		for key, value := range podLabels {
			if value == model.Name {
				podLabels[key] = m.Name
			}
		}
	}
	if old != nil && old.source == source && maps.Equal(old.GetPod().Labels, podLabels) {
		return old
	}
	return newTemplate(m.Name, podLabels, model, source)
}

func templateInSet(m *Member, last, sample *v1.Pod, old *Template) *Template {
	set, ordinal := m.Set, m.Ordinal+FirstOrdinal(m.Set)
	source := templateSource{uid: set.UID, generation: set.Generation, revision: set.Status.UpdateRevision}
	current := last != nil && ComesBackAs(set, ordinal, last)
	// Admission resolves a priority class, and only in pods.
	admitted := cmp.Or(last, sample)
	if class := set.Spec.Template.Spec.PriorityClassName; sample != nil && sample.Spec.PriorityClassName == class && admitted.Spec.PriorityClassName != class {
		admitted = sample
	}
	if current {
		source.uid, source.generation = last.UID, last.Generation
	} else if admitted != nil {
		source.priority = corehelpers.PodPriority(admitted)
	}
	if old != nil && old.source == source {
		return old
	}
	model := last
	if !current {
		model = PodOf(set, ordinal).DeepCopy()
		corev1.SetDefaults_Pod(model) // requests default to limits in a pod, and not in a template
		if admitted != nil {
			model.Spec.Priority, model.Spec.PreemptionPolicy = admitted.Spec.Priority, admitted.Spec.PreemptionPolicy
		}
	}
	if current && BelowPartition(set, ordinal) {
		return newTemplate(m.Name, last.Labels, last, source)
	}
	// Labels that an operator puts on a running pod, such as its role, do not come back with it.
	return newTemplate(m.Name, labels.Merge(set.Spec.Template.Labels, identityLabels(set, ordinal)), model, source)
}

// BelowPartition reports whether a rolling update leaves an ordinal on the old template, even if its pod is deleted.
func BelowPartition(set *appsv1.StatefulSet, ordinal int) bool {
	rolling := set.Spec.UpdateStrategy.RollingUpdate
	return rolling != nil && ordinal-FirstOrdinal(set) < int(ptr.Deref(rolling.Partition, 0))
}

// ComesBackAs reports whether an ordinal's next pod will be made from the same template as its last.
func ComesBackAs(set *appsv1.StatefulSet, ordinal int, last *v1.Pod) bool {
	return BelowPartition(set, ordinal) || last.Labels[appsv1.ControllerRevisionHashLabelKey] == set.Status.UpdateRevision
}

func newTemplate(name string, podLabels map[string]string, model *v1.Pod, source templateSource) *Template {
	pod := &v1.Pod{
		Namespace: model.Namespace, Name: name, UID: types.UID("seat/" + model.Namespace + "/" + name), Labels: podLabels,
		Spec: v1.PodSpec{
			Containers:   []v1.Container{{Ports: util.GetHostPorts(model), Resources: v1.ResourceRequirements{Requests: requestsOf(model)}}},
			NodeSelector: model.Spec.NodeSelector, Tolerations: model.Spec.Tolerations,
			Priority: model.Spec.Priority, PreemptionPolicy: model.Spec.PreemptionPolicy,
			Affinity: &v1.Affinity{},
		},
	}
	for _, key := range []string{names.MaxPerNodeAnnotation, names.MaxPerZoneAnnotation} {
		if value, ok := model.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
	if model.Spec.Affinity != nil {
		pod.Spec.Affinity.NodeAffinity = model.Spec.Affinity.NodeAffinity
	}
	needs, _ := pod.Spec.Marshal() // cannot fail: the message holds only strings and numbers
	pod.Spec.Affinity.PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: fwk.GetPodAffinityTerms(model.Spec.Affinity)}
	pod.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: fwk.GetPodAntiAffinityTerms(model.Spec.Affinity)}
	info, _ := framework.NewPodInfo(pod) // a term that cannot be parsed repels nobody, as in the scheduler's cache
	return &Template{PodInfo: info, Needs: Needs(unique.Make(string(needs))), source: source}
}

func requestsOf(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// shareSample lends the member's pod to the siblings whose own we have not seen.
func (x *Index) shareSample(r *record) {
	if r.last == nil || len(r.pods) == 0 {
		return
	}
	m := r.member
	if workload := m.workload(); workload.Name != "" {
		x.setSample(workload, r.last, x.workloads[workload].List)
	}
	if m.Group != m.Workload {
		x.setSample(m.Group, r.last, x.groups[m.Group].List)
	}
}

func (x *Index) setSample(of Ref, pod *v1.Pod, siblings func() []*record) {
	old := x.samples[of]
	if old != nil && pod.CreationTimestamp.Before(&old.CreationTimestamp) {
		return
	}
	x.samples[of] = pod
	if old != nil && alike(old, pod) {
		return
	}
	for _, sibling := range siblings() {
		if (sibling.last == nil || len(sibling.pods) == 0) && len(sibling.claims) > 0 {
			x.rebuild(sibling)
		}
	}
}

func alike(a, b *v1.Pod) bool {
	return a.Labels[names.GroupLabel] == b.Labels[names.GroupLabel] && (a.UID == b.UID ||
		(corehelpers.PodPriority(a) == corehelpers.PodPriority(b) && equality.Semantic.DeepEqual(requestsOf(a), requestsOf(b)) &&
			reflect.DeepEqual(fwk.GetPodAntiAffinityTerms(a.Spec.Affinity), fwk.GetPodAntiAffinityTerms(b.Spec.Affinity))))
}
