package backlog

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// OtherZone stands for the zones that have no node yet. It is no valid label value.
const OtherZone = "/other"

// Request describes the node that a pod needs under our rules, and that no autoscaler would add for the pod itself.
type Request struct {
	Group members.Ref
	// Zones are those in which a node would do, sorted. It is empty if no node has a zone.
	Zones []string
	// OtherZones says what OtherZone is, if that is among them.
	OtherZones OtherZones
	// ZonesInAll is set if the pod waits for these zones, and counts all that its group spreads over.
	ZonesInAll int
	// Avoid holds the hostnames of the nodes that may seem to have room. TakenBySiblings is the part that has a sibling.
	Avoid, TakenBySiblings []string
	// AvoidedNodes holds the names of those nodes.
	AvoidedNodes []string
	// Alone is true if no two such pods can share a node.
	Alone bool
	// Most is how many of the group's pods may ask. An autoscaler adds nodes for the rest by itself.
	Most int
}

// OtherZones are zones without a node: those In a list or, if that is empty, those NotIn one.
type OtherZones struct{ In, NotIn []string }

func (r *Request) namesSameZones(other *Request) bool {
	return r != nil && other != nil && slices.Equal(r.Zones, other.Zones)
}

// SetAutoscaler says whether there is an autoscaler to ask.
func (b *Backlog) SetAutoscaler(found bool) {
	if b.autoscaler.Swap(found) != found {
		b.WakeAll()
	}
}

// HasAutoscaler reports whether there is one.
func (b *Backlog) HasAutoscaler() bool { return b.autoscaler.Load() }

// Requests returns the entries that have a Request, by group.
func (b *Backlog) Requests() (groups [][]Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, pods := range b.requesting {
		var group []Entry
		for pod := range pods.All {
			group = append(group, b.entries[pod])
		}
		groups = append(groups, group)
	}
	return groups
}

// Decline records that a pod's request will get no node in some of its zones.
func (b *Backlog) Decline(pod types.UID, zones []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.entries[pod]
	if entry.Request == nil {
		return
	}
	news := !entry.Declined
	entry.Declined = true
	b.entries[pod] = entry
	for _, zone := range zones {
		if wait := b.waits[waitKey{entry.Request.Group, zone}]; wait != nil && !wait.Declined {
			wait.Declined, news = true, true
		}
	}
	if news {
		for sibling := range b.requesting[entry.Request.Group].All {
			b.wake(sibling)
		}
	}
}

// IsDeclined reports whether an autoscaler has declined a request like this one for the pod.
func (b *Backlog) IsDeclined(pod types.UID, request *Request) bool {
	entry := b.Entry(pod)
	return entry.Declined && request.namesSameZones(entry.Request)
}
