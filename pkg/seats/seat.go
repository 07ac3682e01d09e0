package seats

import (
	"fmt"
	"slices"
	"time"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Firmness is how a seat stands towards one pod.
type Firmness int

const (
	// Yielding seats block nothing, but the pod prefers a node that leaves them alone.
	Yielding Firmness = iota
	// GaveWay seats are yielding because the pod has waited long enough.
	GaveWay
	// Timed seats block the pod until their time is up.
	Timed
	// Firm seats block the pod for as long as the member is wanted.
	Firm
)

// Seat is the place that a member keeps at home while it is away.
type Seat struct {
	Member *members.Member
	// Pod has the labels, requests and priority that the member will come back with. It is never nil.
	Pod fwk.PodInfo
	// Home has at least one node.
	Home     *reach.Set
	Presumed bool
	Firmness Firmness
	// Until is when a Timed seat stops blocking.
	Until time.Time
	// Domains is the division of the nodes in which the seat stands in the pod's way. A Rule sets it.
	Domains *reach.Domains
}

// Blocks reports whether the pod must leave the seat alone.
func (s Seat) Blocks() bool { return s.Firmness >= Timed }

func (s Seat) String() string {
	firmness := [...]string{"yielding", "gave way", "until " + s.Until.UTC().Format(time.TimeOnly), "firm"}[s.Firmness]
	return fmt.Sprintf("%s/%s (%s)", s.Member.Group.Namespace, s.Member.Name, firmness)
}

// Blocking returns the seats that the pod must leave alone.
func Blocking(seats []Seat) []Seat {
	return slices.DeleteFunc(slices.Clone(seats), func(s Seat) bool { return !s.Blocks() })
}

// Rule is one of the rules under which seats stand in a pod's way.
type Rule struct {
	// Name completes "kept under", and is empty for the rule that a member must fit on a node.
	Name string
	// Yields is true if Displaced can return a seat that does not block.
	Yields bool
	// Seats returns those that the pod should wait for if it finds no node.
	Seats func() []Seat
	// Displaced returns the seats, blocking or not, whose place the pod would take on a node.
	Displaced func(position int) []Seat
}

// DomainRule is a Rule for seats whose home is in one of their Domains.
// full says whether the pod would leave no place for a seat there.
func DomainRule(name string, seats []Seat, full func(position int) bool) Rule {
	byKey := map[*reach.Domains]map[int][]Seat{}
	for _, seat := range seats {
		domains := seat.Domains
		if byKey[domains] == nil {
			byKey[domains] = map[int][]Seat{}
		}
		if domain := seat.Home.Only(domains); domain != reach.None {
			byKey[domains][domain] = append(byKey[domains][domain], seat)
		}
	}
	return Rule{
		Name:   name,
		Yields: slices.ContainsFunc(seats, func(s Seat) bool { return !s.Blocks() }),
		Seats:  func() []Seat { return seats },
		Displaced: func(position int) (displaced []Seat) {
			for domains, byDomain := range byKey {
				displaced = append(displaced, byDomain[domains.Of[position]]...)
			}
			if displaced == nil || !full(position) {
				return nil
			}
			return displaced
		},
	}
}
