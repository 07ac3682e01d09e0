// Package status shows where each group's members are, and what could go wrong for them.
package status

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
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
	Namespace string   `json:"namespace"`
	Kind      string   `json:"kind"`
	Name      string   `json:"name"`
	Members   []Member `json:"members"`
}

// Member has no Zone if it is unplaced or if its home is not one zone that has nodes.
type Member struct {
	Name  string `json:"name"`
	State string `json:"state"`
	Zone  string `json:"zone,omitempty"`
	Node  string `json:"node,omitempty"`
}

// The kinds of Finding.
const (
	MajorityInOneZone = "MajorityInOneZone"
	UnevenGroup       = "UnevenGroup"
	CannotReturn      = "CannotReturn"
	ReleasedVolume    = "ReleasedVolume"
	RolloutDeadlock   = string(diagnosis.RolloutDeadlock)
)

// Finding is a risk.
type Finding struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Subject   string `json:"subject"`
	Message   string `json:"message"`
	// Rebuild names the members whose rebuilding would even the group out.
	Rebuild []string `json:"rebuild,omitempty"`
}

// Status examines one namespace, or all if that is empty.
func Status(ctx context.Context, box *sandbox.Sandbox, namespace string, progress func(done, all int)) (*Report, error) {
	moment, err := box.Moment()
	if err != nil {
		return nil, err
	}
	r := &Report{Zones: zonesOf(moment), Groups: []Group{}, Findings: []Finding{}, Notes: []Finding{}}
	r.addWaits(box, namespace)
	topology := moment.Topology
	groups := moment.Groups(box.Index.All())
	maps.DeleteFunc(groups, func(ref members.Ref, _ []seats.Location) bool { return namespace != "" && ref.Namespace != namespace })
	for i, ref := range slices.SortedFunc(maps.Keys(groups), members.Ref.Compare) {
		progress(i, len(groups))
		group := groups[ref]
		slices.SortFunc(group, func(a, b seats.Location) int { return cmp.Or(a.Ordinal-b.Ordinal, cmp.Compare(a.Name, b.Name)) })
		if ref.Replicated() {
			r.Groups = append(r.Groups, rowOf(ref, group, topology))
			r.Findings = append(r.Findings, checkBalance(ref, group, box.Index, moment)...)
			r.Notes = append(r.Notes, checkCaps(ref, group, moment.Settings.ZoneKeys[0])...)
		}
		findings, err := checkReturns(ctx, box, group)
		if err != nil {
			return nil, err
		}
		r.Findings = append(r.Findings, findings...)
	}
	rollouts, err := checkRollouts(ctx, box, namespace)
	r.Findings = slices.Concat(r.Findings, rollouts, checkReleased(box, namespace))
	if r.Findings == nil {
		r.Findings = []Finding{}
	}
	return r, err
}

func zonesOf(moment seats.Moment) []Zone {
	zones, domains, capacities := []Zone{}, moment.Topology.Zones(), limits.Capacities(moment.Topology)
	for zone, name := range domains.Names {
		zones = append(zones, Zone{name, len(domains.Nodes[zone]), limits.PodIPsIn(moment.Snapshot, zone), capacities[zone]})
	}
	slices.SortFunc(zones, func(a, b Zone) int { return cmp.Compare(a.Name, b.Name) })
	return zones
}

func rowOf(ref members.Ref, group []seats.Location, topology *reach.Topology) Group {
	row := Group{Namespace: ref.Namespace, Kind: ref.Kind, Name: ref.Name}
	for _, s := range group {
		member := Member{Name: s.Name, State: s.State.String()}
		if s.Zone != reach.None {
			member.Zone = topology.Zones().Names[s.Zone]
		}
		if s.State == seats.Present {
			member.Node = topology.Node(s.Node).Name
		}
		row.Members = append(row.Members, member)
	}
	return row
}

// HasFindings reports whether anything is at risk.
func (r *Report) HasFindings() bool { return len(r.Findings) > 0 }
