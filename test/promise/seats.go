package promise

import (
	"regexp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// member is a replica of a StatefulSet or of an operator. Its one claim is named data-OWNER-ORDINAL.
type member struct {
	pod, owner cache.ObjectName
	ordinal    int
}

var claimName = regexp.MustCompile(`^data-((.+)-(\d+))$`)

func memberOf(namespace, claim string) (member, bool) {
	match := claimName.FindStringSubmatch(claim)
	if match == nil {
		return member{}, false
	}
	ordinal, err := strconv.Atoi(match[3])
	return member{cache.NewObjectName(namespace, match[1]), cache.NewObjectName(namespace, match[2]), ordinal}, err == nil
}

// dormant never holds for an operator's member: that takes five minutes, which is longer than a history.
func (s *State) dormant(m member) bool {
	set := s.statefulSets[m.owner]
	return set != nil && m.ordinal >= int(*set.Spec.Replicas)
}

// seat is the place that an absent member keeps: pod, on any one node that volume reaches.
type seat struct {
	pod    *v1.Pod
	volume *v1.PersistentVolume
}

func (seat seat) reaches(node *v1.Node) bool {
	return storage.CheckNodeAffinity(seat.volume, node.Labels) == nil
}

func (s *State) seats() (seats []seat) {
	for _, volume := range s.Volumes {
		ref := volume.Spec.ClaimRef
		if ref == nil {
			continue
		}
		claim := s.Claims[cache.NewObjectName(ref.Namespace, ref.Name)]
		released := ref.UID != "" && (claim == nil || claim.UID != ref.UID || claim.DeletionTimestamp != nil)
		m, ok := memberOf(ref.Namespace, ref.Name)
		if !ok || released || s.isPlaced(s.Pods[m.pod]) || (s.dormant(m) && s.Pods[m.pod] == nil) {
			continue
		}
		if template := s.templateOf(m.owner); template != nil {
			meta := metav1.ObjectMeta{Namespace: m.pod.Namespace, Name: m.pod.Name, Labels: template.Labels, Annotations: template.Annotations}
			seats = append(seats, seat{&v1.Pod{ObjectMeta: meta, Spec: template.Spec}, volume})
		}
	}
	return seats
}

// templateOf takes any of an operator's pods as its template.
func (s *State) templateOf(owner cache.ObjectName) *v1.PodTemplateSpec {
	if set := s.statefulSets[owner]; set != nil {
		return &set.Spec.Template
	}
	for _, pod := range s.Pods {
		if ref := metav1.GetControllerOf(pod); ref != nil && cache.NewObjectName(pod.Namespace, ref.Name) == owner {
			template := &v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
			template.Spec.Volumes = nil // they are the sibling's own
			return template
		}
	}
	return nil
}

// yields reports whether a seat may keep the pod out. A local volume leaves it no choice, and other schedulers know no seats.
func (s *State) yields(pod *v1.Pod, seat seat) bool {
	return pod.Spec.SchedulerName == names.Scheduler && cache.MetaObjectToName(seat.pod) != cache.MetaObjectToName(pod) &&
		s.priority(seat.pod) >= s.priority(pod) && !slices.ContainsFunc(s.volumesOf(pod), isLocal)
}

func isLocal(volume *v1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	return affinity != nil && slices.ContainsFunc(affinity.Required.NodeSelectorTerms[0].MatchExpressions,
		func(e v1.NodeSelectorRequirement) bool { return e.Key == v1.LabelHostname })
}
