package members

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Departure is a member's pod leaving a node.
type Departure struct {
	// Node is empty if the pod never started there: that node may have refused it.
	Node string
	// At is when the pod went or, while it terminates, is due to.
	At time.Time
}

// claimHistory is kept with a claim and not with its member, because a Deployment's next pod is another member.
type claimHistory struct {
	inUse     bool
	departure Departure
	// wantedAt is when a retired member was last wanted again or, if we never saw the claim in use, when its first pod was made.
	wantedAt time.Time
}

// stamp records when and from where the member left, and when it lost its last pod.
func (x *Index) stamp(r *record, m *Member) {
	now, old := x.clock.Now(), r.member
	m.PodlessSince = now
	if old == nil {
		r.firstSeen = now
	} else if len(old.Pods) == 0 {
		m.PodlessSince = old.PodlessSince
	}

	bound := slices.IndexFunc(m.Pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" && LongRunning(pod) })
	for _, entry := range r.claims {
		history := &entry.history
		switch {
		case bound >= 0:
			history.inUse, history.departure = true, departureOf(m.Pods[bound], now)
		case history.inUse:
			history.inUse, history.departure.At = false, now
		}
		if old != nil && old.Expectation == Retired && m.Expectation != Retired {
			history.wantedAt = now
		} else if history.wantedAt.IsZero() && history.departure.At.IsZero() && m.Pod() != nil {
			history.wantedAt = m.Pod().CreationTimestamp.Time
		}
		if history.departure.At.After(m.Departure.At) {
			m.Departure = history.departure
		}
		m.AwaySince = slices.MaxFunc([]time.Time{m.AwaySince, history.departure.At, history.wantedAt}, time.Time.Compare)
	}
	if m.AwaySince.IsZero() {
		m.AwaySince = r.firstSeen
	}
}

func departureOf(pod *v1.Pod, now time.Time) Departure {
	d := Departure{At: now}
	if pod.DeletionTimestamp != nil {
		d.At = pod.DeletionTimestamp.Time
	}
	if pod.Status.Phase != v1.PodPending {
		d.Node = pod.Spec.NodeName
	}
	return d
}
