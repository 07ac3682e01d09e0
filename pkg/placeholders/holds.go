package placeholders

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const (
	// timeToTake is how long room that has come free stays held for a pod without a seat.
	timeToTake    = 30 * time.Second
	longestSearch = 50 * time.Millisecond
	// quotaLag is how long a deleted pod may still be counted in its namespace's quota.
	quotaLag = 10 * time.Second
)

// holder decides one profile's holds.
type holder struct {
	*plugins.Profile
	framework framework.Framework
	// sharesQueue is true if this process serves the default scheduler's pods too, which then see our nominations.
	sharesQueue bool
	// hopeless holds the attempts that have just found no node.
	hopeless *expiring.Expiring
}

// pass is one round of decisions. It has the profile's snapshot to itself.
type pass struct {
	*holder
	*outlook
	ctx    context.Context
	quotas quotas
	// deadline is when it stops asking the filters, since no pod is scheduled meanwhile.
	deadline time.Time
	// siblingNodes holds the nodes with a member, by group.
	siblingNodes map[members.Ref]map[int]int
	// withRoom holds the nodes that may still have room for a member of a cohort.
	withRoom map[cohortKey][]int
	// inFlux holds the nodes whose room is about to free or open.
	inFlux []int
}

func (h *holder) newPass(ctx context.Context, moment seats.Moment, rivals []*v1.Pod, q quotas) *pass {
	p := &pass{holder: h, outlook: newOutlook(moment, rivals), ctx: ctx, quotas: q, siblingNodes: map[members.Ref]map[int]int{}, withRoom: map[cohortKey][]int{}}
	for _, pod := range h.Index.Nominated() {
		if position, ok := moment.Topology.Position(pod.Status.NominatedNodeName); ok && moment.Find(pod) == nil {
			p.take(p.demandOf(pod), position)
		}
	}
	return p
}

// holds gives room to the members that need no hold, and then to the others in turn.
func (h *holder) holds(ctx context.Context, moment seats.Moment, claimants []*claimant, rivals []*v1.Pod, q quotas) (all []*wanted) {
	p := h.newPass(ctx, moment, rivals, q)
	for _, c := range claimants {
		c.demand = p.demandOf(c.model())
	}
	roomy := h.newPass(ctx, moment, rivals, q).inRoomyHomes(claimants)
	for c, position := range roomy {
		p.seat(c, position)
	}
	p.deadline = time.Now().Add(longestSearch)
	held, perTenant := map[cache.ObjectName]string{}, map[string]int{}
	for _, c := range claimants {
		// One past the bounds is planned, so that the metric shows that some are missing.
		if _, needsNone := roomy[c]; needsNone || len(all) > mostInAll || perTenant[c.Group.Namespace] > mostPerNamespace {
			continue
		}
		if w := p.decide(c); w != nil {
			all, held[backlog.HoldKey(c.Member)] = append(all, w), w.node
			perTenant[c.Group.Namespace]++
		}
	}
	h.Backlog.SetHeld(held, len(rivals) > 0)
	return all
}

// decide returns the member's hold, or nil if it needs none or can have none.
func (p *pass) decide(c *claimant) *wanted {
	defer recovery.Log(p.ctx)
	if c.forNewNode && p.Find(c.pod) != nil {
		return c.held
	}
	if position, ok := p.destination(c); ok && !c.forNewNode {
		return p.holdDestination(c, position)
	}
	// Another scheduler's pod on the member's own claim, such as a repair Job, stands for the member.
	if slices.ContainsFunc(c.Claims, func(claim reach.Claim) bool {
		return p.wantedClaims.Has(cache.MetaObjectToName(claim.PersistentVolumeClaim))
	}) {
		return nil
	}
	if c.pod == nil {
		return p.adopt(c)
	}
	if c.Pod() == nil && p.Now.Sub(c.PodlessSince) > quotaLag && !p.quotas.charge(c.returning()) {
		return nil
	}
	position, verified := p.choose(c)
	if position == reach.None || p.vacancyOf(c, position) == outOfService {
		if fallback := p.holdFallback(c); fallback != nil || position == reach.None {
			return fallback
		}
	}
	p.seat(c, position)
	// The member's last pod keeps its room until it has stopped, and the default scheduler would count that twice.
	if last := p.Find(c.pod); last != nil && last.Position() == position && c.held == nil && !p.contested(c.demand, position) {
		return nil
	}
	w := p.hold(c, position)
	w.verified = verified
	if !c.seated() && c.held != nil && p.vacancyOf(c, position) == vacant {
		// The pod should be taking it now. One that does not is held up by something that we cannot see.
		if w.until = c.held.until; !p.Now.Before(w.until) {
			return nil
		}
	}
	return w
}

// destination returns the node on which a pod is being bound, or to which it is nominated.
func (p *pass) destination(c *claimant) (int, bool) {
	if !c.HasLivePod() || c.pod != c.Pod() {
		return reach.None, false
	}
	if assumed := p.Find(c.pod); assumed != nil {
		return assumed.Position(), true
	}
	return p.Topology.Position(c.pod.Status.NominatedNodeName)
}

// holdDestination covers the wait for victims to stop or for a volume to be made, during which the default scheduler does not know of the pod.
// A hold stays until the binding shows, so that it is never without either.
func (p *pass) holdDestination(c *claimant, position int) *wanted {
	if p.sharesQueue {
		return nil
	}
	if c.held == nil && (!c.nominated() || (!p.contested(c.demand, position) && (&slack{usualSlack, spareCopies}).foundOn(p.outlook, c.demand, position))) {
		return nil
	}
	return p.hold(c, position)
}

// holdFallback keeps the room that a pod gives up while it waits for a zone, unless there is plenty. Stock would have put it there.
func (p *pass) holdFallback(c *claimant) *wanted {
	var nodes []int
	for _, name := range c.fallbacks {
		if position, ok := p.Topology.Position(name); ok && p.fits(c.demand, position) && (!room.KeepsToItself(c.demand.Info) || p.siblingsOf(c)[position] == 0) {
			nodes = append(nodes, position)
		}
	}
	if nodes == nil {
		return nil
	}
	held := slices.IndexFunc(nodes, func(position int) bool { return c.held != nil && p.Topology.Node(position).Name == c.held.node })
	position, spare := nodes[max(0, held)], slack{usualSlack, spareCopies}
	p.seat(c, position)
	if held < 0 && slices.ContainsFunc(nodes, func(position int) bool { return spare.foundOn(p.outlook, c.demand, position) }) {
		return nil
	}
	return p.hold(c, position)
}

// adopt keeps an earlier leader's hold for a member whose pod we have not seen, until it was due to end.
func (p *pass) adopt(c *claimant) *wanted {
	position, ok := p.Topology.Position(c.held.node)
	if !ok || !p.Now.Before(c.held.until) || !p.fits(c.demand, position) {
		return nil
	}
	p.seat(c, position)
	return c.held
}

func (p *pass) hold(c *claimant, position int) *wanted {
	w := holdFor(c.key(), c.pod, p.Topology.Node(position).Name, p.Now.Add(timeToTake))
	if c.seated() {
		w.until = c.seatEnds
	}
	return w
}

func holdFor(key string, pod *v1.Pod, node string, until time.Time) *wanted {
	return &wanted{pod: named(newPod(Hold, key, pod)), node: node, until: until}
}

// seat gives the member room on a node for the rest of the pass.
func (p *pass) seat(c *claimant, position int) {
	if p.take(c.demand, position); c.Group.Replicated() {
		p.siblingsOf(c)[position]++
	}
}

func (p *pass) siblingsOf(c *claimant) map[int]int {
	if p.siblingNodes[c.Group] == nil {
		p.siblingNodes[c.Group] = map[int]int{}
		for _, m := range p.Index.InGroup(c.Group) {
			if location := p.Locate(m); location.State == seats.Present {
				p.siblingNodes[c.Group][location.Node]++
			}
		}
	}
	return p.siblingNodes[c.Group]
}
