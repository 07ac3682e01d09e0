// Package backlog is where the scheduling cycle and the placeholder controller meet. The cycle leaves the pods that
// found no node and what would help them; the controller leaves the nodes that it holds and what autoscalers answer.
package backlog

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// Backlog is one profile's. It may be called from any goroutine.
type Backlog struct {
	changed    func()
	clock      clock.PassiveClock
	wake       func(types.UID)
	autoscaler atomic.Bool

	mu      sync.Mutex
	entries map[types.UID]Entry
	// requesting holds the pods that have a Request, by group.
	requesting catalog.Multimap[members.Ref, types.UID]
	displaced  map[types.UID]Displaced
	held       map[cache.ObjectName]string
	contested  bool
	waits      map[waitKey]*ZoneWait
	// knownEnds is empty in a running scheduler.
	knownEnds map[members.Ref]time.Time
	// began is when this process first tried a pod, and so when it became the leader.
	began, swept time.Time
}

// Entry is a pod that was refused at least once, and is not bound yet.
type Entry struct {
	Pod *v1.Pod
	// Request is nil unless an autoscaler should be asked for a node.
	Request *Request
	// Declined is true if one has said that it will add none.
	Declined bool
	// AskedBecauseOf holds the members whose seats were in the way when the pod last asked.
	AskedBecauseOf []*members.Member
	// Fallbacks are nodes that the pod gives up while its new volume waits for a zone.
	Fallbacks []string
	// HeadStartEnds is set if the pod has left room to the default scheduler.
	HeadStartEnds time.Time
	// Note leads the message if the pod's binding fails.
	Note string
}

// New returns a Backlog that calls wake for a pod that should be tried again.
func New(c clock.PassiveClock, wake func(types.UID)) *Backlog {
	return &Backlog{
		changed: func() {}, clock: c, wake: wake,
		entries: map[types.UID]Entry{}, requesting: catalog.Multimap[members.Ref, types.UID]{}, waits: map[waitKey]*ZoneWait{},
		displaced: map[types.UID]Displaced{}, knownEnds: map[members.Ref]time.Time{},
	}
}

// Notify tells the controller that it may have work.
func (b *Backlog) Notify() { b.changed() }

// OnChange sets what Notify calls, which must not block. Call it before the informers start.
func (b *Backlog) OnChange(changed func()) { b.changed = changed }

// Begin is for the start of a cycle, and returns the pod's Entry.
func (b *Backlog) Begin(pod types.UID) Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.began.IsZero() {
		b.began = b.clock.Now()
	}
	return b.entries[pod]
}

// Refused records an attempt that found no node.
func (b *Backlog) Refused(entry Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.withdraw(entry.Pod.UID)
	entry.Declined = old.Declined && entry.Request.namesSameZones(old.Request)
	if b.entries[entry.Pod.UID] = entry; entry.Request != nil {
		b.requesting.Add(entry.Request.Group, entry.Pod.UID)
	}
	b.Notify()
}

// Placed records an attempt that found a node. It withdraws the requests of the whole group, since the pod may
// have taken the node of any of them, and an autoscaler would buy that again. The others' next attempts renew theirs.
func (b *Backlog) Placed(pod *v1.Pod, group members.Ref, note string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, uid := range b.requesting[group].List() {
		b.withdraw(uid)
		b.wake(uid)
		b.Notify()
	}
	if old, known := b.entries[pod.UID]; known || note != "" {
		if b.withdraw(pod.UID); old.AskedBecauseOf != nil {
			b.displaced[pod.UID] = Displaced{pod, old.AskedBecauseOf}
		}
		b.entries[pod.UID] = Entry{Pod: pod, Note: note}
	}
}

// Remove is for a pod that is bound or gone.
func (b *Backlog) Remove(pod types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.withdraw(pod).Pod != nil {
		delete(b.entries, pod)
		b.Notify()
	}
}

// withdraw takes back a pod's request, and returns its entry as it was.
func (b *Backlog) withdraw(pod types.UID) Entry {
	old := b.entries[pod]
	if old.Request != nil {
		b.requesting.Remove(old.Request.Group, pod)
		entry := old
		entry.Request, entry.Declined = nil, false
		b.entries[pod] = entry
	}
	return old
}

// Entry returns the zero Entry for a pod that has none.
func (b *Backlog) Entry(pod types.UID) Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[pod]
}

// Entries returns all, in no order.
func (b *Backlog) Entries() []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.entries))
}

// WakeAll has every pod tried again.
func (b *Backlog) WakeAll() {
	for _, entry := range b.Entries() {
		b.wake(entry.Pod.UID)
	}
}
