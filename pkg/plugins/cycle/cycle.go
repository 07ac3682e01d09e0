// Package cycle holds what our plugins tell each other during one scheduling cycle.
package cycle

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const key fwk.StateKey = names.Prefix + "cycle"

// ErrNotInstalled is what every pod gets from a scheduler that has our plugins, but not our cycle.
var ErrNotInstalled = errors.New("zonal-scheduler's plugins are registered, but Suite.Install was not called on this scheduler")

// Cycle is filled in by the PreFilters, and read by the search, the scores and the diagnosis.
type Cycle struct {
	*podview.View
	// Ranked is true if VolumeZoneSpread orders the nodes, and weighs the pod's preferences in doing so.
	// Otherwise those are ordinary scores, as in stock.
	Ranked bool
	// Searched is true when the search picks nodes from the pod's home, so that the pin need not list them.
	Searched bool
	// Rehearsed is true if no pod will be placed, so that there is nobody to warn.
	Rehearsed bool

	diagnosis.Circumstances
	// Withheld, if set, takes the nodes out that the pod is not offered while its new volume waits for a zone.
	Withheld func(position int) bool
	// GotNoOtherZone is true if the group has waited in vain for an autoscaler to open a zone.
	GotNoOtherZone bool
	// Request is set once the cycle has failed, if an autoscaler should be asked for a node.
	Request *backlog.Request
	// HeldNode is where a placeholder keeps the pod's room from the default scheduler, or "".
	HeldNode string
	// OnlyHeldNode is true while the pod is offered no other, but for the one that it is nominated to.
	OnlyHeldNode bool

	Preferences []Preference
	// ScoreClasses tell apart the nodes that a score may rate differently.
	ScoreClasses []ScoreClass
	// OverCaps, if set, counts the caps that the pod would exceed on a node if all of its Deployment's revisions counted.
	OverCaps func(position int) int
	// Ranking is nil until VolumeZoneSpread's PreFilter has run.
	Ranking Ranking
	// Fingerprints are by plugin.
	Fingerprints catalog.Table[string, func() Fingerprint]

	harm map[int]int
}

// Ranking is VolumeZoneSpread's order of the nodes.
type Ranking interface {
	// Tiers divides the pod's home, best first. It may ask whether any of some nodes passes the filters.
	Tiers(anyFeasible func(nodes []int) bool) []Tier
	// MembersByZone counts the group's in each zone of the pod's home. It is nil unless they are to be kept apart.
	MembersByZone() map[int]int
	// ChoosesZone reports whether the home has several zones.
	ChoosesZone() bool
	// BestZone ranks the usable zones, in place of those that are feasible now, and returns the first.
	BestZone(usable func(zone int) bool) int
	// Zones describes the zones, best first.
	Zones() []string
}

// Tier is nodes that the Ranking finds equally good, the pod's preferences aside.
type Tier struct {
	// Parts are lists of nodes.
	Parts [][]int
	// Except, if set, takes nodes out of the Parts.
	Except func(position int) bool
}

// Has is for a node of the Parts.
func (t Tier) Has(position int) bool { return t.Except == nil || !t.Except(position) }

// ScoreClass gives domains a weight. Only equality matters: the search samples nodes of every weight,
// and leaves the judging to the scores.
type ScoreClass struct {
	// Domains is nil if the weights are by node.
	Domains *reach.Domains
	Weights []int32
}

// ClassifyBy adds a ScoreClass and returns its weights, for the caller to fill in.
func (c *Cycle) ClassifyBy(domains *reach.Domains) []int32 {
	size := len(c.Nodes)
	if domains != nil {
		size = len(domains.Names)
	}
	c.ScoreClasses = append(c.ScoreClasses, ScoreClass{domains, make([]int32, size)})
	return c.ScoreClasses[len(c.ScoreClasses)-1].Weights
}

// Fingerprint stands for all that a filter can see of a node, so that one refusal can stand for many.
type Fingerprint func(position int) uint64

// OfferFingerprint is for a PreFilter. The search calls prepare only once it has met many refusals, and that may return nil.
func (c *Cycle) OfferFingerprint(plugin string, prepare func() Fingerprint) {
	*c.Fingerprints.Edit(plugin) = prepare
}

// Displaced returns the seats whose place the pod would take on a node, of the rules that have any that yield.
func (c *Cycle) Displaced(position int) (displaced []seats.Seat) {
	for _, rule := range c.SeatRules {
		if rule.Yields {
			displaced = append(displaced, rule.Displaced(position)...)
		}
	}
	return displaced
}

// MayWait reports whether the pod has a new volume that might wait for a zone. Preferred pod affinity outranks evenness.
func (c *Cycle) MayWait() bool {
	if c.NewVolume == "" || c.Ranking == nil || c.Settings.IgnoreAbsent || len(c.Info.GetPreferredAffinityTerms()) > 0 {
		return false
	}
	stated, ok, _ := limits.ZoneWaitOf(c.Pod) // an unreadable one gets an Event
	return stated > 0 || (!ok && c.Settings.ZoneWait > 0)
}

// WhyWithheld returns the reason why the pod is not offered a node for now, or "".
func (c *Cycle) WhyWithheld(position int) string {
	switch {
	case c.Withheld != nil && c.Withheld(position):
		return names.ReasonWaiting
	case c.OnlyHeldNode && !slices.Contains([]string{c.HeldNode, c.Pod.Status.NominatedNodeName}, c.Topology.Node(position).Name):
		return names.ReasonRacing
	}
	return ""
}

// MayHarm reports whether Harm can be above zero.
func (c *Cycle) MayHarm() bool {
	return slices.ContainsFunc(c.SeatRules, func(rule seats.Rule) bool { return rule.Yields })
}

// Harm is zero if the pod leaves every absent member a way back. It is least for the fewest members, of the highest ordinals.
func (c *Cycle) Harm(position int) int {
	const member = 1 << 20
	if !c.MayHarm() {
		return 0
	}
	harm, known := c.harm[position]
	if !known {
		for _, seat := range c.Displaced(position) {
			if !seat.Presumed && !seat.Blocks() {
				harm += 2*member - min(seat.Member.Ordinal, member)
			}
		}
		c.harm[position] = harm
	}
	return harm
}

// Seats returns those that may stand in the pod's way.
func (c *Cycle) Seats() (all []seats.Seat) {
	for _, rule := range c.SeatRules {
		all = append(all, rule.Seats()...)
	}
	return all
}

// Clone implements fwk.StateData. Preemption changes nothing here.
func (c *Cycle) Clone() fwk.StateData { return c }

// Begin starts a cycle.
func Begin(state fwk.CycleState, view *podview.View) *Cycle {
	c := &Cycle{View: view, Ranked: view.Spreads() || (view.LastNode != reach.None && !view.SpreadIsOff()), harm: map[int]int{}}
	state.Write(key, c)
	return c
}

// Of returns the cycle, or an Error status.
func Of(state fwk.CycleState) (*Cycle, *fwk.Status) {
	c, err := Read[*Cycle](state, key)
	if err != nil {
		return nil, fwk.AsStatus(ErrNotInstalled)
	}
	return c, nil
}

// Read returns what a plugin wrote to the state.
func Read[T fwk.StateData](state fwk.CycleState, key fwk.StateKey) (T, error) {
	data, err := state.Read(key)
	typed, ok := data.(T)
	if err != nil || !ok {
		return typed, fmt.Errorf("no state under %q: the plugin must also be enabled at preFilter", key)
	}
	return typed, nil
}

// Repeat copies a filter's remembered verdict, because the framework writes to the one that it is given.
func Repeat(verdict *fwk.Status) *fwk.Status {
	if !verdict.IsRejected() {
		return verdict
	}
	return fwk.NewStatus(verdict.Code(), verdict.Reasons()...)
}

// Mix adds a value to a hash.
func Mix(hash, value uint64) uint64 {
	high, low := bits.Mul64(hash^0xa0761d6478bd642f, value^0xe7037ed1a0b428db)
	return high ^ low
}

// Skip is the status of a plugin that has nothing to say about a pod.
func Skip() *fwk.Status { return fwk.NewStatus(fwk.Skip) }
