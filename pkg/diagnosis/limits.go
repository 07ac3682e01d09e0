package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

func (e *exam) caps() limits.Caps {
	caps, _ := limits.CapsOf(e.Pod) // an unreadable one is reported by itself
	return caps
}

func (e *exam) maxPerNode(nodes []int) Finding {
	return e.capped(MaxPerNode, names.MaxPerNodeAnnotation, e.caps().PerNode, e.Topology.Domains(v1.LabelHostname), nodes, e.nodesAre(nodes))
}

func (e *exam) maxPerZone(nodes []int) Finding {
	zones := domainNames(e.Topology.Zones(), nodes)
	return e.capped(MaxPerZone, names.MaxPerZoneAnnotation, e.caps().PerZone, e.Topology.Zones(), nodes, List(zones)+plural(len(zones), " is", " are"))
}

func (e *exam) capped(cause Cause, annotation string, limit int, domains *reach.Domains, nodes []int, subject string) Finding {
	blocked := domains.Mark(nodes...)
	var pods []*v1.Pod
	for _, sibling := range e.Siblings() {
		if len(pods) <= mostPodsNamed && sibling.State == seats.Present && blocked.Covers(sibling.Node) {
			pods = append(pods, sibling.Pod())
		}
	}
	return e.blameClaims(Finding{Cause: cause, Objects: podObjects(few(pods)),
		Evidence: join(", with ", fmt.Sprintf("%s at %s: %d for %s", subject, annotation, limit, e.Self.Group), e.podNames(pods))})
}

func (e *exam) raiseMaxPerNode(position int) []Alternative {
	return e.raiseCap(names.MaxPerNodeAnnotation, e.caps().PerNode, e.Topology.Domains(v1.LabelHostname), position)
}

func (e *exam) raiseMaxPerZone(position int) []Alternative {
	return e.raiseCap(names.MaxPerZoneAnnotation, e.caps().PerZone, e.Topology.Zones(), position)
}

func (e *exam) raiseCap(annotation string, limit int, domains *reach.Domains, position int) []Alternative {
	present, absent := e.siblingsBeside(domains, position)
	return []Alternative{do(Step{Action: RaiseLimit, Key: annotation, Value: max(limit, present+absent) + 1}).but(e.capacityUnchecked(position))}
}

// siblingsBeside counts the members that are in a node's domain, and those that may come back to it.
func (e *exam) siblingsBeside(domains *reach.Domains, position int) (present, absent int) {
	here := e.Topology.SetOf([]int{position})
	for _, sibling := range e.Siblings() {
		if sibling.State == seats.Present && here.Touches(domains, sibling.Node) {
			present++
		} else if sibling.KeepsSeat() && sibling.Home.Touches(domains, position) {
			absent++
		}
	}
	return present, absent
}

func (e *exam) isAtMaxPerNode(position int) bool {
	return e.caps().PerNode > 0 && int(e.Group().OnNode.Get(position).Present) >= e.caps().PerNode
}

func (e *exam) nodesUnderCap([]int) (key string, count int) {
	return v1.LabelHostname, e.domainsFor(e.caps().PerNode)
}

func (e *exam) zonesUnderCap([]int) (key string, count int) {
	return e.Topology.Zones().Key, e.domainsFor(e.caps().PerZone)
}

// domainsFor counts the new domains that the pods still to be placed need, at so many in each.
func (e *exam) domainsFor(limit int) int { return (e.stillToPlace() + limit - 1) / limit }

// cappedByConstraint is for a cap in stock terms, which stands for the pod's annotation if it has the same one.
func (e *exam) cappedByConstraint(census *skew.Census, nodes []int, crowd []*v1.Pod) Finding {
	caps, limit, key := e.caps(), int(census.MaxSkew), census.TopologyKey
	var finding Finding
	switch {
	case key == v1.LabelHostname && caps.PerNode == limit:
		finding = e.maxPerNode(nodes)
	case slices.Contains(e.Settings.ZoneKeys, key) && caps.PerZone == limit:
		finding = e.maxPerZone(nodes)
	default:
		domains := domainNames(census.Domains, nodes)
		return e.blameClaims(Finding{Cause: TopologySpread,
			Evidence: join(", with ", fmt.Sprintf("%s %s at the cap of %d that maxSkew sets on %s while minDomains is not reached",
				List(domains), plural(len(domains), "is", "are"), limit, key), e.podNames(crowd)), Objects: podObjects(few(crowd))})
	}
	return finding.withNote("The spread constraint's maxSkew states the same limit, so raise both in the pod template")
}

func (e *exam) zoneCapacity(nodes []int) Finding {
	zones, capacities := e.Topology.Zones(), limits.Capacities(e.Topology)
	var full []string
	for zone := range e.Topology.SetOf(nodes).Span(zones).Nodes {
		full = append(full, fmt.Sprintf("%s (%d)", zones.Names[zone], capacities[zone]))
	}
	return Finding{Cause: ZonePodCapacity,
		Evidence: fmt.Sprintf("%s %s as many pods as the node label %s allows", List(full), plural(len(full), "holds", "hold"), names.ZonePodCapacityLabel)}
}

// capacityUnchecked is for where the filter has not got as far as the zone's capacity.
func (e *exam) capacityUnchecked(position int) string {
	if _, limited := limits.Capacities(e.Topology)[e.Topology.Zones().Of[position]]; limited && e.Home.HasChoice(e.Topology.Zones()) {
		return "the zone must be under its " + names.ZonePodCapacityLabel
	}
	return ""
}

func (e *exam) raiseZoneCapacity(position int) []Alternative {
	return []Alternative{do(Step{Action: RaiseZoneCapacity, Zones: []string{e.Topology.Zones().NameOf(position)}})}
}
