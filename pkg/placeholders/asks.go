package placeholders

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// asker turns one profile's requests into asks.
type asker struct {
	*holder
	karpenter bool
}

func (a asker) asks() (all []*wanted) {
	for _, group := range a.Backlog.Requests() {
		slices.SortFunc(group, func(x, y backlog.Entry) int {
			return cmp.Or(x.Pod.CreationTimestamp.Compare(y.Pod.CreationTimestamp.Time), cmp.Compare(x.Pod.Name, y.Pod.Name))
		})
		for i, entry := range group {
			if zones, ok := shareOf(entry.Request, i, len(group)); ok {
				all = append(all, &wanted{pod: a.podFor(entry, zones), declined: func() { a.Backlog.Decline(entry.Pod.UID, zones) }, avoided: entry.Request.AvoidedNodes})
			}
		}
	}
	slices.SortStableFunc(all, func(x, y *wanted) int { return cmp.Compare(x.pod.Name, y.pod.Name) })
	return all
}

// shareOf returns the zones for which the i-th of a group's n pods asks, and false if it does not.
// Pods that wait for zones divide those, so that each zone gets nodes for its part of them at once.
// A zone without a node gets just one, since nothing could keep two such asks out of the same zone.
func shareOf(request *backlog.Request, i, n int) (zones []string, ok bool) {
	if n = min(n, request.Most); i >= n || request.ZonesInAll == 0 {
		return request.Zones, i < n
	}
	if first := min(n, len(request.Zones)); i < first {
		for j := i; j < len(request.Zones); j += first {
			zones = append(zones, request.Zones[j])
		}
		return zones, true
	}
	zone := request.Zones[i%len(request.Zones)]
	return []string{zone}, zone != backlog.OtherZone && i*request.ZonesInAll < n*len(request.Zones)
}

func (a asker) podFor(entry backlog.Entry, zones []string) *v1.Pod {
	request, model := entry.Request, entry.Pod
	key := digest(request.Group.Namespace, request.Group.String())
	pod := newPod(Ask, key, model)
	pod.Spec.NodeSelector, pod.Spec.Tolerations = model.Spec.NodeSelector, model.Spec.Tolerations
	pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}}
	if request.Alone {
		pod.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{keyLabel: key}}},
		}}
	}
	inZones, text := zoneTerms(zones, request.OtherZones)
	pod.Annotations[zonesAnnotation] = text
	terms := both(both(snapshot.RequiredNodeTerms(model), a.Settings.AddedTerms), inZones)
	if model.Spec.Affinity != nil && model.Spec.Affinity.NodeAffinity != nil {
		pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = model.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	setRequired(pod, terms)
	// The ask stays as it is when other nodes come to be avoided. Otherwise a new node that is of no use would be followed by another, without end.
	named(pod, slices.Concat([]string{string(model.UID)}, request.TakenBySiblings)...)
	a.steer(pod, terms, v1.NodeSelectorOpNotIn, request.Avoid)
	return pod
}

// steer sends a placeholder to some nodes, or keeps it off them. Karpenter rejects a required term on the hostname, and Cluster Autoscaler ignores a preferred one.
func (a asker) steer(pod *v1.Pod, terms []v1.NodeSelectorTerm, operator v1.NodeSelectorOperator, hostnames []string) {
	hosts := term(v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: operator, Values: hostnames})
	switch {
	case len(hostnames) == 0:
	case a.karpenter:
		// Karpenter heeds only one preference at a time.
		pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []v1.PreferredSchedulingTerm{{Weight: 100, Preference: hosts}}
	default:
		setRequired(pod, both(terms, []v1.NodeSelectorTerm{hosts}))
	}
}

func setRequired(pod *v1.Pod, terms []v1.NodeSelectorTerm) {
	if len(terms) > 0 && len(terms[0].MatchExpressions)+len(terms[0].MatchFields) > 0 {
		pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{NodeSelectorTerms: terms}
	}
}

// zoneTerms uses the standard key, the only one that autoscalers know for a node that does not exist yet.
func zoneTerms(zones []string, other backlog.OtherZones) (terms []v1.NodeSelectorTerm, text string) {
	zone := func(operator v1.NodeSelectorOperator, values ...string) v1.NodeSelectorRequirement {
		return v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: operator, Values: values}
	}
	known := slices.DeleteFunc(slices.Clone(zones), func(name string) bool { return name == backlog.OtherZone })
	wantsOther := len(known) < len(zones)
	if wantsOther {
		known = append(known, other.In...)
	}
	if len(known) > 0 {
		terms = append(terms, term(zone(v1.NodeSelectorOpIn, known...)))
	}
	if wantsOther && len(other.In) == 0 {
		terms = append(terms, term(zone(v1.NodeSelectorOpExists), zone(v1.NodeSelectorOpNotIn, other.NotIn...)))
		known = append(known, "a zone that has no node yet")
	}
	return terms, cmp.Or(strings.Join(known, " or "), "any zone")
}

func term(requirements ...v1.NodeSelectorRequirement) v1.NodeSelectorTerm {
	return v1.NodeSelectorTerm{MatchExpressions: requirements}
}

// both returns the terms of the nodes that meet one of each list. An empty second list asks for nothing.
func both(first, second []v1.NodeSelectorTerm) (terms []v1.NodeSelectorTerm) {
	if len(second) == 0 {
		return first
	}
	for _, a := range first {
		for _, b := range second {
			terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions), MatchFields: slices.Concat(a.MatchFields, b.MatchFields)})
		}
	}
	return terms
}
