package cycle

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// PreferencePlugins score what a pod states. For a ranked pod they count through its Preferences instead.
func PreferencePlugins() []string {
	return []string{stock.NodeAffinity, names.ZonalTopologySpread, names.ZonalPodAffinity}
}

// Precedence says where a preference stands against the group's evenness by zone.
type Precedence int

// The precedences.
const (
	AboveEvenness Precedence = iota
	BelowEvenness
)

// Preference is some of what a pod states, as one plugin scores it.
type Preference struct {
	Plugin     string
	Precedence Precedence
	// Score returns a Skip status if the nodes are all alike to it.
	Score ScoreFunc
}

// ScoreFunc returns normalised scores, in the order of the nodes.
type ScoreFunc func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status)

// Split divides a pod's terms by Precedence. A new volume's zone is for good, so only the terms that
// speak of zones may choose it. The others then choose its node.
func (c *Cycle) Split[T v1.PreferredSchedulingTerm | fwk.WeightedAffinityTerm | v1.TopologySpreadConstraint](terms []T, aboutZones func(T) bool) (split [2][]T) {
	for _, term := range terms {
		precedence := AboveEvenness
		if c.Ranked && c.NewVolume != "" && !aboutZones(term) {
			precedence = BelowEvenness
		}
		split[precedence] = append(split[precedence], term)
	}
	return split
}

// NodeTerms returns the preferred node affinity by Precedence, with what the profile adds to it.
func (c *Cycle) NodeTerms() [2][]v1.PreferredSchedulingTerm {
	terms := c.Settings.AddedPreferences
	if affinity := c.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		terms = slices.Concat(terms, affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return c.Split(terms, func(term v1.PreferredSchedulingTerm) bool {
		return slices.ContainsFunc(term.Preference.MatchExpressions, func(r v1.NodeSelectorRequirement) bool { return c.NamesZones(r.Key) })
	})
}

// scores is one plugin's, by node.
type scores map[fwk.NodeInfo]int64

func (s scores) Clone() fwk.StateData { return s }

// Scored gives a plugin that does all of its scoring in PreScore the rest of fwk.ScorePlugin.
type Scored struct{ Key fwk.StateKey }

// Record is the end of such a PreScore.
func (s Scored) Record(ctx context.Context, state fwk.CycleState, nodes []fwk.NodeInfo, score ScoreFunc) *fwk.Status {
	list, status := score(ctx, nodes)
	if !status.IsSuccess() {
		return status
	}
	byNode := make(scores, len(nodes))
	for i, node := range nodes {
		byNode[node] = list[i].Score
	}
	state.Write(s.Key, byNode)
	return nil
}

// RecordUnranked is the PreScore of a plugin that adds Preferences. A pod that is not ranked has one of the plugin's at most.
func (s Scored) RecordUnranked(ctx context.Context, state fwk.CycleState, plugin string, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := Of(state)
	if c == nil {
		return status
	}
	i := slices.IndexFunc(c.Preferences, func(preference Preference) bool { return preference.Plugin == plugin })
	if c.Ranked || i < 0 {
		return Skip()
	}
	return s.Record(ctx, state, nodes, c.Preferences[i].Score)
}

// Score implements fwk.ScorePlugin.
func (s Scored) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	byNode, err := Read[scores](state, s.Key)
	return byNode[node], fwk.AsStatus(err)
}

// ScoreExtensions implements fwk.ScorePlugin.
func (Scored) ScoreExtensions() fwk.ScoreExtensions { return nil }
