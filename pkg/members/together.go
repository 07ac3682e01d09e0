package members

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
)

// StaysTogether reports whether a pod's group is one of several that each want a zone to themselves,
// like Mimir's. Spreading such a group would take every zone away from the others.
func (x *Index) StaysTogether(pod *v1.Pod, group Ref) bool {
	// A Job that prepares a member's volume has the member's terms, but not the labels that they select.
	if !LongRunning(pod) {
		return false
	}
	terms := x.zoneAntiAffinity(pod)
	if len(terms) == 0 || catalog.AnyMaySelect(terms, pod) || slices.ContainsFunc(x.InGroup(group), func(m *Member) bool {
		return (m.Pod() != nil && catalog.AnyMaySelect(terms, m.Pod())) || (m.Template != nil && catalog.AnyMaySelect(terms, m.Template.GetPod()))
	}) {
		return false
	}
	if slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return sparesOnlyOwnName(term, pod) }) {
		return true
	}
	sets, _ := x.setLister.StatefulSets(pod.Namespace).List(labels.Everything()) // listing a store cannot fail
	return slices.ContainsFunc(sets, func(set *appsv1.StatefulSet) bool {
		if fwk.GetPodAntiAffinityTerms(set.Spec.Template.Spec.Affinity) == nil {
			return false
		}
		other := PodOf(set, FirstOrdinal(set))
		return catalog.AnyMaySelect(terms, other) && catalog.AnyMaySelect(x.zoneAntiAffinity(other), pod)
	})
}

func (x *Index) zoneAntiAffinity(pod *v1.Pod) []fwk.AffinityTerm {
	terms, _ := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) // the filter reports bad terms
	return slices.DeleteFunc(terms, func(term fwk.AffinityTerm) bool { return !slices.Contains(x.settings.ZoneKeys, term.TopologyKey) })
}

// sparesOnlyOwnName reports whether the term selects the pod's kind, and misses the pod only by a NotIn.
func sparesOnlyOwnName(term fwk.AffinityTerm, pod *v1.Pod) bool {
	requirements, _ := term.Selector.Requirements()
	ownKind, spared := false, false
	for _, r := range requirements {
		switch matches, negative := r.Matches(labels.Set(pod.Labels)), r.Operator() == selection.NotIn; {
		case !matches && !negative:
			return false
		case !matches:
			spared = true
		case !negative && r.Operator() != selection.DoesNotExist:
			ownKind = true
		}
	}
	return ownKind && spared
}
