package limits

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Tally counts, for one pod, what its limits cap. Once made, it may be read from any goroutine.
type Tally struct {
	// Caps are those that apply to the pod.
	Caps
	// Capacity and PodIPs are by zone, for zones with a capacity that applies.
	Capacity, PodIPs map[int]int

	zones *reach.Domains
	view  *podview.View
	// group has the members that are present, and awayOnNode and awayInZone the others.
	group                  *roster.Roster
	awayOnNode, awayInZone map[int]count
	// seatsOnNode and seatsInZone are the absent members that count there, or would if they blocked the pod.
	seatsOnNode, seatsInZone []seats.Seat
	// pledged are the terminating pods whose IP is counted for a nominated pod.
	pledged sets.Set[types.UID]
	// evicting counts, by node, the nominated pods whose victims are not terminating yet.
	evicting map[int]int
}

type count struct{ present, absent, yielding int }

// Freed is what preemption would take off a node.
type Freed struct{ Members, PodIPs int }

// Count returns nil if no limit applies to the pod.
func Count(view *podview.View, caps Caps) *Tally {
	zones := view.Topology.Zones()
	caps = caps.applying(view)
	var capacity map[int]int
	if !view.Pod.Spec.HostNetwork && view.Home.HasChoice(zones) {
		if capacity = Capacities(view.Topology); len(capacity) > 0 && selectsOneZone(view) {
			capacity = nil
		}
	}
	if caps == (Caps{}) && len(capacity) == 0 {
		return nil
	}
	t := &Tally{Caps: caps, Capacity: capacity, zones: zones, view: view, group: &roster.Roster{}}
	if caps != (Caps{}) {
		t.countMembers(view)
	}
	if len(capacity) > 0 {
		t.countPodIPs(view)
	}
	return t
}

// applying lifts a cap where the pod's own volume has fixed its place.
func (c Caps) applying(view *podview.View) Caps {
	if view.OwnHome.Local() {
		c.PerNode = 0
	}
	if !view.OwnHome.HasChoice(view.Topology.Zones()) {
		c.PerZone = 0
	}
	return c
}

// selectsOneZone reports whether the pod's own selector or node affinity ties it to a zone, as a volume would.
func selectsOneZone(view *podview.View) bool {
	span, selected := view.Home.Span(view.Topology.Zones()).Nodes, 0
	for _, nodes := range span {
		if slices.ContainsFunc(nodes, view.Selects) {
			if selected++; selected > 1 {
				return false
			}
		}
	}
	return len(span) > 1 || !view.SelectsZone(podview.UnnamedZone)
}

// countMembers counts a seat only where its home is one node or zone. Package room plans for the others.
func (t *Tally) countMembers(view *podview.View) {
	t.group, t.awayOnNode, t.awayInZone = view.Group(), map[int]count{}, map[int]count{}
	hosts := view.Topology.Domains(v1.LabelHostname)
	for i, alike := range t.group.Away.Values {
		home := t.group.Away.Keys[i].Home
		inZone := t.PerZone > 0 && !home.HasChoice(t.zones) && view.Home.HasChoice(t.zones)
		onNode := t.PerNode > 0 && len(home.Nodes) == 1 && view.Home.HasChoice(hosts)
		for i := 0; (inZone || onNode) && i < len(alike); i++ {
			seat, ok := view.SeatOf(alike[i])
			if !ok {
				continue
			}
			counted := count{yielding: 1}
			if seat.Blocks() {
				counted = count{absent: 1}
			}
			if seat.Domains = t.zones; inZone {
				add(t.awayInZone, home.Only(t.zones), counted)
				t.seatsInZone = append(t.seatsInZone, seat)
			}
			if seat.Domains = hosts; onNode {
				add(t.awayOnNode, home.Nodes[0], counted)
				t.seatsOnNode = append(t.seatsOnNode, seat)
			}
		}
	}
}

func (t *Tally) onNode(position int) count {
	c := t.awayOnNode[position]
	c.present = int(t.group.OnNode.Get(position).Present)
	return c
}

func (t *Tally) inZoneOf(position int) count {
	zone := t.zones.Of[position]
	c := t.awayInZone[zone]
	if zone != reach.None {
		c.present = int(t.group.InZone.Get(zone).Present)
	}
	return c
}

// SeatRules returns the rules under which the caps keep seats.
func (t *Tally) SeatRules() []seats.Rule {
	rule := func(annotation string, limit int, kept []seats.Seat, at func(position int) count) seats.Rule {
		return seats.DomainRule(fmt.Sprintf("%s: %d", annotation, limit), kept, func(position int) bool { return at(position).total()+at(position).yielding >= limit })
	}
	return []seats.Rule{
		rule(names.MaxPerNodeAnnotation, t.PerNode, t.seatsOnNode, t.onNode),
		rule(names.MaxPerZoneAnnotation, t.PerZone, t.seatsInZone, t.inZoneOf),
	}
}

func add(counts map[int]count, domain int, more count) {
	c := counts[domain]
	counts[domain] = count{absent: c.absent + more.absent, yielding: c.yielding + more.yielding}
}

func (c count) total() int { return c.present + c.absent }

func (t *Tally) countPodIPs(view *podview.View) {
	t.PodIPs, t.evicting, t.pledged = map[int]int{}, map[int]int{}, sets.New[types.UID]()
	for zone := range t.Capacity {
		t.PodIPs[zone] = PodIPsIn(view.Snapshot, zone)
	}
	// An IP that preemption freed for one pod must not go to a lesser pod on the next node.
	for _, pod := range view.Nominated() {
		position, ok := view.Topology.Position(pod.Status.NominatedNodeName)
		if !ok || pod.Spec.HostNetwork || corehelpers.PodPriority(pod) < corehelpers.PodPriority(view.Pod) || t.pledgeVictim(pod, view.Nodes[position]) {
			continue
		}
		if zone := t.zones.Of[position]; t.PodIPs[zone] < t.Capacity[zone] {
			t.PodIPs[zone]++
		} else {
			t.evicting[position]++
		}
	}
}

// pledgeVictim lets a nominated pod and its victim count as one IP, or each later preemptor would evict one more.
func (t *Tally) pledgeVictim(preemptor *v1.Pod, node fwk.NodeInfo) bool {
	for _, info := range node.GetPods() {
		if pod := info.GetPod(); pod.DeletionTimestamp != nil && t.Frees(pod).PodIPs > 0 && corehelpers.PodPriority(pod) < corehelpers.PodPriority(preemptor) {
			t.pledged.Insert(pod.UID)
			return true
		}
	}
	return false
}

// PodIPsIn counts the pods in a zone that use a pod IP.
func PodIPsIn(s *snapshot.Snapshot, zone int) (total int) {
	for _, position := range s.Topology.Zones().Nodes[zone] {
		total += s.PodIPs(position)
	}
	return total
}

// Frees returns what evicting a pod would free.
func (t *Tally) Frees(pod *v1.Pod) (freed Freed) {
	if m, _ := t.view.Index().MemberOf(pod); m != nil && t.group.RunsAs(m.ID, pod) {
		freed.Members = 1
	}
	if !pod.Spec.HostNetwork && !t.pledged.Has(pod.UID) {
		freed.PodIPs = 1
	}
	return freed
}

// Refusal returns the reason why the node cannot take the pod, or "".
func (t *Tally) Refusal(position int, freed Freed) string {
	zone := t.zones.Of[position]
	onNode, inZone := t.onNode(position), t.inZoneOf(position)
	full := func(limit, members int) bool { return limit > 0 && members-freed.Members >= limit }
	switch {
	case full(t.PerZone, inZone.present):
		return names.ReasonMaxPerZone
	case t.Capacity[zone] > 0 && t.PodIPs[zone]+t.evicting[position]-freed.PodIPs >= t.Capacity[zone]:
		return names.ReasonZoneFull
	case full(t.PerNode, onNode.present):
		return names.ReasonMaxPerNode
	case full(t.PerZone, inZone.total()), full(t.PerNode, onNode.total()):
		return names.ReasonSeatKept
	}
	return ""
}

// OverWith counts the caps that the pod would exceed on a node if more members counted too.
func (t *Tally) OverWith(more *roster.Roster, position int) (caps int) {
	over := func(limit int, more roster.Count, own func(int) count) bool {
		return limit > 0 && more.Present > 0 && int(more.Present)+own(position).total() >= limit
	}
	if over(t.PerNode, more.OnNode.Get(position), t.onNode) {
		caps++
	}
	if zone := t.zones.Of[position]; zone != reach.None && over(t.PerZone, more.InZone.Get(zone), t.inZoneOf) {
		caps++
	}
	return caps
}
