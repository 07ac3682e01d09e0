// Package topologyspread wraps upstream's PodTopologySpread, which still does the judging.
// It counts pods and absent members by domain, and shows that plugin only as many as decide the verdict.
package topologyspread

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// Plugin is ZonalTopologySpread.
type Plugin struct {
	cycle.Scored
	stock    *podtopologyspread.PodTopologySpread
	handle   *cycle.FilteredHandle
	defaults *podview.DefaultSpread
}

var (
	_ fwk.PreFilterPlugin   = &Plugin{}
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.PreScorePlugin    = &Plugin{}
	_ fwk.ScorePlugin       = &Plugin{}
	_ fwk.ReservePlugin     = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
)

// New returns the plugin.
func New(ctx context.Context, handle fwk.Handle, defaults *podview.DefaultSpread, features feature.Features) (*Plugin, error) {
	filtered := &cycle.FilteredHandle{Handle: handle}
	stock, err := podtopologyspread.New(ctx, defaults.Args, filtered, features)
	if err != nil {
		return nil, err
	}
	return &Plugin{cycle.Scored{Key: scoreKey}, stock.(*podtopologyspread.PodTopologySpread), filtered, defaults}, nil
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return names.ZonalTopologySpread }

// Reserve records the skew that a return was allowed to make.
func (p *Plugin) Reserve(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, node string) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	s, err := cycle.Read[*filterState](cs, filterKey)
	if err != nil {
		return nil
	}
	position, _ := s.view.Topology.Position(node)
	var skews []string
	for _, c := range s.returns {
		skew, err := c.SkewOfReturn(position)
		if err != nil {
			return fwk.AsStatus(err)
		}
		if skew > int(c.MaxSkew) {
			skews = append(skews, fmt.Sprintf("%s=%s has a skew of %d, over maxSkew %d", c.TopologyKey, c.Domains.NameOf(position), skew, c.MaxSkew))
		}
	}
	if len(skews) > 0 {
		metrics.ReturnsOverSkew.Inc()
		cycle.Warn(p.handle, pod, "ReturnedOverSkew", "The pod goes back to its volume although "+strings.Join(skews, ", and ")+
			". Keeping it down would not reduce the skew; kubectl zonal rebalance says what would.")
	}
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (*Plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

// EventsToRegister adds to upstream's events. Package requeue wakes a pod when a seat changes.
func (p *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events, err := p.stock.EventsToRegister(ctx)
	return append(events,
		// Any label can change a home, and with it a seat or a return.
		cycle.OnAny(fwk.Node, fwk.Add|fwk.Delete|fwk.UpdateNodeLabel),
		// A pod stops counting when it begins to terminate; upstream waits for its deletion.
		cycle.On(fwk.Pod, fwk.Update, func(pod, before, after *v1.Pod) bool {
			return cycle.Left(before, after) && before.Namespace == pod.Namespace
		}),
	), err
}
