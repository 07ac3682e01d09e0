// Package promise has one validator, and one error, for each thing that the scheduler promises.
// The validators work from API objects alone and share no code with the scheduler's plugins.
package promise

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// The broken promises.
var (
	ErrVolumeOutOfReach   = errors.New("a pod is bound where its volume cannot reach")
	ErrRuleBroken         = errors.New("a required anti-affinity or a limit is broken")
	ErrStranded           = errors.New("a member is stranded by a sibling that was placed later")
	ErrReservationIgnored = errors.New("a reserved volume was passed over")
	ErrNotPlaced          = errors.New("a pod that can be placed is not")
	ErrPlaceholderLeft    = errors.New("a placeholder outlives its purpose")
	ErrLeak               = errors.New("memory or goroutines did not return to their level")
)

// State is a cluster at one moment. A group's pods share their group label, or else their app label.
type State struct {
	Nodes   map[string]*v1.Node
	Pods    map[cache.ObjectName]*v1.Pod
	Claims  map[cache.ObjectName]*v1.PersistentVolumeClaim
	Volumes map[string]*v1.PersistentVolume

	placeholders []*v1.Pod
	statefulSets map[cache.ObjectName]*appsv1.StatefulSet
	priorities   map[string]int32
}

// NewState ignores objects of other kinds.
func NewState(objects ...runtime.Object) *State {
	s := &State{
		Nodes:        map[string]*v1.Node{},
		Pods:         map[cache.ObjectName]*v1.Pod{},
		Claims:       map[cache.ObjectName]*v1.PersistentVolumeClaim{},
		Volumes:      map[string]*v1.PersistentVolume{},
		statefulSets: map[cache.ObjectName]*appsv1.StatefulSet{},
		priorities:   map[string]int32{},
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *v1.Node:
			s.Nodes[o.Name] = o
		case *v1.Pod:
			if o.Namespace == names.PlaceholderNamespace {
				s.placeholders = append(s.placeholders, o)
			} else {
				s.Pods[cache.MetaObjectToName(o)] = o
			}
		case *v1.PersistentVolumeClaim:
			s.Claims[cache.MetaObjectToName(o)] = o
		case *v1.PersistentVolume:
			s.Volumes[o.Name] = o
		case *appsv1.StatefulSet:
			s.statefulSets[cache.MetaObjectToName(o)] = o
		case *schedulingv1.PriorityClass:
			s.priorities[o.Name] = o.Value
		}
	}
	return s
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// isPlaced reports whether a pod exists, is on an existing node and has not ended.
func (s *State) isPlaced(pod *v1.Pod) bool {
	return pod != nil && s.Nodes[pod.Spec.NodeName] != nil && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod)
}

// placed returns the placed pods by group.
func (s *State) placed() map[cache.ObjectName][]*v1.Pod {
	byGroup := map[cache.ObjectName][]*v1.Pod{}
	for _, pod := range s.Pods {
		if s.isPlaced(pod) {
			byGroup[groupOf(pod)] = append(byGroup[groupOf(pod)], pod)
		}
	}
	return byGroup
}

// pending returns the pods that a scheduler should be trying to place.
func (s *State) pending() []*v1.Pod {
	return filter(slices.Collect(maps.Values(s.Pods)), func(pod *v1.Pod) bool {
		_, complete := s.claimsOf(pod)
		return complete && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
	})
}

func groupOf(pod *v1.Pod) cache.ObjectName {
	return cache.NewObjectName(pod.Namespace, cmp.Or(pod.Labels[names.GroupLabel], pod.Labels["app"]))
}

// priority goes by the class, because a pod template has no number.
func (s *State) priority(pod *v1.Pod) int32 { return s.priorities[pod.Spec.PriorityClassName] }

func (s *State) claimsOf(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim, complete bool) {
	for _, mount := range pod.Spec.Volumes {
		if mount.PersistentVolumeClaim != nil {
			claim := s.Claims[cache.NewObjectName(pod.Namespace, mount.PersistentVolumeClaim.ClaimName)]
			if claim == nil || claim.DeletionTimestamp != nil {
				return nil, false
			}
			claims = append(claims, claim)
		}
	}
	return claims, true
}

func (s *State) volumesOf(pod *v1.Pod) (volumes []*v1.PersistentVolume) {
	for _, mount := range pod.Spec.Volumes {
		if mount.PersistentVolumeClaim == nil {
			continue
		}
		if claim := s.Claims[cache.NewObjectName(pod.Namespace, mount.PersistentVolumeClaim.ClaimName)]; claim != nil && s.Volumes[claim.Spec.VolumeName] != nil {
			volumes = append(volumes, s.Volumes[claim.Spec.VolumeName])
		}
	}
	return volumes
}

func (s *State) reaches(pod *v1.Pod, node *v1.Node) bool {
	for _, volume := range s.volumesOf(pod) {
		if storage.CheckNodeAffinity(volume, node.Labels) != nil {
			return false
		}
	}
	return true
}

// home returns the nodes that the pod's volumes reach.
func (s *State) home(pod *v1.Pod) []*v1.Node {
	return filter(slices.Collect(maps.Values(s.Nodes)), func(node *v1.Node) bool { return s.reaches(pod, node) })
}

func inService(node *v1.Node) bool { return node != nil && !node.Spec.Unschedulable }
