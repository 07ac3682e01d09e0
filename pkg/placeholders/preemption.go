package placeholders

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

const (
	// longestDelay is how long a preemption waits for its hold before it goes on without.
	longestDelay = 2 * time.Second
	// nominationLag is how long after a preemption has begun the index may still lack its nomination.
	nominationLag = 100 * time.Millisecond
)

type urgentHold struct {
	*wanted
	since time.Time
}

// holdBeforePreempting has a hold made before a preemptor's first victim is deleted.
func (c *controller) holdBeforePreempting(h *holder) {
	stock := plugins.PreemptionOf(h.framework)
	if stock == nil {
		return
	}
	preempt := stock.Executor.PreemptPod
	stock.Executor.PreemptPod = func(ctx context.Context, node preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *v1.Pod, plugin string) error {
		// A victim's controller makes another pod at once, which the default scheduler would put in the same room.
		if pod, isPod := preemptor.Obj().(*v1.Pod); isPod && (victim.Spec.SchedulerName == v1.DefaultSchedulerName || c.watch.hasRivals()) {
			c.holdNow(ctx, h, pod, node.Name())
		}
		return preempt(ctx, node, preemptor, victim, plugin)
	}
}

func (c *controller) holdNow(ctx context.Context, h *holder, pod *v1.Pod, node string) {
	defer recovery.Log(ctx)
	m, _ := h.Index.MemberOf(pod)
	if m == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestDelay)
	defer cancel()
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return
	}
	if last, ok := c.urgent[keyOf(m)]; !ok || last.node != node {
		c.urgent[keyOf(m)] = urgentHold{holdFor(keyOf(m), pod, node, time.Now().Add(timeToTake)), time.Now()}
		c.apply(ctx)
	}
}

// dropUrgentHolds leaves it to a plan to keep those of which it has known.
func (c *controller) dropUrgentHolds(planBegan time.Time) {
	maps.DeleteFunc(c.urgent, func(_ string, hold urgentHold) bool { return planBegan.Sub(hold.since) > nominationLag })
}

// wantedNow is the last plan with the urgent holds. It needs c.writing.
func (c *controller) wantedNow() (all []*wanted) {
	for _, key := range slices.Sorted(maps.Keys(c.urgent)) {
		all = append(all, c.urgent[key].wanted)
	}
	for _, w := range c.planned {
		if _, replaced := c.urgent[w.pod.Labels[keyLabel]]; !replaced {
			all = append(all, w)
		}
	}
	return all
}
