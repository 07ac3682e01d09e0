package members

import "time"

// Recall tells an index that was loaded from a copy of a cluster when a member without a pod lost it. Only a running index sees that.
func (x *Index) Recall(m *Member, left time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r := x.recordOfClaims(m)
	if r == nil || len(r.pods) > 0 {
		return
	}
	if r.hadPod && r.member.AwaySince.Equal(left) {
		return
	}
	for _, claim := range r.claims {
		claim.history = claimHistory{departure: Departure{At: left}}
	}
	recalled := *r.member
	r.hadPod, recalled.PodlessSince, r.member = true, left, &recalled
	x.rebuild(r)
}
