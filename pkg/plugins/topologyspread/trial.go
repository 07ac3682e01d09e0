package topologyspread

import (
	"context"
	"math"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// trial puts one constraint before upstream's plugin. Constraints go one by one because a zonal
// seat counts on the zone key and not on the hostname.
type trial struct {
	stock  *podtopologyspread.PodTopologySpread
	census *skew.Census
	// pod has only this constraint.
	pod *v1.Pod
	// seated counts all seats; kept those that block, if some do not; bare none, if there are any.
	// seated is nil for a return, of which all that is left is that the node must have the label.
	seated, kept, bare *skew.Counts
	// fixed are the pods of the seats' members, which count at home wherever they are nominated.
	fixed sets.Set[types.UID]

	mu sync.Mutex
	// example is any pod that the constraint selects.
	example fwk.PodInfo
	// verdicts are by excess.
	verdicts map[int]*fwk.Status
}

// unlabelled stands for the excess of a node that is in no domain.
const unlabelled = -1

func (p *Plugin) newTrial(c *cycle.Cycle, constraint skew.Constraint) (*trial, error) {
	census, err := constraint.Census(c.Home.HasChoice(constraint.Domains))
	if err != nil {
		return nil, err
	}
	// Upstream will be shown one domain. While another is missing, it measures skew from zero.
	shown := constraint.TopologySpreadConstraint
	shown.MinDomains = new(int32(2))
	t := &trial{stock: p.stock, census: census, pod: shownPod(c, shown), example: census.Example, verdicts: map[int]*fwk.Status{}}
	if constraint.Returns() {
		return t, nil
	}
	t.seated, t.kept, t.bare = census.Counts, census.Without(func(seat seats.Seat) bool { return !seat.Blocks() }), census.Without(func(seats.Seat) bool { return true })
	if len(census.Seats) > 0 {
		t.fixed, c.SeatRules = sets.New[types.UID](), append(c.SeatRules, census.SeatRule())
	}
	for _, seat := range census.Seats {
		for _, pod := range seat.Member.Pods {
			t.fixed.Insert(pod.UID)
		}
	}
	return t, nil
}

// shownPod has no rules about nodes: the census has applied them.
func shownPod(c *cycle.Cycle, constraints ...v1.TopologySpreadConstraint) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: c.Pod.ObjectMeta, Spec: v1.PodSpec{TopologySpreadConstraints: constraints}}
	pod.Labels = c.Labels
	return pod
}

// counts reports whether adding a pod to a node, or taking it off, changes the counts.
func (t *trial) counts(other fwk.PodInfo, position int) bool {
	if t.seated == nil || t.fixed.Has(other.GetPod().UID) || !t.census.Selects(other.GetPod()) || !t.census.Includes(position) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.example = other
	return true
}

// excess is all that the verdict on a domain depends on. Beyond maxSkew, more makes no difference.
func (t *trial) excess(counts *skew.Counts, changes []skew.Change, domain int) int {
	if counts == nil {
		return 0
	}
	return min(max(0, counts.Excess(domain, changes...)), int(t.census.MaxSkew)+1)
}

func (t *trial) fingerprint(hash uint64, position int) uint64 {
	domain := t.census.Domains.Of[position]
	if domain == reach.None {
		return cycle.Mix(hash, math.MaxUint64)
	}
	for _, counts := range [...]*skew.Counts{t.seated, t.kept, t.bare} {
		hash = cycle.Mix(hash, uint64(t.excess(counts, nil, domain)))
	}
	return hash
}

// judge shows upstream the node's domain alone, with the pods that it has above the emptiest one.
func (t *trial) judge(ctx context.Context, counts *skew.Counts, changes []skew.Change, node fwk.NodeInfo) *fwk.Status {
	domains, excess := t.census.Domains, unlabelled
	if domains.Labels(node.Node()) {
		excess = t.excess(counts, changes, domains.NumberOf(node.Node()))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	verdict, known := t.verdicts[excess]
	if known {
		return verdict
	}
	state, shown := framework.NewCycleState(), snapshot.Imagine(node.Node().Labels)
	_, verdict = t.stock.PreFilter(ctx, state, t.pod, []fwk.NodeInfo{shown})
	for i := 0; i < excess && verdict.IsSuccess(); i++ {
		verdict = t.stock.AddPod(ctx, state, t.pod, t.example, shown)
	}
	if verdict.IsSuccess() {
		verdict = t.stock.Filter(ctx, state, t.pod, shown)
	}
	t.verdicts[excess] = verdict
	return verdict
}
