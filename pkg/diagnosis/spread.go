package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

// violated returns the census of the hard constraint that rules out most of the nodes, and the pods that crowd them.
func (e *exam) violated(nodes []int) (worst *skew.Census, crowd []*v1.Pod) {
	most := 0
	for _, census := range e.censuses(skew.Hard(e.View)) {
		over := 0
		for _, position := range nodes {
			if census.Domains.Of[position] != reach.None && census.Skew(position) > int(census.MaxSkew) {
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
	blocked := worst.Domains.Mark(nodes...)
	return worst, podsIn(worst.Matching, mostPodsNamed, func(position int) bool { return blocked.Covers(position) && worst.Includes(position) })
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
				return e.labelMissing(constraint.TopologyKey, "spread constraint", nodes)
			}
		}
		return e.undetermined(nodes)
	}
	key := census.TopologyKey
	finding := Finding{Cause: TopologySpread, Objects: podObjects(few(crowd)), Evidence: join(" beside ",
		fmt.Sprintf("the pod would exceed maxSkew %d on %s in %s", census.MaxSkew, key, List(domainNames(census.Domains, nodes))), e.podNames(crowd))}
	missing := census.Missing
	switch {
	case e.Home.Fixes(key):
	case limits.IsCap(census.TopologySpreadConstraint) && missing > 0:
		return e.cappedByConstraint(census, nodes, crowd)
	case missing > 0:
		finding.Evidence += fmt.Sprintf(", since minDomains asks for %d domains", census.DomainsWanted())
	}
	return e.blameClaims(finding)
}

func (e *exam) spreadShortfall(nodes []int) (key string, count int) {
	census, _ := e.violated(nodes)
	if census == nil {
		return v1.LabelHostname, 1
	}
	return census.TopologyKey, max(1, min(census.Missing, e.domainsFor(int(census.MaxSkew))))
}

func (e *exam) clearSpread(position int) []Alternative {
	var raise, lower Alternative
	for _, census := range e.censuses(skew.Hard(e.View)) {
		key := census.TopologyKey
		if census.Domains.Of[position] == reach.None {
			return []Alternative{do(e.addLabel(key, position)).but("the constraint must then allow that domain")}
		}
		if needed := census.Skew(position); needed > int(census.MaxSkew) {
			raise = raise.then(do(Step{Action: RaiseMaxSkew, Key: key, Value: needed}))
		}
		if census.Missing > 0 && !limits.IsCap(census.TopologySpreadConstraint) {
			lower = lower.then(do(Step{Action: LowerMinDomains, Key: key, Value: census.DomainsWanted() - census.Missing}))
		}
	}
	switch {
	case lower.Steps != nil && e.spreadAllows(func(c *v1.TopologySpreadConstraint) {
		if !limits.IsCap(*c) {
			c.MinDomains = nil
		}
	})(position):
		return []Alternative{lower}
	case raise.Steps != nil:
		return []Alternative{raise}
	}
	return nil
}

// spreadAllows returns the verdicts of the pod's hard constraints, were each of them edited.
func (e *exam) spreadAllows(edit func(*v1.TopologySpreadConstraint)) func(position int) bool {
	var edited []v1.TopologySpreadConstraint
	for _, constraint := range skew.Hard(e.View) {
		edit(&constraint.TopologySpreadConstraint)
		edited = append(edited, constraint.TopologySpreadConstraint)
	}
	var refusals []func(int) bool
	for _, census := range e.censuses(skew.Of(e.View, edited)) {
		refusals = append(refusals, func(position int) bool {
			return census.Domains.Of[position] == reach.None || census.Skew(position) > int(census.MaxSkew)
		})
	}
	return func(position int) bool {
		return !slices.ContainsFunc(refusals, func(refuses func(int) bool) bool { return refuses(position) })
	}
}

// censuses counts for those of the constraints that the pod's return does not lift.
func (e *exam) censuses(constraints []skew.Constraint) (all []*skew.Census) {
	for _, constraint := range constraints {
		if census, err := constraint.Census(e.Home.HasChoice(constraint.Domains)); err == nil && !constraint.Returns() {
			all = append(all, census)
		}
	}
	return all
}
