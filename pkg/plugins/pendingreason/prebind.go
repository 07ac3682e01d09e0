package pendingreason

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// slowProvisioning is longer than a cloud disk takes. Upstream says nothing until VolumeBinding gives up, after ten minutes.
const slowProvisioning = 30 * time.Second

// Reserve has a pod told if it is still waiting for a new volume after a while.
func (p *Plugin) Reserve(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ string) *fwk.Status {
	defer recovery.Log(ctx)
	c, _ := cycle.Of(state) // the other plugins report that there is none
	if c == nil || !slices.ContainsFunc(c.Claims, func(claim reach.Claim) bool { return claim.Tie != reach.Bound }) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopTimer(pod.UID)
	p.binding[pod.UID] = time.AfterFunc(slowProvisioning, func() {
		defer recovery.Log(ctx)
		p.Unreserve(ctx, nil, pod, "")
		p.tellOfProvisioning(pod, false)
	})
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (p *Plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopTimer(pod.UID)
}

func (p *Plugin) stopTimer(pod types.UID) {
	if timer := p.binding[pod]; timer != nil {
		timer.Stop()
		delete(p.binding, pod)
	}
}

func (p *Plugin) tellOfProvisioning(pod *v1.Pod, due bool) {
	if finding := p.diagnoser.Provisioning(pod, time.Now()); finding != nil {
		p.tell(pod, *finding, due)
	}
}
