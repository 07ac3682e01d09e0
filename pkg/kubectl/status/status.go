// Package status shows where each group's members are, and what could go wrong for them.
package status

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Report is the answer of status.
type Report struct {
	Zones    []Zone    `json:"zones"`
	Groups   []Group   `json:"groups"`
	Findings []Finding `json:"findings"`
	// The rest does not change the exit code.
	Placeholders []placeholders.Placeholder `json:"placeholders"`
	Waits        []Wait                     `json:"waits"`
	Notes        []Finding                  `json:"notes"`

	all bool
}

// Zone shows a zone's use of its zone-pod-capacity, which is zero if it has none.
type Zone struct {
	Name        string `json:"name"`
	Nodes       int    `json:"nodes"`
	Pods        int    `json:"pods"`
	PodCapacity int    `json:"podCapacity,omitempty"`
}

// Group is one row of the grid.
type Group struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Ready, Unready and Missing leave out presumed and dormant members.
	Ready   int      `json:"ready"`
	Unready int      `json:"unready"`
	Missing int      `json:"missing"`
	Members []Member `json:"members"`

	// rank is zero for a group without a finding, and lower the worse its worst one is.
	rank int
}

// Member has no Zone if it is unplaced or if its home is not one zone that has nodes.
type Member struct {
	Name   string        `json:"name"`
	State  string        `json:"state"`
	Health quorum.Health `json:"health,omitempty"`
	Zone   string        `json:"zone,omitempty"`
	Node   string        `json:"node,omitempty"`
}

// The kinds of Finding, beside each quorum.Risk.
const (
	ClaimWillVanish     = "ClaimWillVanish"
	UnevenGroup         = "UnevenGroup"
	CannotReturn        = "CannotReturn"
	ReleasedVolume      = "ReleasedVolume"
	RolloutDeadlock     = string(diagnosis.RolloutDeadlock)
	RolloutWaitsForDisk = "RolloutWaitsForDisk"
)

// Kinds lists the kinds of Finding, worst first.
func Kinds() []string {
	return []string{
		string(quorum.QuorumLost), ClaimWillVanish, string(quorum.QuorumAtRisk), string(quorum.MembersDown), string(quorum.MajorityOnOneNode), string(quorum.MajorityInOneZone),
		CannotReturn, RolloutDeadlock, RolloutWaitsForDisk, UnevenGroup, ReleasedVolume,
	}
}

// Finding is a risk.
type Finding struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Subject   string `json:"subject"`
	Message   string `json:"message"`
	// Rebuild names the members whose rebuilding would even the group out, one at a time and with nothing to do first.
	Rebuild []string `json:"rebuild,omitempty"`

	// about holds the groups whose rows show the finding.
	about []members.Ref
}

func (f Finding) rank() int { return slices.Index(Kinds(), f.Kind) }

// These keep status quick on a large cluster whose groups are all uneven.
const (
	groupsRehearsed = 20
	stepsRehearsed  = 10
)

// Status examines one namespace, or every one if that is empty. Unless it is to do all, it rehearses and prints only the worst.
func Status(ctx context.Context, box *sandbox.Sandbox, namespace string, all bool, progress func(done, all int)) (*Report, error) {
	survey, err := box.Survey()
	if err != nil {
		return nil, err
	}
	r := &Report{Zones: zonesOf(survey.Moment), Groups: []Group{}, Findings: []Finding{}, Notes: []Finding{}, all: all}
	r.addWaits(box, namespace)
	groups := survey.Groups(namespace)
	var capNotes []Finding
	for _, group := range groups {
		r.Notes, capNotes = append(r.Notes, checkPresumed(group)...), append(capNotes, checkCaps(group, survey.Moment)...)
	}
	r.Notes = append(r.Notes, capNotes...)
	var bounds rebalance.Limits
	if !all {
		bounds = rebalance.Limits{Groups: groupsRehearsed, Steps: stepsRehearsed}
	}
	planner, judged := rebalance.NewPlanner(box, groups, bounds), worstFirst(survey.Judged(groups))
	for i, group := range judged {
		progress(i, len(judged))
		returns, returnsErr := checkReturns(ctx, box, group)
		balance, balanceErr := checkBalance(ctx, planner, group)
		if err := errors.Join(returnsErr, balanceErr); err != nil {
			return nil, err
		}
		for _, finding := range slices.Concat(checkHealth(box, group), checkClaims(box, group), balance, returns) {
			finding.about = append(slices.Clip(group.Parts), group.Ref)
			r.Findings = append(r.Findings, finding)
		}
	}
	rollouts, err := checkRollouts(ctx, box, namespace)
	r.Findings = append(r.Findings, slices.Concat(rollouts, checkReleased(box, namespace))...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.rank() - b.rank() })
	r.addRows(groups)
	return r, err
}

// worstFirst gives the rehearsals to the groups that are at risk.
func worstFirst(groups []quorum.Group) (atRisk []quorum.Group) {
	var others []quorum.Group
	for _, group := range groups {
		if group.Risks() != nil {
			atRisk = append(atRisk, group)
		} else {
			others = append(others, group)
		}
	}
	return append(atRisk, others...)
}

// addRows puts the groups in the order of their worst findings.
func (r *Report) addRows(groups []quorum.Group) {
	ranks := map[members.Ref]int{}
	for _, finding := range slices.Backward(r.Findings) {
		for _, ref := range finding.about {
			ranks[ref] = finding.rank() - len(Kinds())
		}
	}
	for _, group := range groups {
		if group.Replicated() {
			r.Groups = append(r.Groups, rowOf(group, ranks[group.Ref]))
		}
	}
	slices.SortStableFunc(r.Groups, func(a, b Group) int { return a.rank - b.rank })
}

func zonesOf(moment seats.Moment) []Zone {
	zones, domains, capacities := []Zone{}, moment.Topology.Zones(), limits.Capacities(moment.Topology)
	for zone, name := range domains.Names {
		zones = append(zones, Zone{name, len(domains.Nodes[zone]), limits.PodIPsIn(moment.Snapshot, zone), capacities[zone]})
	}
	slices.SortFunc(zones, func(a, b Zone) int { return cmp.Compare(a.Name, b.Name) })
	return zones
}

func rowOf(group quorum.Group, rank int) Group {
	row, counts := Group{Namespace: group.Namespace, Kind: group.Kind, Name: group.Name, rank: rank}, map[quorum.Health]int{}
	for _, m := range group.Members {
		member := Member{Name: m.Name, State: m.State.String(), Health: m.Health, Zone: m.Zone}
		if counts[m.Health]++; m.State == seats.Present {
			member.Node = m.Node
		}
		row.Members = append(row.Members, member)
	}
	row.Ready, row.Unready, row.Missing = counts[quorum.Ready], counts[quorum.Unready], counts[quorum.Missing]
	return row
}

// HasFindings reports whether anything is at risk.
func (r *Report) HasFindings() bool { return len(r.Findings) > 0 }
