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

func (e *exam) maxPerNode(nodes []int) Finding {
	caps, _ := limits.CapsOf(e.Pod) // an unreadable one was reported before
	finding := e.capped(MaxPerNode, names.MaxPerNodeAnnotation, caps.PerNode, e.Topology.Domains(v1.LabelHostname), nodes, e.nodesAre(nodes))
	finding.Remedy += e.in(nodes) + ", or raise the limit"
	return e.blameClaims(finding)
}

func (e *exam) maxPerZone(nodes []int) Finding {
	caps, _ := limits.CapsOf(e.Pod) // an unreadable one was reported before
	zones := domainNames(e.Topology.Zones(), nodes)
	finding := e.capped(MaxPerZone, names.MaxPerZoneAnnotation, caps.PerZone, e.Topology.Zones(), nodes, List(zones)+plural(len(zones), " is", " are"))
	finding.Remedy += ", or raise the limit"
	return e.blameClaims(finding)
}

func (e *exam) capped(cause Cause, annotation string, limit int, domains *reach.Domains, nodes []int, subject string) Finding {
	blocked := e.Topology.SetOf(nodes)
	var present []string
	for _, sibling := range e.Siblings() {
		if sibling.State == seats.Present && blocked.Touches(domains, sibling.Node) {
			present = append(present, sibling.Name)
		}
	}
	return Finding{
		Cause:    cause,
		Evidence: join(", with ", fmt.Sprintf("%s at %s: %d for %s", subject, annotation, limit, e.Self.Group), List(present)),
		Remedy:   "add " + e.more(e.domainsFor(limit), domains.Key),
	}
}

// domainsFor counts the new domains that the pods still to be placed need, at so many in each.
func (e *exam) domainsFor(limit int) int { return (e.stillToPlace() + limit - 1) / limit }

// cappedByConstraint is for a cap in stock terms, which stands for the pod's annotation if it has the same one.
func (e *exam) cappedByConstraint(census *skew.Census, nodes []int, crowd []*v1.Pod) Finding {
	caps, _ := limits.CapsOf(e.Pod) // an unreadable one was reported before
	limit, key := int(census.MaxSkew), census.TopologyKey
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
				List(domains), plural(len(domains), "is", "are"), limit, key), e.podNames(crowd)),
			Remedy: "add " + e.more(e.domainsFor(limit), key) + ", or raise maxSkew"})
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
		Evidence: fmt.Sprintf("%s %s as many pods as the node label %s allows", List(full), plural(len(full), "holds", "hold"), names.ZonePodCapacityLabel),
		Remedy:   "remove pods from there, raise the label, or add a node in another zone"}
}
