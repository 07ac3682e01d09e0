package skew

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Census is everything that counts towards a constraint.
type Census struct {
	Constraint
	// Counts has the pods and all of the seats.
	*Counts
	Seats []CountedSeat
	// Matching also has the pods on nodes that the constraint does not include.
	Matching *snapshot.Tally
	// Example is any one of the pods that were counted, or nil.
	Example fwk.PodInfo

	selector labels.Selector
	// self is 1 if the pod matches its own constraint.
	self int
}

// CountedSeat is a seat and a node of its home that the constraint counts.
type CountedSeat struct {
	seats.Seat
	Position int
}

// Census counts the matching pods and, if asked, the matching seats.
func (c Constraint) Census(withSeats bool) (*Census, error) {
	selector, err := c.selector()
	if err != nil {
		return nil, err
	}
	return c.CensusOf(selector, withSeats), nil
}

func (c Constraint) selector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(catalog.WithLabelKeys(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, c.view.Labels))
}

// CensusOf is Census with a selector in place of the constraint's own.
func (c Constraint) CensusOf(selector labels.Selector, withSeats bool) *Census {
	census := &Census{Constraint: c, selector: selector, Matching: &snapshot.Tally{}}
	if selector.Matches(c.view.Labels) {
		census.self = 1
	}
	in := make([]int32, len(c.Domains.Names))
	if !selector.Empty() { // upstream counts nothing for an empty selector
		census.countPods(in)
		if withSeats {
			census.countSeats(in, census.awayQuery())
		}
	}
	census.Counts = c.countsOf(in)
	return census
}

func (c *Census) term() fwk.AffinityTerm {
	return catalog.InNamespace(c.view.Pod.Namespace, c.selector)
}

func (c *Census) countPods(in []int32) {
	q := snapshot.Query{Term: c.term()}.And("running", func(placed *snapshot.Placed) bool { return placed.Info().GetPod().DeletionTimestamp == nil })
	if c.WhenUnsatisfiable == v1.ScheduleAnyway {
		q = c.view.WithoutOutgoing(q)
	}
	c.Matching = c.view.Pods.Find(q)
	for i, position := range c.Matching.Keys {
		if c.Includes(position) {
			if in[c.Domains.Of[position]] += int32(len(c.Matching.Values[i])); c.Example == nil {
				c.Example = c.Matching.Values[i][0].Info()
			}
		}
	}
}

func (c *Census) awayQuery() catalog.Query[*members.Member] {
	return catalog.Query[*members.Member]{Term: c.term()}
}

func (c *Census) countSeats(in []int32, q catalog.Query[*members.Member]) {
	// The Job that fills a member's volume may count for the member already.
	countsItself := func(pod *v1.Pod) bool {
		return !members.LongRunning(pod) && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && c.Selects(pod)
	}
	for m := range c.view.ConfinedAway(c.view.Away().Find(q), c.Domains) {
		seat, ok := c.view.SeatUnderSpread(m, c.TopologyKey)
		if !ok || slices.ContainsFunc(m.Pods, countsItself) {
			continue
		}
		if i := slices.IndexFunc(seat.Home.Nodes, c.Includes); i >= 0 {
			seat.Domains, c.Example = c.Domains, seat.Pod
			c.Seats = append(c.Seats, CountedSeat{seat, seat.Home.Nodes[i]})
			in[c.Domains.Of[seat.Home.Nodes[i]]]++
		}
	}
}

// SkewOfReturn is the Skew of a Census with seats. It counts the pod's own absent replicas a home at a time, as all may be returning.
func (c Constraint) SkewOfReturn(position int) (int, error) {
	census, err := c.Census(false)
	if err != nil {
		return 0, err
	}
	if census.selector.Empty() || c.view.Settings.IgnoreAbsent {
		return census.Skew(position), nil
	}
	self, in := c.view.Self, census.In
	group, name := self.Group, self.Group.Key()
	hasSeat := func(m *members.Member) bool {
		return m.Group == group && m.Expectation == members.Expected && !slices.ContainsFunc(m.Pods, func(pod *v1.Pod) bool { return !members.LongRunning(pod) })
	}
	census.countSeats(in, census.awayQuery().And("not expected in "+name, func(m *members.Member) bool { return !hasSeat(m) }))
	expected := c.view.Away().Find(census.awayQuery().And("expected in "+name, hasSeat))
	for i, housemates := range expected.Values {
		home, count := c.view.Topology.ExpectedHome(housemates[0].Claims...), len(housemates)
		if expected.Keys[i] == reach.HomeKeyOf(self.Claims) && hasSeat(self) && self.Template != nil && census.Selects(self.Template.GetPod()) {
			count--
		}
		if home.HasChoice(c.Domains) {
			continue
		}
		if i := slices.IndexFunc(home.Nodes, c.Includes); i >= 0 {
			in[c.Domains.Of[home.Nodes[i]]] += int32(count)
		}
	}
	census.Counts = c.countsOf(in)
	return census.Skew(position), nil
}

// Selects reports whether a pod is in the constraint's namespace and has its labels.
func (c *Census) Selects(pod *v1.Pod) bool {
	return pod.Namespace == c.view.Pod.Namespace && c.selector.Matches(labels.Set(pod.Labels))
}

// Without returns the counts as they are without some of the seats, or nil if there is none of those.
func (c *Census) Without(leftOut func(seats.Seat) bool) *Counts {
	var in []int32
	for _, seat := range c.Seats {
		if leftOut(seat.Seat) {
			if in == nil {
				in = slices.Clone(c.In)
			}
			in[c.Domains.Of[seat.Position]]--
		}
	}
	if in == nil {
		return nil
	}
	return c.countsOf(in)
}

// SeatRule returns the rule under which a hard constraint keeps seats.
func (c *Census) SeatRule() seats.Rule {
	counted := make([]seats.Seat, len(c.Seats))
	for i, seat := range c.Seats {
		counted[i] = seat.Seat
	}
	return seats.DomainRule("topology spread", counted, func(position int) bool { return c.Skew(position) > int(c.MaxSkew) })
}

// Skew returns the skew that the pod would make on a node.
func (c *Census) Skew(position int) int { return c.Excess(c.Domains.Of[position]) + c.self }
