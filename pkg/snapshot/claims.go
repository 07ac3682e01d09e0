package snapshot

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// HideClaims takes claims out of the scheduler's own snapshot, on the nodes that have changed since the last call.
//
// Upstream lists all claims in use again whenever a pod with a claim comes or goes, which at 10,000 claims
// takes several times as long as a cycle. Only VolumeRestrictions reads that list, for ReadWriteOncePod claims.
func (s *Snapshot) HideClaims(unread func(claim string) bool) {
	for info := range s.withClaims {
		if maps.DeleteFunc(info.PVCRefCounts, func(claim string, _ int) bool { return unread(claim) }); len(info.PVCRefCounts) == 0 {
			info.PVCRefCounts = nil
		}
	}
	s.withClaims = sets.New[*framework.NodeInfo]()
}
