package diagnosis

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

// violated returns the census of the hard constraint that rules out most of the nodes, and the pods that crowd them.
func (e *exam) violated(nodes []int) (worst *skew.Census, crowd []*v1.Pod) {
	most := 0
	for _, constraint := range skew.Hard(e.View) {
		census, err := constraint.Census(e.Home.HasChoice(constraint.Domains))
		if err != nil || constraint.Returns() {
			continue
		}
		skewAt, over := census.Skews(), 0
		for _, position := range nodes {
			if constraint.Domains.Of[position] != reach.None && skewAt(position) > int(constraint.MaxSkew) {
				over++
			}
		}
		if over > most {
			worst, most = census, over
		}
	}
	if worst == nil {
		return nil, nil
	}
	blocked := e.Topology.SetOf(nodes)
	for _, placed := range worst.Pods {
		if blocked.Touches(worst.Domains, placed.Position()) {
			crowd = append(crowd, placed.Info().GetPod())
		}
	}
	return worst, crowd
}

func (e *exam) spreadAside(nodes []int) string {
	text := e.nodesAre(nodes) + " ruled out by topology spread"
	if census, crowd := e.violated(nodes); census != nil {
		return join(" beside ", text+" on "+census.TopologyKey, e.podNames(crowd))
	}
	return text
}

func (e *exam) topologySpread(nodes []int) Finding {
	census, crowd := e.violated(nodes)
	if census == nil {
		for _, constraint := range skew.Hard(e.View) {
			if constraint.Domains.Of[nodes[0]] == reach.None {
				return labelMissing(constraint.TopologyKey, "spread constraint", e.nodes(nodes))
			}
		}
		return e.undetermined(nodes)
	}
	key := census.TopologyKey
	finding := Finding{Cause: TopologySpread, Evidence: join(" beside ",
		fmt.Sprintf("the pod would exceed maxSkew %d on %s in %s", census.MaxSkew, key, List(domainNames(census.Domains, nodes))), e.podNames(crowd))}
	_, missing := census.Lowest()
	switch {
	case e.Home.Fixes(key):
		finding.Remedy = "rebuild a member in another domain, or use whenUnsatisfiable: ScheduleAnyway"
	case limits.IsCap(census.TopologySpreadConstraint) && missing > 0:
		return e.cappedByConstraint(census, nodes, crowd)
	case missing > 0:
		finding.Evidence += fmt.Sprintf(", since minDomains asks for %d domains", census.DomainsWanted())
		finding.Remedy = "add " + e.more(min(missing, e.domainsFor(int(census.MaxSkew))), key) + ", or lower minDomains"
	default:
		finding.Remedy = "add 1 more node that the pod can use in the emptiest domain, or raise maxSkew"
		if key == v1.LabelHostname {
			finding.Remedy = "add 1 more node" + e.in(nodes) + ", or raise maxSkew"
		}
	}
	return e.blameClaims(finding)
}
