package members

import (
	"iter"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// All returns every member.
func (x *Index) All() []*Member {
	return x.list(func() iter.Seq[*record] { return maps.Values(x.records) })
}

// InGroup returns a group's members, or those of all revisions of a Deployment.
func (x *Index) InGroup(group Ref) []*Member {
	return x.list(func() iter.Seq[*record] { return x.groups[group].All })
}

// InStatefulSet returns a StatefulSet's members.
func (x *Index) InStatefulSet(set Ref) []*Member {
	return x.list(func() iter.Seq[*record] { return x.workloads[set].All })
}

// InFamily returns a family's members.
func (x *Index) InFamily(family Ref) []*Member {
	return x.list(func() iter.Seq[*record] { return x.families[family].All })
}

func (x *Index) list(records func() iter.Seq[*record]) (found []*Member) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for r := range records() {
		// A record has no member only if deriving it panicked.
		if r.member != nil {
			found = append(found, r.member)
		}
	}
	return found
}

// Mounters returns the names of the pods that mount a claim.
func (x *Index) Mounters(claim *v1.PersistentVolumeClaim) (pods []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for pod := range x.mountersOf(cache.MetaObjectToName(claim)) {
		pods = append(pods, pod.Name)
	}
	return pods
}

// MemberOf returns a pod's member and its present version, or nil if it is gone.
func (x *Index) MemberOf(pod *v1.Pod) (*Member, *v1.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	entry := x.pods[cache.MetaObjectToName(pod)]
	if entry.pod == nil || entry.pod.UID != pod.UID {
		return nil, nil
	}
	return entry.record.member, entry.pod
}

// Current returns the present version of a member that has a claim, or nil.
func (x *Index) Current(was *Member) *Member {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.recordOfClaims(was); r != nil {
		return r.member
	}
	return nil
}

// recordOfClaims returns the record that now has a member's claims, or nil.
func (x *Index) recordOfClaims(m *Member) *record {
	if entry := x.claims[cache.MetaObjectToName(m.Claims[0].PersistentVolumeClaim)]; entry != nil {
		return entry.record
	}
	return nil
}
