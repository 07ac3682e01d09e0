// Package podaffinity wraps upstream's InterPodAffinity, which still does the judging.
// It shows that plugin only the pods that affect the verdict, and for preferred anti-affinity absent members too.
package podaffinity

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

// wrapped is upstream's plugin with a handle of its own.
type wrapped struct {
	cycle.Scored
	stock  *interpodaffinity.InterPodAffinity
	handle *cycle.FilteredHandle
	args   *config.InterPodAffinityArgs
}

func wrap(ctx context.Context, name string, handle fwk.Handle, args *config.InterPodAffinityArgs, features feature.Features) (wrapped, error) {
	filtered := &cycle.FilteredHandle{Handle: handle}
	// All scores are shown as other pods' terms, so those must not be ignored.
	heeding := *args
	heeding.IgnorePreferredTermsOfExistingPods = false
	stock, err := interpodaffinity.New(ctx, &heeding, filtered, features)
	if err != nil {
		return wrapped{}, err
	}
	return wrapped{cycle.Scored{Key: fwk.StateKey("PreScore" + name)}, stock.(*interpodaffinity.InterPodAffinity), filtered, args}, nil
}

// Plugin is ZonalPodAffinity.
type Plugin struct {
	wrapped
	// mu is for the filters' goroutines, which share the handle.
	mu sync.Mutex
}

var (
	_ fwk.PreFilterPlugin   = &Plugin{}
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.PreScorePlugin    = &Plugin{}
	_ fwk.ScorePlugin       = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
)

// New returns the plugin.
func New(ctx context.Context, handle fwk.Handle, args *config.InterPodAffinityArgs, features feature.Features) (*Plugin, error) {
	w, err := wrap(ctx, names.ZonalPodAffinity, handle, args, features)
	return &Plugin{wrapped: w}, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.ZonalPodAffinity }

// EventsToRegister adds to upstream's events.
func (p *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events, err := p.stock.EventsToRegister(ctx)
	return append(events,
		// A deleted node takes its pods out of the count.
		cycle.OnAny(fwk.Node, fwk.Delete),
		// Upstream retries only for a pod that matched all of the terms, although one is enough to repel.
		cycle.On(fwk.Pod, fwk.Delete|fwk.UpdatePodLabel, func(pod, before, after *v1.Pod) bool {
			return before != nil && (mayRepel(pod, before) || mayRepel(before, pod) || (after == nil && mayBeFirst(pod, before)))
		}),
	), err
}

func mayRepel(pod, other *v1.Pod) bool {
	return maySelect(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity), other)
}

// mayBeFirst covers the rule that a pod satisfies its own affinity once no other pod matches it.
func mayBeFirst(pod, gone *v1.Pod) bool {
	return maySelect(pod, fwk.GetPodAffinityTerms(pod.Spec.Affinity), gone)
}

func maySelect(pod *v1.Pod, specs []v1.PodAffinityTerm, other *v1.Pod) bool {
	terms, _ := fwk.GetAffinityTerms(pod, specs) // terms that cannot be parsed select nothing
	return catalog.AnyMaySelect(terms, other)
}
