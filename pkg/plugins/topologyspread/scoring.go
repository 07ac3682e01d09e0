package topologyspread

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const scoreKey fwk.StateKey = "PreScore" + names.ZonalTopologySpread

// noDomain is not a valid label value, so no real node is in this domain.
const noDomain = "/"

// mostShownInAll is how many pods are shown of those that every scored domain has. Beyond
// that, upstream's scores would round away the differences between domains.
const mostShownInAll = 100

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
		var censuses []*skew.Census
		for _, constraint := range skew.Of(c.View, stated) {
			census, err := constraint.Census(true)
			if err != nil {
				return err
			}
			censuses = append(censuses, census)
		}
		p.prefer(c, cycle.Precedence(precedence), shownPod(c, stated...), censuses)
	}
	return nil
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
	var censuses []*skew.Census
	for _, key := range []string{v1.LabelHostname, v1.LabelTopologyZone} {
		// Unlike a pod's own constraints, these do not ask that a node has both labels.
		censuses = append(censuses, skew.Of(c.View, []v1.TopologySpreadConstraint{{TopologyKey: key}})[0].CensusOf(selector, false))
	}
	pod := shownPod(c)
	pod.Labels = c.Pod.Labels
	p.prefer(c, cycle.BelowEvenness, pod, censuses)
}

func (p *Plugin) prefer(c *cycle.Cycle, precedence cycle.Precedence, pod *v1.Pod, censuses []*skew.Census) {
	for _, census := range censuses {
		c.ScoreClasses = append(c.ScoreClasses, cycle.ScoreClass{Domains: census.Domains, Weights: census.In})
	}
	c.Preferences = append(c.Preferences, cycle.Preference{Plugin: p.Name(), Precedence: precedence,
		Score: func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
			// Upstream skips scoring when it is shown no node at all.
			shown, scored := []fwk.NodeInfo{snapshot.Imagine(nil)}, slices.Clone(nodes)
			for _, census := range censuses {
				pods := podsByDomain(census, nodes)
				// For the hostname, upstream counts on the node that it scores.
				if census.TopologyKey == v1.LabelHostname {
					for i, node := range nodes {
						scored[i] = snapshot.StandIn{NodeInfo: node, Pods: pods[census.Domains.NumberOf(node.Node())]}
					}
					continue
				}
				for domain, inDomain := range pods {
					shown = append(shown, snapshot.Imagine(onlyIn(census, domain, censuses), inDomain...))
				}
			}
			return p.handle.Score(ctx, p.stock, pod, shown, scored)
		}})
}

// podsByDomain returns what to show in each of the nodes' domains: copies of one pod.
func podsByDomain(census *skew.Census, nodes []fwk.NodeInfo) map[int][]fwk.PodInfo {
	pods, fewest, most := map[int][]fwk.PodInfo{}, int32(math.MaxInt32), int32(0)
	for _, node := range nodes {
		if domain := census.Domains.NumberOf(node.Node()); domain != reach.None {
			pods[domain], fewest, most = nil, min(fewest, census.In[domain]), max(most, census.In[domain])
		}
	}
	if most == 0 {
		return nil
	}
	hidden := max(0, fewest-mostShownInAll)
	copies := slices.Repeat([]fwk.PodInfo{census.Example}, int(most-hidden))
	for domain := range pods {
		pods[domain] = copies[:census.In[domain]-hidden]
	}
	return pods
}

// onlyIn returns labels with which a node counts on one constraint's key, and on no other's.
func onlyIn(census *skew.Census, domain int, all []*skew.Census) map[string]string {
	labels := map[string]string{}
	for _, other := range all {
		labels[other.TopologyKey] = noDomain
	}
	labels[census.TopologyKey] = census.Domains.Names[domain]
	return labels
}

// PreScore implements fwk.PreScorePlugin.
func (p *Plugin) PreScore(ctx context.Context, cs fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	return p.RecordUnranked(ctx, cs, p.Name(), nodes)
}
