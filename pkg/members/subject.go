package members

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Subject is what the index knows about a pod that is about to be scheduled.
type Subject struct {
	Self *Member
	// Unbound is false if the pod has been bound or deleted meanwhile.
	Unbound bool
	// Replicas is how many the member's StatefulSet or Deployment wants, or zero.
	Replicas int
	// Claims are the pod's claims that exist.
	Claims []PodClaim
	// Sibling is a long-running pod of the member's workload, or nil.
	Sibling *v1.Pod
}

// PodClaim is a claim that a pod mounts.
type PodClaim struct {
	reach.Claim
	// Shared is true if other replicas mount it too.
	Shared, Ephemeral bool
	// Source is the claim that this one is a clone of, if that is bound.
	Source *reach.Claim
	// RefusedOn counts, by node, how often the provisioner has asked for another one.
	RefusedOn map[string]int
}

// Resolve reads the pod and its claims from the stores, in case the index has not heard of them yet.
func (x *Index) Resolve(pod *v1.Pod) Subject {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.catchUp()
	name := cache.MetaObjectToName(pod)
	x.refreshPod(name)

	var s Subject
	var left *record
	for claimName, ephemeral := range reach.ClaimNames(pod) {
		entry := x.currentClaim(cache.NewObjectName(pod.Namespace, claimName))
		if entry == nil || entry.claim.UID == "" {
			continue
		}
		if r := entry.record; r != nil && r.last != nil && r.last.UID == pod.UID {
			left = r
		}
		claim := PodClaim{Claim: entry.claim, Shared: entry.shared, Ephemeral: ephemeral, RefusedOn: maps.Clone(entry.refusedOn)}
		if ephemeral {
			claim.Claim = claim.AsEphemeral()
		}
		if claim.Tie == reach.Free && claim.CloneSource() != "" {
			if source, ok := x.locate(cache.NewObjectName(pod.Namespace, claim.CloneSource())); ok && source.Tie == reach.Bound {
				claim.Source = &source
			}
		}
		s.Claims = append(s.Claims, claim)
	}

	entry, exists := x.pods[name]
	if !exists && left != nil {
		// A member's return is rehearsed with the pod that it had.
		entry = podEntry{left.last, left}
	} else if !exists {
		solitary := Ref{pod.Namespace, KindPod, pod.Name}
		s.Self = &Member{Name: pod.Name, Group: solitary, Workload: solitary, Ordinal: -1}
		return s
	}
	s.Self, s.Unbound = entry.record.member, exists && entry.pod.UID == pod.UID && entry.pod.Spec.NodeName == ""
	s.Sibling = x.samples[s.Self.Workload]
	if s.Self.Set != nil {
		s.Replicas = int(ptr.Deref(s.Self.Set.Spec.Replicas, 1))
	} else if deployment, err := x.deployments.lister.Deployments(pod.Namespace).Get(s.Self.Deployment); err == nil {
		s.Replicas = replicasOf(deployment)
	}
	return s
}

// currentClaim spares the refresh when a bound claim and its volume are as the index has them.
func (x *Index) currentClaim(name cache.ObjectName) *claimEntry {
	if entry := x.claims[name]; entry != nil && entry.claim.Tie == reach.Bound {
		claim, _ := x.claimLister.PersistentVolumeClaims(name.Namespace).Get(name.Name)
		volume, _ := x.pvLister.Get(entry.claim.Volume.Name)
		if claim == entry.claim.PersistentVolumeClaim && volume == entry.claim.Volume {
			return entry
		}
	}
	x.refreshClaim(name)
	return x.claims[name]
}
