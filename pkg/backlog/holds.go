package backlog

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// headStart is how long the default scheduler gets to bind its waiting pods to room that has just come free.
const headStart = 500 * time.Millisecond

// HoldKey names a member across its pods. A Deployment's next pod is another member, with the same claim.
func HoldKey(m *members.Member) cache.ObjectName {
	if len(m.Claims) > 0 {
		return cache.MetaObjectToName(m.Claims[0].PersistentVolumeClaim)
	}
	return cache.NewObjectName(m.Group.Namespace, "pod/"+m.Name)
}

// SetHeld replaces the nodes that are held, by HoldKey, and says whether pods of the default scheduler's wait for room.
func (b *Backlog) SetHeld(nodes map[cache.ObjectName]string, contested bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held, b.contested = nodes, contested
}

// HeldFor returns the node on which room is held for a member, or "".
func (b *Backlog) HeldFor(m *members.Member) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) == 0 {
		return ""
	}
	return b.held[HoldKey(m)]
}

// StaysWithHold is for a pod that has a hold. It reports whether the pod should leave other nodes to the default scheduler
// for now: both would bind to room that has just come free, and the kubelet would reject one. After the head start, what is left is safe.
func (b *Backlog) StaysWithHold(entry Entry) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	since := b.clock.Since(entry.HeadStartEnds)
	return b.contested && (since < 0 || since > 10*headStart)
}

// HeadStartEnds returns when a pod that has just stayed with its hold may try the other nodes.
func (b *Backlog) HeadStartEnds(pod types.UID) time.Time {
	if ends := b.Entry(pod).HeadStartEnds; ends.After(b.clock.Now()) {
		return ends
	}
	return b.clock.Now().Add(headStart)
}
