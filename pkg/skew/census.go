// Package skew collects what a topology spread constraint counts, absent members included.
package skew

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Constraint is one of a pod's topology spread constraints.
type Constraint struct {
	v1.TopologySpreadConstraint
	Domains *reach.Domains

	view *podview.View
	// peers are the divisions of the constraints that are judged together: a node must be in each.
	peers []*reach.Domains
}

// Hard returns the pod's DoNotSchedule constraints.
func Hard(view *podview.View) []Constraint { return hardAmong(view, view.SpreadConstraints) }

func hardAmong(view *podview.View, stated []v1.TopologySpreadConstraint) []Constraint {
	return Of(view, slices.DeleteFunc(slices.Clone(stated), func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != v1.DoNotSchedule }))
}

// StockRefusesReturn reports whether only the rule on returns lets the pod go home. Stock also sees the constraints that are derived from caps.
func StockRefusesReturn(view *podview.View) bool {
	return slices.ContainsFunc(hardAmong(view, view.Pod.Spec.TopologySpreadConstraints), func(c Constraint) bool {
		if !c.Returns() {
			return false
		}
		census, err := c.Census(false)
		return err == nil && census.Skews()(view.OwnHome.Nodes[0]) > int(c.MaxSkew)
	})
}

// Of returns constraints that are judged together.
func Of(view *podview.View, stated []v1.TopologySpreadConstraint) []Constraint {
	constraints, peers := make([]Constraint, len(stated)), make([]*reach.Domains, len(stated))
	for i, c := range stated {
		peers[i] = view.Topology.Domains(c.TopologyKey)
		constraints[i] = Constraint{c, peers[i], view, peers}
	}
	return constraints
}

// TermFor selects pods in a pod's namespace, as a constraint does.
func TermFor(pod *v1.Pod, selector labels.Selector) fwk.AffinityTerm {
	return fwk.AffinityTerm{Namespaces: sets.New(pod.Namespace), Selector: selector, NamespaceSelector: labels.Nothing()}
}

// Returns reports whether the pod is going back to a domain that its own volume has fixed.
func (c Constraint) Returns() bool {
	return !c.view.Settings.EnforceSpreadOnReturn && c.view.OwnHome.Fixes(c.TopologyKey)
}

// Counts reports whether the constraint takes a node into account.
func (c Constraint) Counts(position int) bool {
	if slices.ContainsFunc(c.peers, func(d *reach.Domains) bool { return d.Of[position] == reach.None }) {
		return false
	}
	if ptr.Deref(c.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor {
		if _, tainted := c.view.Untolerated(position); tainted {
			return false
		}
	}
	return ptr.Deref(c.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyIgnore || c.view.Selects(position)
}

// Census is everything that counts towards a constraint.
type Census struct {
	Constraint
	Pods  []*snapshot.Placed
	Seats []CountedSeat

	selector labels.Selector
}

// CountedSeat is a seat and a node of its home that the constraint counts.
type CountedSeat struct {
	seats.Seat
	Position int
}

// Census finds the matching pods and, if asked, the matching seats.
func (c Constraint) Census(withSeats bool) (*Census, error) {
	selector, err := metav1.LabelSelectorAsSelector(catalog.WithLabelKeys(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, c.view.Labels))
	census := &Census{Constraint: c, selector: selector}
	if err != nil || selector.Empty() { // upstream counts nothing for an empty selector
		return census, err
	}
	term := TermFor(c.view.Pod, selector)
	for placed := range c.view.Pods.SelectedBy(term) {
		if census.matches(placed.Info().GetPod()) && c.Counts(placed.Position()) {
			census.Pods = append(census.Pods, placed)
		}
	}
	if withSeats {
		census.addSeats(term)
	}
	return census, nil
}

func (c *Census) matches(pod *v1.Pod) bool {
	outgoing := c.WhenUnsatisfiable == v1.ScheduleAnyway && c.view.IsOutgoing(pod)
	return pod.DeletionTimestamp == nil && !outgoing && c.selector.Matches(labels.Set(pod.Labels))
}

func (c *Census) addSeats(term fwk.AffinityTerm) {
	// The Job that fills a member's volume may count for the member already.
	countsItself := func(pod *v1.Pod) bool { return !members.LongRunning(pod) && pod.Spec.NodeName != "" && c.matches(pod) }
	for _, m := range c.view.Index().SelectedBy(term) {
		seat, ok := c.view.SeatUnderSpread(m, c.TopologyKey)
		if !ok || seat.Home.HasChoice(c.Domains) || !c.matches(seat.Pod.GetPod()) || slices.ContainsFunc(m.Pods, countsItself) {
			continue
		}
		if i := slices.IndexFunc(seat.Home.Nodes, c.Counts); i >= 0 {
			seat.Domains = c.Domains
			c.Seats = append(c.Seats, CountedSeat{seat, seat.Home.Nodes[i]})
		}
	}
}

// SeatRule returns the rule under which a hard constraint keeps seats.
func (c *Census) SeatRule() seats.Rule {
	counted := make([]seats.Seat, len(c.Seats))
	for i, seat := range c.Seats {
		counted[i] = seat.Seat
	}
	skews := sync.OnceValue(c.Skews)
	return seats.DomainRule("topology spread", counted, func(position int) bool { return skews()(position) > int(c.MaxSkew) })
}

// PerDomain counts pods and absent members in each domain that has any.
func (c *Census) PerDomain() map[int]int {
	counts := map[int]int{}
	for _, pod := range c.Pods {
		counts[c.Domains.Of[pod.Position()]]++
	}
	for _, seat := range c.Seats {
		counts[c.Domains.Of[seat.Position]]++
	}
	return counts
}

// Empty returns one node each from up to limit domains that the constraint counts and that hold nothing.
func (c *Census) Empty(limit int) (positions []int) {
	occupied := c.PerDomain()
	for domain, nodes := range c.Domains.Nodes {
		if len(positions) == limit {
			break
		}
		if occupied[domain] == 0 {
			if i := slices.IndexFunc(nodes, c.Counts); i >= 0 {
				positions = append(positions, nodes[i])
			}
		}
	}
	return positions
}

// DomainsWanted returns minDomains.
func (c Constraint) DomainsWanted() int { return int(ptr.Deref(c.MinDomains, 1)) }

// Lowest returns the count that skew is measured from, and how many domains are missing to reach minDomains.
func (c *Census) Lowest() (lowest, missing int) {
	counts, empty := c.PerDomain(), len(c.Empty(c.DomainsWanted()))
	if missing = max(0, c.DomainsWanted()-len(counts)-empty); missing > 0 || empty > 0 {
		return 0, missing
	}
	lowest = len(c.Pods) + len(c.Seats)
	for _, count := range counts {
		lowest = min(lowest, count)
	}
	return lowest, 0
}

// Skews returns a function that gives the skew that the pod would make on a node.
func (c *Census) Skews() func(position int) int {
	counts := c.PerDomain()
	lowest, _ := c.Lowest()
	self := 0
	if c.selector.Matches(c.view.Labels) {
		self = 1
	}
	return func(position int) int { return counts[c.Domains.Of[position]] + self - lowest }
}
