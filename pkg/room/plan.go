package room

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// swapBudget bounds one plan's attempts to make room for a seat by moving another. Past it, a seat needs a free node.
const swapBudget = 2000

// plan gives seats a node each. Where one fills a node or a zone this is a maximum matching; else it is first fit with swaps.
type plan struct {
	*nodes
	// tenants have a node between two questions, most important first. Seats that had none anyway are left out.
	tenants []*tenant
	byKind  map[*kind][]*tenant
	// roaming are the tenants that a pod on another node can be in the way of.
	roaming []*tenant
	on      map[int][]*tenant
	pod     *tenant
	// podNode is the pod's node as the filter was shown it.
	podNode fwk.NodeInfo
	journal []move
	swaps   int
	// full says of some options whether all were without room when the plan was complete.
	full map[*options]bool
	// planned is a buffer for hasRoom.
	planned []*needs
}

type tenant struct {
	*kind
	seat    seats.Seat
	options *options
	roams   bool
	node    int
}

type move struct {
	tenant *tenant
	from   int
}

func newPlan(n *nodes, all []seats.Seat) *plan {
	p := &plan{nodes: n, on: map[int][]*tenant{}, byKind: map[*kind][]*tenant{}, full: map[*options]bool{}, pod: &tenant{kind: n.ownKind(), node: reach.None}}
	wide := func(d *reach.Domains) bool { return d.Key != v1.LabelHostname }
	for _, seat := range all {
		t := &tenant{kind: n.kindOf(seat.Member), seat: seat, node: reach.None}
		t.seat.Domains, t.options = n.view.Topology.Domains(v1.LabelHostname), n.optionsFor(optionsKey{t.needs, seat.Home, evictsNobody})
		if t.roams = t.kind.roams(n.view.Topology, seat.Home); t.caps.PerZone > 0 && t.roams {
			t.seat.Domains = n.view.Topology.Zones()
		}
		if conflicts := t.conflictsWith(n.view, p.pod.kind); slices.ContainsFunc(conflicts, wide) {
			t.seat.Domains, t.roams = conflicts[slices.IndexFunc(conflicts, wide)], true
		}
		// The others must see it while they make room for it.
		tenants, roaming := p.tenants, p.roaming
		if p.tenants = append(p.tenants, t); t.roams {
			p.roaming = append(p.roaming, t)
		}
		if !p.seat(t) {
			p.tenants, p.roaming = tenants, roaming
		} else {
			p.byKind[t.kind] = append(p.byKind[t.kind], t)
		}
	}
	p.journal = nil
	return p
}

// seat counts on preemption only for a member that has no free room.
func (p *plan) seat(t *tenant) bool {
	if last := p.view.LastNodeOf(t.seat.Member); last != reach.None && p.fits(t, last) {
		p.move(t, last)
		return true
	}
	if p.place(t, nil) {
		return true
	}
	if !snapshot.MayPreempt(t.pod) || !slices.ContainsFunc(t.seat.Home.Nodes, func(position int) bool { return p.view.HasVictim(position, t.pod) }) {
		return false
	}
	t.options = p.optionsFor(optionsKey{t.needs, t.seat.Home, t.priority})
	return p.place(t, nil)
}

// displaced tries the pod on a node, and leaves the plan as it was.
func (p *plan) displaced(position int, node fwk.NodeInfo) (lost []seats.Seat) {
	suspects := slices.Concat(p.roaming, p.on[position])
	if len(suspects) == 0 {
		return nil
	}
	p.noteFull(suspects)
	defer p.undoTo(0)
	p.podNode = node
	p.move(p.pod, position)
	var homeless []*tenant
	for _, t := range slices.Backward(suspects) {
		if t.node != reach.None && !p.fits(t, t.node) {
			p.move(t, reach.None)
			homeless = append(homeless, t)
		}
	}
	for _, t := range slices.Backward(homeless) {
		if !p.place(t, nil) {
			lost = append(lost, p.leastImportantLike(t, lost))
		}
	}
	return lost
}

// noteFull spares each node that the pod tries a search of all the others.
func (p *plan) noteFull(tenants []*tenant) {
	for _, t := range tenants {
		if _, known := p.full[t.options]; known {
			continue
		}
		another := *t
		p.full[t.options] = true
		for _, position := range t.options.all() {
			if p.hasRoom(&another, position) {
				p.full[t.options] = false
				break
			}
		}
	}
}

// mayHaveRoom yields a tenant's options, each with its index. Of options that were full, only one that a tenant has left since can have room.
func (p *plan) mayHaveRoom(t *tenant) iter.Seq2[int, int] {
	if !p.full[t.options] {
		return t.options.all()
	}
	return func(yield func(int, int) bool) {
		for _, m := range p.journal {
			if i, found := slices.BinarySearch(t.options.found, m.from); found && !yield(i, m.from) {
				return
			}
		}
	}
}

// rivals returns seats whose going could make room on a node. Of a large plan it takes only those planned
// there, or the pod would be woken by every change in the cluster.
func (p *plan) rivals(position int) (found []seats.Seat) {
	tenants := p.tenants
	if len(tenants) > fewSeats {
		tenants = p.on[position]
	}
	for _, t := range tenants {
		found = append(found, t.seat)
	}
	return found
}

// leastImportantLike returns the seat that loses out: among siblings with one home, the highest ordinal's.
func (p *plan) leastImportantLike(t *tenant, lost []seats.Seat) seats.Seat {
	for _, other := range slices.Backward(p.byKind[t.kind]) {
		if other.options == t.options && !slices.ContainsFunc(lost, func(s seats.Seat) bool { return s.Member == other.seat.Member }) {
			return other.seat
		}
	}
	return t.seat
}

// place finds the tenant a node, if need be by moving another, which then needs one too. moving holds those that are doing so.
func (p *plan) place(t *tenant, moving *[]*tenant) bool {
	sawRoom := false
	for i, position := range p.mayHaveRoom(t) {
		if !p.hasRoom(t, position) {
			continue
		}
		if sawRoom = true; p.allows(t, position) {
			t.options.next = i
			p.move(t, position)
			return true
		}
	}
	if p.swaps > swapBudget || (!sawRoom && len(p.options) == 1) {
		return false
	}
	if moving == nil {
		moving = new([]*tenant)
	}
	*moving = append(*moving, t)
	for _, position := range t.options.all() {
		if p.swaps++; p.swaps > swapBudget {
			return false
		}
		for _, other := range slices.Collect(p.neighbours(t, position)) {
			// Moving a tenant gains nothing if one just like it has found no node.
			if other == p.pod || (!sawRoom && other.options == t.options) || slices.ContainsFunc(*moving, func(m *tenant) bool { return m.kind == other.kind && m.options == other.options }) {
				continue
			}
			p.swaps++
			mark := len(p.journal)
			if p.move(other, reach.None); p.fits(t, position) {
				if p.move(t, position); p.place(other, moving) {
					return true
				}
			}
			p.undoTo(mark)
		}
	}
	return false
}

func (p *plan) move(t *tenant, to int) {
	p.journal = append(p.journal, move{t, t.node})
	p.set(t, to)
}

func (p *plan) undoTo(mark int) {
	for _, m := range slices.Backward(p.journal[mark:]) {
		p.set(m.tenant, m.from)
	}
	p.journal = p.journal[:mark]
}

func (p *plan) set(t *tenant, node int) {
	if t.node != reach.None {
		p.on[t.node] = slices.DeleteFunc(p.on[t.node], func(other *tenant) bool { return other == t })
	}
	if t.node = node; node != reach.None {
		p.on[node] = append(p.on[node], t)
	}
}
