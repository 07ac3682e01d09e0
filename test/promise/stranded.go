package promise

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"
)

// Changes are the events that can strand a member and that no scheduler can foresee.
type Changes struct {
	outages  []outage
	revivals []revival
}

// outage is a node that was cordoned or lost.
type outage struct {
	node *v1.Node
	// tied are the claims whose place had been decided by then.
	tied sets.Set[types.UID]
	// stayed are the groups that still had a pod on the node.
	stayed sets.Set[cache.ObjectName]
}

// revival is a dormant member that its StatefulSet wanted again.
type revival struct {
	claim types.UID
	tied  sets.Set[types.UID]
}

// Record adds the changes between two states, and reports whether there were any.
func (c *Changes) Record(before, after *State) bool {
	known, tied := len(c.outages)+len(c.revivals), after.tiedClaims()
	for name, node := range before.Nodes {
		if now := after.Nodes[name]; now == nil || (inService(node) && !inService(now)) {
			c.outages = append(c.outages, outage{node, tied, after.groupsOn(name)})
		}
	}
	for _, claim := range before.Claims {
		if m, ok := memberOf(claim.Namespace, claim.Name); ok && isTied(claim) && before.dormant(m) && !after.dormant(m) {
			c.revivals = append(c.revivals, revival{claim.UID, tied})
		}
	}
	return len(c.outages)+len(c.revivals) > known
}

func isTied(claim *v1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" || claim.Annotations[storage.AnnSelectedNode] != ""
}

func (s *State) tiedClaims() sets.Set[types.UID] {
	tied := sets.New[types.UID]()
	for _, claim := range s.Claims {
		if isTied(claim) {
			tied.Insert(claim.UID)
		}
	}
	return tied
}

func (s *State) groupsOn(node string) sets.Set[cache.ObjectName] {
	groups := sets.New[cache.ObjectName]()
	for _, pod := range s.Pods {
		if pod.Spec.NodeName == node && s.isPlaced(pod) {
			groups.Insert(groupOf(pod))
		}
	}
	return groups
}

// NobodyStranded checks promise 3. A sibling in a member's way is to blame unless one of the changes explains it.
func (s *State) NobodyStranded(changes Changes) error {
	for _, pod := range s.pending() {
		usable := filter(s.home(pod), inService)
		if len(s.volumesOf(pod)) == 0 || slices.ContainsFunc(usable, func(node *v1.Node) bool { return s.inTheWay(pod, node) == nil }) {
			continue
		}
		for _, sibling := range s.inTheWay(pod, usable...) {
			if claim := s.claimUID(sibling); claim != "" && !s.outageExplains(changes, pod, claim) && !s.revivalExplains(changes, pod, claim) {
				return fmt.Errorf("%w: %s, by %s on %s", ErrStranded, pod.Name, sibling.Name, sibling.Spec.NodeName)
			}
		}
	}
	return nil
}

// inTheWay returns the siblings that keep the pod off the nodes. Only those of its own priority count:
// no seat blocks a higher one, and a lower one can be preempted, which is for promise 5 to check.
func (s *State) inTheWay(pod *v1.Pod, nodes ...*v1.Node) (found []*v1.Pod) {
	equals := filter(s.placed()[groupOf(pod)], func(sibling *v1.Pod) bool { return s.priority(sibling) == s.priority(pod) })
	for _, node := range nodes {
		_, others := s.conflict(pod, node, equals)
		found = append(found, others...)
	}
	return found
}

// claimUID is empty for a pod without a claim.
func (s *State) claimUID(pod *v1.Pod) types.UID {
	if claims, _ := s.claimsOf(pod); len(claims) > 0 {
		return claims[0].UID
	}
	return ""
}

// outageExplains reports whether the pod would fit on a node that is out of service, and that still had a place for
// the group when the sibling's claim was tied. A cordoned node may have had one if a member stayed on it.
func (s *State) outageExplains(changes Changes, pod *v1.Pod, sibling types.UID) bool {
	return slices.ContainsFunc(changes.outages, func(o outage) bool {
		hadPlace := o.tied.Has(sibling) || (o.stayed.Has(groupOf(pod)) && s.Nodes[o.node.Name] != nil)
		return hadPlace && s.reaches(pod, o.node) && s.inTheWay(pod, o.node) == nil
	})
}

// revivalExplains reports whether the pod, or a member that has since taken its place, came back after the sibling's claim was tied.
func (s *State) revivalExplains(changes Changes, pod *v1.Pod, sibling types.UID) bool {
	contenders := append(s.inTheWay(pod, s.home(pod)...), pod)
	return slices.ContainsFunc(changes.revivals, func(r revival) bool {
		return r.tied.Has(sibling) && slices.ContainsFunc(contenders, func(contender *v1.Pod) bool { return s.claimUID(contender) == r.claim })
	})
}
