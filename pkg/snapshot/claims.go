package snapshot

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// HideClaims takes claims out of the scheduler's own snapshot, on the nodes that have changed since the last call.
//
// Upstream lists all claims in use again whenever a pod with a claim comes or goes, which at 10,000 claims
// takes several times as long as a cycle. Only VolumeRestrictions reads that list, for ReadWriteOncePod claims.
func (s *Snapshot) HideClaims(unread func(claim string) bool) {
	// A pod group's trial placements write to the snapshot's own counts.
	if s.podGroups {
		return
	}
	for info := range s.withClaims {
		var read map[string]int
		for claim, pods := range info.PVCRefCounts {
			if unread(claim) {
				continue
			}
			if read == nil {
				read = map[string]int{}
			}
			read[claim] = pods
		}
		s.byInfo[info].hiddenClaims, info.PVCRefCounts = info.PVCRefCounts, read
	}
	s.withClaims = sets.New[*framework.NodeInfo]()
}

// ShowClaims undoes HideClaims on a node that is about to get a pod without claims. Upstream would take those of its others for new.
func (s *Snapshot) ShowClaims(position int) {
	if mirror, info := s.mirrors[position], s.Nodes[position].(*framework.NodeInfo); mirror.hiddenClaims != nil {
		info.PVCRefCounts, mirror.hiddenClaims = mirror.hiddenClaims, nil
		s.withClaims.Insert(info)
	}
}
