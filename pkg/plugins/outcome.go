package plugins

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/asking"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/patience"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/whatif"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// refusal is a cycle that found no node.
type refusal struct {
	*cycle.Cycle
	// waits is true if zones were withheld. waitEnds is zero unless the pod has given something up for that.
	waits    bool
	waitEnds time.Time
	// fallbacks are some of the nodes on which it could run now.
	fallbacks []string
	// headStartEnds is zero unless the pod may have left a node to the default scheduler.
	headStartEnds time.Time
}

// placed ends a cycle that found a node. The wait may be nil.
func (p *Profile) placed(c *cycle.Cycle, node string, wait *patience.Wait) {
	p.waker.StoppedWaiting(c.Pod.UID)
	if position, _ := c.Topology.Position(node); len(c.Claims) == 0 {
		p.Snapshot.ShowClaims(position)
	} else if p.mayHideClaim != nil {
		p.Snapshot.HideClaims(p.mayHideClaim)
	}
	note := ""
	if wait != nil && c.Refusals != nil {
		note = wait.Describe().ForProvisioner(c.View).String()
	}
	if p.Backlog.Placed(c.Pod, c.Self.Group, note); note != "" {
		p.forgetIfGone(c.Pod)
	}
}

// examine runs before preemption, so that PendingReason can say what it finds.
func (p *Profile) examine(f *whatif.Filters, wait *patience.Wait, statuses fwk.NodeToStatusReader) *refusal {
	r := &refusal{Cycle: f.Cycle, waits: wait != nil}
	if wait != nil && wait.Costs(statuses) {
		wait.Start()
		r.Wait, r.waitEnds, r.fallbacks = wait.Describe(), wait.Next(), wait.Fallbacks(statuses)
	}
	if f.OnlyHeldNode && f.Forgoes(statuses, names.ReasonRacing, func(position int) bool { return f.WhyWithheld(position) == names.ReasonRacing }) {
		r.headStartEnds = p.Backlog.HeadStartEnds(f.Pod.UID)
	}
	if p.Backlog.HasAutoscaler() {
		r.Request = asking.RequestFor(f, wait, statuses)
	}
	if r.Request != nil {
		if r.Ask = diagnosis.Asked; wait == nil && p.Backlog.IsDeclined(f.Pod.UID, r.Request) {
			r.Ask = diagnosis.Declined
		}
	}
	return r
}

// failed ends an attempt, and returns the text that should lead the pod's message. It comes after preemption,
// whose dry runs can meet more seats. A failed binding comes here too.
func (p *Profile) failed(ctx context.Context, pod *v1.Pod, status *fwk.Status, nomination *fwk.NominatingInfo) (lead string) {
	defer recovery.Log(ctx)
	if p.reasons != nil {
		lead = p.reasons.Finding(pod, status)
	}
	nominated := pod.Status.NominatedNodeName
	if nomination.Mode() == fwk.ModeOverride {
		nominated = nomination.NominatedNodeName
		p.Index.Nominate(pod, nominated)
	}
	r := p.refused.Load()
	if r == nil || r.Pod.UID != pod.UID || !p.refused.CompareAndSwap(r, nil) {
		if lead == "" && status.Code() == fwk.Error {
			return p.Backlog.Entry(pod.UID).Note
		}
		return lead
	}
	if nominated != "" {
		r.Request, r.fallbacks = nil, nil
	}
	inTheWay, entry := seats.Blocking(r.Seats()), backlog.Entry{Pod: pod, Request: r.Request, Fallbacks: r.fallbacks, HeadStartEnds: r.headStartEnds}
	for i := 0; r.Request != nil && i < len(inTheWay); i++ {
		entry.AskedBecauseOf = append(entry.AskedBecauseOf, inTheWay[i].Member)
	}
	p.Backlog.Refused(entry)
	p.forgetIfGone(pod)

	var groups []members.Ref
	refusers := refusersOf(status)
	// A sibling's leaving lifts a cap, its new seat can lift a hard spread constraint, and its volume can end a wait.
	if r.waits || refusers.HasAny(names.PlacementLimits, names.ZonalTopologySpread) {
		groups = append(groups, r.Self.Group)
	}
	p.waker.Wait(pod, groups, inTheWay)
	if len(refusers) > 0 && !refusers.HasAny(p.watchingArrivals...) {
		p.waker.IgnoreArrivals(pod.UID)
	}
	p.awaitVictims(r, nominated)
	for _, due := range []time.Time{r.waitEnds, r.headStartEnds} {
		if !due.IsZero() {
			p.waker.WakeAt(pod.UID, due)
		}
	}
	return lead
}

func refusersOf(status *fwk.Status) sets.Set[string] {
	if unfit, ok := errors.AsType[*framework.FitError](status.AsError()); ok {
		return unfit.Diagnosis.UnschedulablePlugins
	}
	return nil
}

func (p *Profile) awaitVictims(r *refusal, node string) {
	position, ok := r.Topology.Position(node)
	if !ok {
		return
	}
	p.waker.AwaitVictims(r.Pod.UID, node)
	// One may have gone since the cycle's snapshot was taken.
	for _, info := range r.Nodes[position].GetPods() {
		if _, current := p.Index.MemberOf(info.GetPod()); current == nil {
			p.waker.PodLeft(node)
		}
	}
}

// forgetIfGone is for a pod that has just been put in the backlog. One that went during its cycle will have no later event.
func (p *Profile) forgetIfGone(pod *v1.Pod) {
	if _, current := p.Index.MemberOf(pod); current == nil || current.Spec.NodeName != "" {
		p.Backlog.Remove(pod.UID)
	}
}
