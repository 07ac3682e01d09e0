package promise

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// Purposeless returns an error for each placeholder that breaks promise 7 if it stays.
func (s *State) Purposeless() map[types.UID]error {
	found := map[types.UID]error{}
	for _, placeholder := range s.placeholders {
		if fault := s.faultOf(placeholder); fault != "" {
			found[placeholder.UID] = fmt.Errorf("%w: %s, for %s: %s", ErrPlaceholderLeft, placeholder.Name, placeholder.Annotations[names.Prefix+"for"], fault)
		}
	}
	return found
}

func (s *State) faultOf(placeholder *v1.Pod) string {
	name, _ := cache.ParseObjectName(placeholder.Annotations[names.Prefix+"for"]) // one that cannot be read names no pod
	pod := s.Pods[name]
	waits := pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil
	switch purpose := placeholder.Labels[names.Prefix+"placeholder"]; {
	case purpose == "ask" && !waits:
		return "no pod waits for a node"
	case purpose == "keep" && ((!waits && !s.isPlaced(pod)) || !s.anyoneIsComingBack()):
		return "no seat displaces a pod"
	case purpose != "hold":
		return ""
	}
	node := s.Nodes[placeholder.Status.NominatedNodeName]
	switch {
	case !waits && !s.isComingBack(name):
		return "no pod waits, and no member is absent"
	case node == nil:
		return "it holds no node"
	case waits && pod.Status.NominatedNodeName == node.Name:
		return ""
	case waits && !s.reaches(pod, node):
		return "the pod's volumes do not reach " + node.Name
	}
	free := node.Status.Allocatable.Cpu().MilliValue()
	for _, other := range s.Pods {
		if s.isPlaced(other) && other.Spec.NodeName == node.Name {
			free -= cpu(other)
		}
	}
	if free < cpu(placeholder) {
		return "the member would not fit on " + node.Name
	}
	return ""
}

func (s *State) anyoneIsComingBack() bool {
	for _, claim := range s.Claims {
		if m, ok := memberOf(claim.Namespace, claim.Name); ok && s.isComingBack(m.pod) {
			return true
		}
	}
	return false
}

// isComingBack goes by the claim, since an operator may have no pod left to say what a seat is like.
func (s *State) isComingBack(pod cache.ObjectName) bool {
	claim := s.Claims[cache.NewObjectName(pod.Namespace, "data-"+pod.Name)]
	if claim == nil || claim.DeletionTimestamp != nil || s.isPlaced(s.Pods[pod]) {
		return false
	}
	m, ok := memberOf(claim.Namespace, claim.Name)
	return ok && !s.dormant(m)
}

// holdsOn returns the holds for which a pod must leave room on a node.
func (s *State) holdsOn(node *v1.Node, pod *v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(s.placeholders), func(hold *v1.Pod) bool {
		return pod.Spec.SchedulerName != v1.DefaultSchedulerName || hold.Status.NominatedNodeName != node.Name || s.priority(hold) < s.priority(pod)
	})
}

// Placeholders counts them.
func (s *State) Placeholders() int { return len(s.placeholders) }
