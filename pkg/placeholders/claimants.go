package placeholders

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// operatorsGap is how long room is held for a member without a pod, if nothing says that it will get one. Operators
// replace a pod in seconds, and what looks the same after a scale-down would keep out pods that no autoscaler helps.
const operatorsGap = time.Minute

// claimant is a member for which a hold may matter.
type claimant struct {
	*members.Member
	// pod is the member's unbound pod, else the one that it had. It is nil if we never saw either.
	pod *v1.Pod
	// seatEnds is zero unless the member has a seat.
	seatEnds time.Time
	// fallbacks are the nodes that its pod gives up while it waits for a zone.
	fallbacks []string
	// forNewNode is true for a preemptor's second claim, to a starting node that it could take before its victims have stopped.
	forNewNode bool
	// held is nil unless it has a hold.
	held *wanted
	// demand is set once a pass begins.
	demand room.Demand
}

func (c *claimant) seated() bool { return !c.seatEnds.IsZero() }

func (c *claimant) nominated() bool {
	return !c.forNewNode && c.HasLivePod() && c.pod == c.Pod() && c.pod.Status.NominatedNodeName != ""
}

// model is the pod whose room is wanted.
func (c *claimant) model() *v1.Pod {
	if c.pod == nil {
		return c.held.pod
	}
	return c.pod
}

func keyOf(m *members.Member) string { return digest(backlog.HoldKey(m).String()) }

func (c *claimant) key() string {
	if c.forNewNode {
		return digest(keyOf(c.Member), "new node")
	}
	return keyOf(c.Member)
}

// claimants lists the absent members, the nominated pods, and the refused pods that have competition, most deserving first.
// It reads only the index, so that a quiet cluster costs the scheduling cycle nothing.
func (h *holder) claimants(held map[string]*wanted, hasRivals bool) []*claimant {
	now := seats.Moment{Settings: h.Settings, Now: h.Clock.Now()}
	found := map[cache.ObjectName]*claimant{}
	consider := func(m *members.Member, matters func(*claimant) bool) {
		if m == nil || m.Scheduler != h.framework.ProfileName() || found[backlog.HoldKey(m)] != nil {
			return
		}
		c := &claimant{Member: m, pod: m.LastPod}
		if m.HasLivePod() && m.Pod().Spec.NodeName == "" {
			c.pod = m.Pod()
		}
		if ends, ok := now.SeatEnds(m); ok {
			c.seatEnds = ends
		}
		if m.Expectation == members.Undeclared && m.Pod() == nil && now.Now.Sub(m.PodlessSince) > operatorsGap {
			c.seatEnds = time.Time{}
		}
		if len(held) > 0 {
			c.held = held[keyOf(m)]
		}
		if (c.pod != nil || c.held != nil) && matters(c) {
			found[backlog.HoldKey(m)] = c
		}
	}
	for _, pod := range h.Index.Nominated() {
		m, _ := h.Index.MemberOf(pod)
		consider(m, (*claimant).nominated)
	}
	for _, entry := range h.Backlog.Entries() {
		if competes := hasRivals || entry.Fallbacks != nil; competes || len(held) > 0 {
			m, _ := h.Index.MemberOf(entry.Pod)
			consider(m, func(c *claimant) bool {
				c.fallbacks = entry.Fallbacks
				return c.pod != nil && c.pod.Spec.NodeName == "" && (competes || c.held != nil)
			})
		}
	}
	for _, cohort := range slices.Collect(h.Index.Cohorts(now.SeatsLapsedBy())) {
		for _, m := range h.Index.InCohort(cohort) {
			// A new pod that has yet to be tried has lost nothing.
			consider(m, func(c *claimant) bool {
				return c.seated() && (c.held != nil || !m.Departure.At.IsZero() || h.Backlog.Entry(c.pod.UID).Pod != nil)
			})
		}
	}
	all := make([]*claimant, 0, len(found))
	for _, c := range found {
		if all = append(all, c); !c.nominated() || h.sharesQueue {
			continue
		}
		second := &claimant{Member: c.Member, pod: c.pod, forNewNode: true}
		if second.held = held[second.key()]; hasRivals || second.held != nil {
			all = append(all, second)
		}
	}
	slices.SortFunc(all, func(a, b *claimant) int {
		return cmp.Or(first(a.nominated(), b.nominated()), cmp.Compare(corehelpers.PodPriority(b.model()), corehelpers.PodPriority(a.model())),
			first(a.seated(), b.seated()), first(a.held != nil, b.held != nil), first(a.Departure.Node != "", b.Departure.Node != ""),
			a.Group.Compare(b.Group), cmp.Compare(a.Ordinal, b.Ordinal), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// returning returns the pod with which the member would come back. Its ephemeral volumes and devices are made anew.
func (c *claimant) returning() *v1.Pod {
	if c.HasLivePod() && c.pod == c.Pod() {
		return c.pod
	}
	pod := &v1.Pod{ObjectMeta: c.pod.ObjectMeta, Spec: c.pod.Spec}
	pod.DeletionTimestamp, pod.Spec.NodeName, pod.Spec.ResourceClaims = nil, "", nil
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(volume v1.Volume) bool { return volume.Ephemeral != nil })
	return pod
}
