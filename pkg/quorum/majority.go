// Package quorum is the one definition of who is up, and of what a group needs for a majority.
// The metrics and each command of kubectl zonal use it.
package quorum

import (
	"maps"
	"slices"
)

// Count is how many of a group's members are ready.
type Count struct{ Ready, Size int }

// Majority is how many members must be ready.
func (c Count) Majority() int { return c.Size/2 + 1 }

// Holds reports whether a majority is ready.
func (c Count) Holds() bool { return c.Ready >= c.Majority() }

// Risk is a way in which a group is down, or could be after one failure.
type Risk string

// The risks. A group has at most one of the first three.
const (
	QuorumLost        Risk = "QuorumLost"
	QuorumAtRisk      Risk = "QuorumAtRisk"
	MembersDown       Risk = "MembersDown"
	MajorityOnOneNode Risk = "MajorityOnOneNode"
	MajorityInOneZone Risk = "MajorityInOneZone"
)

// Risks returns the group's, worst first. A stateless group has no quorum to lose, and nor has a single member.
func (g Group) Risks() (risks []Risk) {
	count := g.Count()
	switch votes := g.Stateful() && count.Size > 1; {
	case count.Ready == count.Size:
	case votes && !count.Holds():
		risks = append(risks, QuorumLost)
	case votes && count.Ready == count.Majority():
		risks = append(risks, QuorumAtRisk)
	default:
		risks = append(risks, MembersDown)
	}
	if len(g.CriticalNodes()) > 0 {
		risks = append(risks, MajorityOnOneNode)
	}
	if len(g.CriticalZones()) > 0 {
		risks = append(risks, MajorityInOneZone)
	}
	return risks
}

// CriticalZones returns the zones without which the group would have no majority, sorted.
func (g Group) CriticalZones() []string { return g.critical(g.ByZone()) }

// CriticalNodes is CriticalZones for nodes.
func (g Group) CriticalNodes() []string { return g.critical(g.ByNode()) }

// critical spares a place with one member, since a pair in two places can do no better.
func (g Group) critical(byPlace map[string][]Member) []string {
	size := g.Count().Size
	maps.DeleteFunc(byPlace, func(_ string, held []Member) bool {
		return g.Together || len(held) < 2 || Count{size - len(held), size}.Holds() || !slices.ContainsFunc(held, Member.Stateful)
	})
	return slices.Sorted(maps.Keys(byPlace))
}
