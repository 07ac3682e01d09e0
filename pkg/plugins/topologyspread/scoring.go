package topologyspread

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const scoreKey fwk.StateKey = "PreScore" + names.ZonalTopologySpread

// noDomain is not a valid label value, so no real node is in this domain.
const noDomain = "/"

// counted is what some soft constraints count.
type counted struct {
	// pod has only those constraints.
	pod   *v1.Pod
	shown []fwk.NodeInfo
	// onNode is by position: for the hostname, upstream counts on the node that it scores.
	onNode map[int][]fwk.PodInfo
}

// addPreferences runs at PreFilter, because the search must know how the soft constraints divide the nodes.
func (p *Plugin) addPreferences(c *cycle.Cycle) error {
	if len(c.SpreadConstraints) == 0 {
		p.addSystemDefaults(c)
		return nil
	}
	soft := slices.DeleteFunc(slices.Clone(c.SpreadConstraints), func(constraint v1.TopologySpreadConstraint) bool {
		return constraint.WhenUnsatisfiable != v1.ScheduleAnyway || (c.Ranked && !c.Home.HasChoice(c.Topology.Domains(constraint.TopologyKey)))
	})
	for precedence, stated := range c.Split(soft, func(constraint v1.TopologySpreadConstraint) bool { return c.NamesZones(constraint.TopologyKey) }) {
		if len(stated) == 0 {
			continue
		}
		found, err := count(c, stated)
		if err != nil {
			return err
		}
		p.prefer(c, cycle.Precedence(precedence), found)
	}
	return nil
}

func count(c *cycle.Cycle, stated []v1.TopologySpreadConstraint) (counted, error) {
	pod := *c.Pod
	pod.Labels, pod.Spec.TopologySpreadConstraints = c.Labels, stated
	found, soft := counted{pod: &pod, onNode: map[int][]fwk.PodInfo{}}, skew.Of(c.View, stated)
	shown := sets.New[fwk.PodInfo]()
	add := func(constraint skew.Constraint, position int, info fwk.PodInfo, node func() fwk.NodeInfo) {
		if constraint.TopologyKey == v1.LabelHostname {
			found.onNode[position] = append(found.onNode[position], info)
		} else if !shown.Has(info) {
			shown.Insert(info)
			found.shown = append(found.shown, node())
		}
	}
	for _, constraint := range soft {
		census, err := constraint.Census(true)
		if err != nil {
			return found, err
		}
		maps.Copy(c.ClassifyBy(constraint.Domains), census.PerDomain())
		for _, placed := range census.Pods {
			add(constraint, placed.Position(), placed.Info(), func() fwk.NodeInfo { return placed })
		}
		for _, seat := range census.Seats {
			add(constraint, seat.Position, seat.Pod, func() fwk.NodeInfo { return standIn(c, seat, soft) })
		}
	}
	return found, nil
}

// addSystemDefaults applies upstream's built-in constraints where they can know more than VolumeZoneSpread:
// to bare pods behind one Service, and to an operator's new pods, whose Services tell its roles apart.
func (p *Plugin) addSystemDefaults(c *cycle.Cycle) {
	builtIn := c.Self.Workload.Kind == members.KindStatefulSet || c.Self.Workload.Kind == members.KindReplicaSet
	if (c.Ranked && (builtIn || c.OwnHome.Tied())) || c.SpreadIsOff() || c.Home.Local() || p.defaults.Args.DefaultingType != config.SystemDefaulting {
		return
	}
	selector := p.defaults.Selector(c.Pod)
	if selector.Empty() {
		return
	}
	// A constraint that was derived from a cap would turn the defaults off.
	pod := *c.Pod
	pod.Spec.TopologySpreadConstraints = nil
	found, zones := counted{pod: &pod, onNode: map[int][]fwk.PodInfo{}}, c.Topology.Domains(v1.LabelTopologyZone)
	byNode, byZone := c.ClassifyBy(nil), c.ClassifyBy(zones)
	for placed := range c.Pods.SelectedBy(skew.TermFor(c.Pod, selector)) {
		if position := placed.Position(); selector.Matches(labels.Set(placed.Info().GetPod().Labels)) {
			found.shown, found.onNode[position] = append(found.shown, placed), append(found.onNode[position], placed.Info())
			if byNode[position]++; zones.NameOf(position) != "" {
				byZone[zones.Of[position]]++
			}
		}
	}
	p.prefer(c, cycle.BelowEvenness, found)
}

func (p *Plugin) prefer(c *cycle.Cycle, precedence cycle.Precedence, found counted) {
	c.Preferences = append(c.Preferences, cycle.Preference{Plugin: p.Name(), Precedence: precedence,
		Score: func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
			scored := make([]fwk.NodeInfo, len(nodes))
			for i, node := range nodes {
				scored[i] = nodeWithPods{node, found.onNode[c.PositionOf(node)]}
			}
			// Upstream skips scoring when it is shown no node at all.
			return p.handle.Score(ctx, p.stock, found.pod, append(found.shown, snapshot.NewStandIn(nodes[0], nil)), scored)
		}})
}

// standIn keeps a seat from counting on the keys on which its home has several domains.
func standIn(c *cycle.Cycle, seat skew.CountedSeat, soft []skew.Constraint) fwk.NodeInfo {
	nodeLabels := maps.Clone(c.Topology.Node(seat.Position).Labels)
	for _, constraint := range soft {
		if constraint.TopologyKey != v1.LabelHostname && seat.Home.HasChoice(constraint.Domains) {
			nodeLabels[constraint.TopologyKey] = noDomain
		}
	}
	return snapshot.NewStandIn(c.Nodes[seat.Position], seat.Pod).Relabel(nodeLabels)
}

// PreScore is for a pod that is not ranked. Such a pod has one preference of ours at most.
func (p *Plugin) PreScore(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return status
	}
	i := slices.IndexFunc(c.Preferences, func(preference cycle.Preference) bool { return preference.Plugin == p.Name() })
	if c.Ranked || i < 0 {
		return cycle.Skip()
	}
	return p.Record(ctx, cs, nodes, c.Preferences[i].Score)
}

type nodeWithPods struct {
	fwk.NodeInfo
	pods []fwk.PodInfo
}

func (n nodeWithPods) GetPods() []fwk.PodInfo { return n.pods }
