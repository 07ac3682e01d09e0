package backlog

import (
	"maps"
	"time"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// WaitRemembered is how long after its last use a group's wait for a zone still counts as its one wait.
const WaitRemembered = time.Hour

// ZoneWait is a group's wait for a zone.
type ZoneWait struct {
	// Since is zero until a pod has given something up for the zone.
	Since time.Time
	// Progress grows when the zone takes a member, which starts a new wait for the next one.
	Progress int
	// Declined is true once an autoscaler has said that it will add no node there.
	Declined bool

	used time.Time
}

type waitKey struct {
	group members.Ref
	zone  string
}

// ZoneWait returns false if the group has not waited for the zone under this leader.
func (b *Backlog) ZoneWait(group members.Ref, zone string) (ZoneWait, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait, now := b.waits[waitKey{group, zone}], b.clock.Now()
	if wait == nil || now.Sub(wait.used) > WaitRemembered {
		return ZoneWait{}, false
	}
	wait.used = now
	return *wait, true
}

// SetZoneWait starts a wait, or replaces one.
func (b *Backlog) SetZoneWait(group members.Ref, zone string, wait ZoneWait) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait.used = b.clock.Now()
	if wait.used.Sub(b.swept) > WaitRemembered {
		b.swept = wait.used
		maps.DeleteFunc(b.waits, func(_ waitKey, old *ZoneWait) bool { return wait.used.Sub(old.used) > WaitRemembered })
	}
	b.waits[waitKey{group, zone}] = &wait
}

// RecallEnd tells a copy of a cluster when the running scheduler ends a group's waits. Zero means that it is not known.
func (b *Backlog) RecallEnd(group members.Ref, end time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.knownEnds[group] = end
}

// RecalledEnd returns what RecallEnd was told, or zero.
func (b *Backlog) RecalledEnd(group members.Ref) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.knownEnds[group]
}

// Began returns when the first cycle began. What happened before that was another leader's doing.
func (b *Backlog) Began() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.began
}
