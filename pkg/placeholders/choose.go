package placeholders

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const (
	// verifyEvery is how often the filters are asked again about a node that is held. Its room is checked at each pass.
	verifyEvery = 3 * time.Second
	// retryHopelessAfter keeps pods that the filters refuse everywhere from using up each pass.
	retryHopelessAfter = 10 * time.Second
	// The filters are asked about at most mostTried nodes of a vacancy, until they have accepted mostScored.
	mostTried, mostScored = 100, 8
)

// vacancy says how soon a node could take a pod, soonest first.
type vacancy int

const (
	vacant vacancy = iota
	// freeing nodes have room once some pods have stopped.
	freeing
	starting
	outOfService
	noVacancy
)

func (p *pass) vacancyOf(c *claimant, position int) vacancy {
	readiness, labelled := c.demand.Readiness(position), p.Topology.Home(c.Claims...).Has(position)
	switch {
	case readiness == snapshot.Closed || !p.fits(c.demand, position) || (!labelled && !p.awaitsLabel(c, position)):
		return noVacancy
	case readiness > snapshot.Starting:
		return outOfService
	case readiness == snapshot.Starting || !labelled:
		return starting
	// The member's next pod comes after its last one has gone.
	case position == p.LastNodeOf(c.Member) && c.Pod() != nil && !c.HasLivePod(), c.demand.FitsOn(p.Nodes[position], p.ahead(c.demand, position)...):
		return vacant
	}
	return freeing
}

// awaitsLabel is for a node outside the member's home. That can be the one that is held, since a volume can be replaced.
func (p *pass) awaitsLabel(c *claimant, position int) bool {
	return snapshot.IsNew(p.Nodes[position].Node(), p.Now) && p.Topology.EventualHome(c.Claims...).Has(position)
}

type cohortKey struct {
	home  *reach.Set
	needs members.Needs
}

// nodesWithRoom walks a home once for all of the members that have the same needs.
func (p *pass) nodesWithRoom(c *claimant) []int {
	key := cohortKey{p.Topology.EventualHome(c.Claims...), c.Template.Needs}
	nodes, known := p.withRoom[key]
	if !known {
		nodes = slices.DeleteFunc(slices.Clone(key.home.Nodes), func(position int) bool { return !p.fits(c.demand, position) })
	}
	for len(nodes) > 0 && !p.fits(c.demand, nodes[0]) {
		nodes = nodes[1:]
	}
	p.withRoom[key] = nodes
	return nodes
}

// nodesInFlux are all that a pod without a seat can have held: it would be running on any other that had room.
func (p *pass) nodesInFlux(c *claimant) []int {
	if p.inFlux == nil {
		p.inFlux = []int{}
		for position, info := range p.Nodes {
			if node := info.Node(); (p.HasTerminating(position) || node.Spec.Unschedulable || len(node.Spec.Taints) > 0) && p.lowestRival(position) != noRival {
				p.inFlux = append(p.inFlux, position)
			}
		}
	}
	home := p.Topology.EventualHome(c.Claims...)
	return slices.DeleteFunc(slices.Clone(p.inFlux), func(position int) bool { return !home.Has(position) })
}

// choose returns the node to hold, or reach.None, and when the filters last accepted it. A hold moves only to a node that is free sooner.
func (p *pass) choose(c *claimant) (int, time.Time) {
	heldAt, heldVacancy := reach.None, noVacancy
	if c.held != nil {
		if position, ok := p.Topology.Position(c.held.node); ok {
			heldAt, heldVacancy = position, p.vacancyOf(c, position)
		}
	}
	late := time.Now().After(p.deadline)
	fresh := heldVacancy != noVacancy && (late || p.Now.Sub(c.held.verified) < verifyEvery)
	switch {
	case fresh && (late || heldVacancy == vacant):
		return heldAt, c.held.verified
	case late:
		return reach.None, time.Time{}
	}
	candidates, tried := p.candidates(c), attempt{pod: c.pod.UID}
	for v := range candidates {
		tried.candidates[v] = len(candidates[v])
	}
	if _, hopeless := p.hopeless.Get(tried); hopeless && heldVacancy == noVacancy {
		return reach.None, time.Time{}
	}
	var rehearsal *plugins.Rehearsal
	for v, nodes := range candidates {
		stays := vacancy(v) == heldVacancy && heldVacancy != noVacancy && (heldVacancy != outOfService || p.contested(c.demand, heldAt))
		if stays && fresh {
			return heldAt, c.held.verified
		}
		if len(nodes) == 0 && !stays {
			continue
		}
		if rehearsal == nil {
			if rehearsal = p.Rehearse(p.ctx, p.framework, c.returning()); rehearsal == nil {
				break
			}
		}
		if stays && p.accepts(rehearsal, c, heldAt) {
			return heldAt, p.Now
		}
		var accepted []int
		for i := 0; i < len(nodes) && len(accepted) < mostScored; i++ {
			if p.accepts(rehearsal, c, nodes[i]) {
				accepted = append(accepted, nodes[i])
			}
		}
		if accepted != nil {
			return rehearsal.Best(p.ctx, accepted), p.Now
		}
	}
	if tried.candidates != [noVacancy]int{} {
		p.hopeless.Set(tried, true, retryHopelessAfter)
	}
	return reach.None, time.Time{}
}

// attempt tells apart the searches for a pod's node that are worth making again.
type attempt struct {
	pod        types.UID
	candidates [noVacancy]int
}

// candidates returns the nodes that are worth holding, by vacancy. A seat is reason enough for a node that is in service or starting.
func (p *pass) candidates(c *claimant) (byVacancy [noVacancy][]int) {
	var nodes []int
	if !c.seated() {
		nodes = p.nodesInFlux(c)
	} else if nodes = p.nodesWithRoom(c); p.LastNodeOf(c.Member) != reach.None {
		nodes = slices.Concat([]int{p.LastNodeOf(c.Member)}, nodes)
	}
	for _, position := range nodes {
		v := p.vacancyOf(c, position)
		if v == noVacancy || (c.forNewNode && v != starting) || len(byVacancy[v]) == mostTried || slices.Contains(byVacancy[v], position) {
			continue
		}
		if (c.seated() && v != outOfService) || (v != vacant && p.contested(c.demand, position)) {
			byVacancy[v] = append(byVacancy[v], position)
		}
	}
	return byVacancy
}

func (p *pass) accepts(rehearsal *plugins.Rehearsal, c *claimant, position int) bool {
	var arriving []fwk.PodInfo
	for _, other := range p.arriving[position] {
		arriving = append(arriving, other.Info)
	}
	// The filter for caps counts no sibling that has only been given room.
	caps, _ := limits.CapsOf(c.pod) // the rehearsal has refused an unreadable one
	atCap := caps.PerNode > 0 && !rehearsal.OwnHome.Local() && p.siblingsOf(c)[position] >= caps.PerNode && c.Deployment == ""
	return !atCap && rehearsal.OnceSettled(position, p.leaves, arriving)
}
