package members

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
)

// FirstOrdinal returns the start of a StatefulSet's range.
func FirstOrdinal(set *appsv1.StatefulSet) int {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return int(set.Spec.Ordinals.Start)
}

// PodOf returns the pod that a StatefulSet makes for an ordinal, but for its claims.
// The result shares memory with the StatefulSet.
func PodOf(set *appsv1.StatefulSet, ordinal int) *v1.Pod {
	identity := identityLabels(set, ordinal)
	return FromTemplate(set.Namespace, identity[appsv1.StatefulSetPodNameLabel], &set.Spec.Template, identity)
}

// PodName returns the name of an ordinal's pod.
func PodName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// ClaimName returns the name of the claim that a StatefulSet makes from a template for a pod.
func ClaimName(template *v1.PersistentVolumeClaim, podName string) string {
	return template.Name + "-" + podName
}

// ClaimTemplate returns the template that a StatefulSet makes a pod's claim from, or nil. The StatefulSet may be nil.
func ClaimTemplate(set *appsv1.StatefulSet, podName, claimName string) *v1.PersistentVolumeClaim {
	if set == nil {
		return nil
	}
	for i := range set.Spec.VolumeClaimTemplates {
		if template := &set.Spec.VolumeClaimTemplates[i]; ClaimName(template, podName) == claimName {
			return template
		}
	}
	return nil
}

// DeletesClaimsWhenScaled reports whether the members that a scale-down removes lose their claims.
func DeletesClaimsWhenScaled(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && len(set.Spec.VolumeClaimTemplates) > 0
}

func identityLabels(set *appsv1.StatefulSet, ordinal int) labels.Set {
	identity := labels.Set{appsv1.StatefulSetPodNameLabel: PodName(set, ordinal), appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
	if set.Status.UpdateRevision != "" {
		identity[appsv1.ControllerRevisionHashLabelKey] = set.Status.UpdateRevision
	}
	return identity
}

// FromTemplate returns a template's pod as the API server would admit it.
func FromTemplate(namespace, name string, template *v1.PodTemplateSpec, moreLabels labels.Set) *v1.Pod {
	pod := &v1.Pod{
		Namespace: namespace, Name: name, Labels: labels.Merge(template.Labels, moreLabels), Annotations: template.Annotations,
		Spec: template.Spec,
	}
	if pod.Spec.Affinity == nil {
		return pod
	}
	pod.Spec.Affinity = pod.Spec.Affinity.DeepCopy()
	for _, terms := range [...][]v1.PodAffinityTerm{fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)} {
		for i := range terms {
			term := &terms[i]
			term.LabelSelector = catalog.WithLabelKeys(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
			term.LabelSelector = catalog.WithLabelKeys(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
		}
	}
	return pod
}
