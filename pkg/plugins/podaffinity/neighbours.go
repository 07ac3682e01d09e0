package podaffinity

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// Neighbours is NeighbourPreferences: for a ranked pod, the half of upstream's score that comes from other pods' terms.
// It is a plugin of its own so that it can rank below spreading. Otherwise clients that like
// to sit beside a database would draw all its replicas into their zone.
type Neighbours struct{ wrapped }

var (
	_ fwk.PreScorePlugin = &Neighbours{}
	_ fwk.ScorePlugin    = &Neighbours{}
)

// NewNeighbours returns the plugin.
func NewNeighbours(ctx context.Context, handle fwk.Handle, args *config.InterPodAffinityArgs, features feature.Features) (*Neighbours, error) {
	w, err := wrap(ctx, names.NeighbourPreferences, handle, args, features)
	return &Neighbours{w}, err
}

// Name implements fwk.Plugin.
func (*Neighbours) Name() string { return names.NeighbourPreferences }

// PreScore implements fwk.PreScorePlugin.
func (n *Neighbours) PreScore(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return status
	}
	if !c.Ranked || n.args.IgnorePreferredTermsOfExistingPods {
		return cycle.Skip()
	}
	return n.Record(ctx, cs, nodes, n.scoreBy(sum(n.neighboursPulls(c.View))))
}

// neighboursPulls are those of other pods' terms. Required anti-affinity only filters.
func (w wrapped) neighboursPulls(view *podview.View) (pulls []pull) {
	for term := range view.TermsSelecting(view.Pod) {
		weight := term.Weight
		if term.Effect == catalog.RequiresAffinity {
			weight = w.args.HardPodAffinityWeight
		}
		if weight != 0 {
			pulls = append(pulls, pull{domains: view.Topology.Domains(term.TopologyKey), weight: weight, pods: &term.Holders})
		}
	}
	return pulls
}
