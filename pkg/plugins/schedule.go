package plugins

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/patience"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/search"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/whatif"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// algorithm is upstream's: filter the nodes that the PreFilters leave, score them, and pick the best.
type algorithm func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)

// schedule is the outline of a cycle. If it finds a node, upstream goes on to Reserve, where new claims are tied
// to that node and Events are recorded. If not, upstream tries preemption, then PendingReason, and then calls failed.
func (p *Profile) schedule(ctx context.Context, fw framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo, upstream algorithm) (result scheduler.ScheduleResult, err error) {
	defer recovery.AsError(ctx, &err)
	pod := queued.Pod

	// 1. From here on, no change that could help the pod is missed.
	p.waker.Begin(pod)

	// 2. Find the pod's member, group and home.
	c, err := p.Begin(fw, state, pod)
	if err != nil {
		return result, err
	}
	// A pod group's placement limits the nodes in a way that we cannot see.
	c.Searched = !state.IsPodGroupSchedulingCycle()

	// 3. Each plugin finds the pods and seats that matter to it, and says what the pod prefers.
	preFiltered := search.PreFilter(ctx, fw, state, c)

	// 4. Withhold the fuller zones from a new volume, while an emptier one is worth waiting for.
	filters := whatif.New(ctx, fw, state, c)
	var wait *patience.Wait
	if preFiltered.Passed() {
		wait, c.Prospects = patience.Restrict(filters, p.Backlog), filters
	}

	// 5. Filter the home, best tier first, until there is a sample.
	var preemptible []int
	none := p.searcher.Narrow(ctx, preFiltered)

	// 6. Score the sample: VolumeZoneSpread's criteria in order of precedence, then stock's scores.
	if none == nil {
		result, err = upstream(ctx, preFiltered, state, queued)
	} else {
		preemptible = none.Preemptible()
		err = none.Report(preemptible)
	}

	// 7. Note what a pod without a node waits for, and what node an autoscaler could add for it.
	unfit, isUnfit := errors.AsType[*framework.FitError](err)
	switch {
	case !c.Unbound:
		p.waker.StoppedWaiting(pod.UID)
	case err == nil:
		p.placed(c, result.SuggestedHost, wait)
	case isUnfit && preFiltered.Passed():
		p.refused.Store(p.examine(filters, wait, unfit.Diagnosis.NodeToStatus))
	default:
		p.refused.Store(&refusal{Cycle: c})
	}

	// 8. Leave preemption only the node with the cheapest victims.
	if isUnfit && len(preemptible) > 0 && p.shortlister != nil && pod.Spec.SchedulingGroup == nil {
		err = none.Report(p.shortlister.Narrow(ctx, c, state, preemptible))
	}
	logDecision(ctx, c, result.SuggestedHost)
	return result, err
}

// Begin starts a cycle, so that the profile's plugins can be run on the state.
func (p *Profile) Begin(fw framework.Framework, state fwk.CycleState, pod *v1.Pod) (*cycle.Cycle, error) {
	nodes, err := fw.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	c, entry := cycle.Begin(state, p.View(pod, nodes)), p.Backlog.Begin(pod.UID)
	c.Asked, c.HeldNode = entry.Request != nil && !entry.Declined, p.Backlog.HeldFor(c.Self)
	c.OnlyHeldNode = c.HeldNode != "" && p.Backlog.StaysWithHold(entry)
	return c, nil
}

func logDecision(ctx context.Context, c *cycle.Cycle, node string) {
	logger := klog.FromContext(ctx).V(4)
	if !logger.Enabled() {
		return
	}
	var home, zones, kept []string
	for _, claim := range c.Claims {
		if claim.Restricted() {
			home = append(home, claim.Name+" "+diagnosis.Place(c.Topology, claim))
		}
	}
	if c.Ranking != nil {
		zones = c.Ranking.Zones()
	}
	for _, seat := range c.Seats() {
		kept = append(kept, seat.String())
	}
	details := []any{"pod", klog.KObj(c.Pod), "node", node, "group", c.Self.Group, "home", home, "ranked", c.Ranked, "zones", zones, "seats", kept}
	if c.Self.Family.Name != "" {
		details = append(details, "family", c.Self.Family)
	}
	if c.LastNode != reach.None {
		details = append(details, "lastNode", c.Topology.Node(c.LastNode).Name)
	}
	logger.Info("Placement decided", details...)
}
