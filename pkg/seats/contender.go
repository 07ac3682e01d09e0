package seats

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Contender is a pod that wants a place. How firm a seat is depends on who asks for it.
type Contender struct {
	Moment
	Pod  *v1.Pod
	Self *members.Member
	// Home is what all of the pod's claims can reach.
	Home *reach.Set
	// LastNode is LastNodeOf(Self).
	LastNode int
	// Asked is true while an autoscaler has been asked for a node for the pod, and has not declined.
	Asked bool
}

// SeatOf returns a member's seat under anti-affinity, where losing it strands the member, and under
// limits, where the member would return over the cap and break it.
func (c *Contender) SeatOf(m *members.Member) (Seat, bool) {
	return c.seatOf(m, func(*reach.Set) bool { return true })
}

// SeatUnderSpread returns a member's seat under a spread constraint or a preference. A presumed member
// has none: it would outrank the live members' evenness, and open domains that the constraint forbids.
func (c *Contender) SeatUnderSpread(m *members.Member, key string) (Seat, bool) {
	seat, ok := c.seatOf(m, func(home *reach.Set) bool { return c.Settings.EnforceSpreadOnReturn || !home.Fixes(key) })
	return seat, ok && !seat.Presumed
}

// SeatInRoom returns a member's seat where members compete for the nodes of their homes. A member
// keeps out another only if it has less choice or has just left, so that two do not wait for each other.
func (c *Contender) SeatInRoom(m *members.Member) (Seat, bool) {
	seat, ok := c.SeatOf(m)
	if !ok || (m.HasLivePod() && m.Pod().Spec.NodeName == "" && m.Pod().Status.NominatedNodeName != "") {
		return Seat{}, false // the scheduler keeps a nominated pod's room already
	}
	switch {
	case !seat.Blocks() || c.Self.Template == nil || seat.Home.Narrower(c.Home):
	case c.LastNode == reach.None && c.LastNodeOf(m) != reach.None && !c.Home.Narrower(seat.Home):
		seat.Firmness, seat.Until = Timed, earlier(seat, m.Departure.At.Add(c.Settings.SeatTimeout))
	default:
		seat.Firmness = Yielding
	}
	return seat, true
}

// HasChoiceOfNode reports whether the pod could run on another node, if need be a new one.
func (c *Contender) HasChoiceOfNode() bool {
	ordered := slices.ContainsFunc(c.Self.Claims, func(claim reach.Claim) bool { return claim.Tie == reach.Chosen })
	return !c.Home.Local() && !ordered && NamedNode(c.Pod) == ""
}

// NamedNode returns the one node that a pod selects by name, as a DaemonSet's does, or "".
func NamedNode(pod *v1.Pod) string {
	if name, named := pod.Spec.NodeSelector[v1.LabelHostname]; named {
		return name
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	if terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms; len(terms) == 1 {
		for _, r := range slices.Concat(terms[0].MatchFields, terms[0].MatchExpressions) {
			if (r.Key == metav1.ObjectNameField || r.Key == v1.LabelHostname) && r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
				return r.Values[0]
			}
		}
	}
	return ""
}

func (c *Contender) seatOf(m *members.Member, strands func(home *reach.Set) bool) (Seat, bool) {
	sibling := m.Group == c.Self.Group
	if m.Template == nil || c.Settings.IgnoreAbsent || m.Is(c.Self) || c.Runs(m) || (!sibling && !m.AwaySince.After(c.SeatsLapsedBy())) {
		return Seat{}, false
	}
	state, home := c.stateAway(m), c.Topology.ExpectedHome(m.Claims...)
	if state == Dormant || len(home.Nodes) == 0 {
		return Seat{}, false
	}
	seat := Seat{Member: m, Pod: m.Template, Home: home, Presumed: state == Presumed, Firmness: Timed, Until: m.AwaySince.Add(c.Settings.SeatTimeout)}
	switch {
	case corehelpers.PodPriority(c.Pod) > corehelpers.PodPriority(m.Template.GetPod()):
		seat.Firmness = Yielding
	case m.Transient && !m.HasLivePod():
		seat.Firmness = Yielding
	case !sibling && seat.Presumed:
		// Otherwise each restart of ours would let every leftover claim block pods anew.
		seat.Firmness = Yielding
	case !sibling:
	case m.Wanted() && !c.holdsBack(m) && strands(home):
		seat.Firmness = Firm
	default:
		if refused := c.firstRefused(); refused.After(m.AwaySince) {
			seat.Until = refused.Add(c.Settings.SeatTimeout)
		}
		if !c.Now.Before(seat.Until) && c.nodeIsOnItsWay() {
			seat.Until = seat.Until.Add(c.Settings.ZoneWaitWithAutoscaler)
		}
		if !c.Now.Before(seat.Until) {
			seat.Firmness = GaveWay
		}
	}
	if from, ever := c.dormantFrom(m); ever && seat.Firmness == Timed {
		seat.Until = earlier(seat, from)
	}
	return seat, true
}

// holdsBack reports whether the member's OrderedReady StatefulSet may not make its pod until this one runs: it is
// a later ordinal, or of another set whose first pods may need this one. Keeping the seat would hold down both, and save neither.
func (c *Contender) holdsBack(m *members.Member) bool {
	after := 0
	if m.Workload == c.Self.Workload {
		after = c.Self.Ordinal
	}
	return m.Set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && m.Ordinal > after && !m.HasLivePod()
}

func (c *Contender) nodeIsOnItsWay() bool {
	access := c.AccessOf(c.Pod)
	return c.Asked || slices.ContainsFunc(c.Home.Nodes, func(position int) bool {
		return snapshot.IsNew(c.Nodes[position].Node(), c.Now) && access.Readiness(position) == snapshot.Starting
	})
}

func (c *Contender) firstRefused() time.Time {
	_, condition := podutil.GetPodCondition(&c.Pod.Status, v1.PodScheduled)
	if condition == nil || condition.Reason == v1.PodReasonSchedulingGated || condition.LastTransitionTime.IsZero() {
		return c.Now
	}
	return condition.LastTransitionTime.Time
}

// earlier returns the sooner of a blocking seat's end and another time.
func earlier(seat Seat, other time.Time) time.Time {
	if seat.Firmness == Timed && seat.Until.Before(other) {
		return seat.Until
	}
	return other
}
