// Package pendingreason tells each pod that cannot be placed why.
package pendingreason

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// The API server drops an Event after an hour by default.
const repeatEventAfter = 30 * time.Minute

// Plugin is PendingReason. It comes after preemption, so it speaks only of pods that preemption cannot help.
type Plugin struct {
	handle    fwk.Handle
	diagnoser *diagnosis.Diagnoser

	mu      sync.Mutex
	pending map[types.UID]report
	// binding holds the pods that have a node and wait for a volume.
	binding map[types.UID]*time.Timer
}

type report struct {
	finding diagnosis.Finding
	told    time.Time
	// due is true from an attempt's diagnosis until its failure is recorded.
	due bool
}

var (
	_ fwk.PostFilterPlugin = &Plugin{}
	_ fwk.ReservePlugin    = &Plugin{}
)

// New returns the plugin.
func New(handle fwk.Handle, volumes reach.Volumes) (*Plugin, error) {
	fw, ok := handle.(framework.Framework)
	if !ok {
		return nil, errors.New("the handle is not the scheduler's framework")
	}
	p := &Plugin{handle: handle, diagnoser: diagnosis.NewDiagnoser(fw, volumes), pending: map[types.UID]report{}, binding: map[types.UID]*time.Timer{}}
	// An alert on a series that appears only with its first pod would miss that rise.
	for _, cause := range diagnosis.Causes() {
		metrics.PendingPods.WithLabelValues(string(cause)).Add(0)
	}
	_, err := handle.SharedInformerFactory().Core().V1().Pods().Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		// A pod that stops passing the filter is reported as deleted.
		FilterFunc: func(obj any) bool {
			pod, ok := obj.(*v1.Pod)
			return !ok || pod.Spec.NodeName == ""
		},
		Handler: cache.ResourceEventHandlerFuncs{
			DeleteFunc: p.forget,
			UpdateFunc: func(before, after any) {
				if before.(*v1.Pod).UID != after.(*v1.Pod).UID {
					p.forget(before)
				}
			},
		},
	})
	return p, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.PendingReason }

// PostFilter diagnoses the pod. Its status has no reason, which upstream would put last: see Finding.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (_ *fwk.PostFilterResult, status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(state)
	if c == nil {
		return nil, status
	}
	p.tell(pod, p.diagnoser.Diagnose(ctx, c.View, c.Circumstances, state, statuses), true)
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// Finding returns the text that should lead the message about an attempt that has just failed, or "".
func (p *Plugin) Finding(pod *v1.Pod, status *fwk.Status) string {
	// VolumeBinding's PreBind ends this way when its time is up.
	if errors.Is(status.AsError(), context.DeadlineExceeded) {
		p.tellOfProvisioning(pod, true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.pending[pod.UID]
	if !last.due {
		return ""
	}
	last.due = false
	p.pending[pod.UID] = last
	return last.finding.String()
}

// tell records a finding as an Event if it is new.
func (p *Plugin) tell(pod *v1.Pod, finding diagnosis.Finding, due bool) {
	if p.remember(pod, finding, due) {
		cycle.Warn(p.handle, pod, string(finding.Cause), finding.String())
	}
}

// remember keeps the earlier wording while the cause is the same, so that retries do not rewrite the pod.
func (p *Plugin) remember(pod *v1.Pod, finding diagnosis.Finding, due bool) (isNews bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.pending[pod.UID]
	if last.finding.Same(finding) && time.Since(last.told) < repeatEventAfter {
		last.due = due
		p.pending[pod.UID] = last
		return false
	}
	p.drop(pod.UID)
	// A pod that went during this cycle will have no later event to take it off the gauge.
	current, err := p.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	if err == nil && current.UID == pod.UID && current.Spec.NodeName == "" {
		p.pending[pod.UID] = report{finding, time.Now(), due}
		metrics.PendingPods.WithLabelValues(string(finding.Cause)).Inc()
	}
	return true
}

func (p *Plugin) forget(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	if pod, ok := obj.(*v1.Pod); ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(pod.UID)
		p.stopTimer(pod.UID)
	}
}

func (p *Plugin) drop(uid types.UID) {
	if last, ok := p.pending[uid]; ok {
		delete(p.pending, uid)
		metrics.PendingPods.WithLabelValues(string(last.finding.Cause)).Dec()
	}
}
