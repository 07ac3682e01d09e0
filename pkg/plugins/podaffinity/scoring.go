package podaffinity

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

const selectionKey fwk.StateKey = "Preferred" + names.ZonalPodAffinity

// selection is what some of the pod's preferred terms select.
type selection struct {
	// pod has only those terms.
	pod     *v1.Pod
	domains []*reach.Domains
	pods    sets.Set[*snapshot.Placed]
	seats   []fwk.NodeInfo
}

func (s *selection) Clone() fwk.StateData { return s }

// addPreferences runs at PreFilter, because the search must know how the preferences divide the nodes.
func (p *Plugin) addPreferences(cs fwk.CycleState, c *cycle.Cycle) {
	if len(c.Info.GetPreferredAffinityTerms())+len(c.Info.GetPreferredAntiAffinityTerms()) == 0 {
		return
	}
	var attract, repel [2][]v1.WeightedPodAffinityTerm
	if stated := c.Pod.Spec.Affinity.PodAffinity; stated != nil {
		// Being near another pod is worth nothing in the wrong zone.
		attract[cycle.AboveEvenness] = stated.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if stated := c.Pod.Spec.Affinity.PodAntiAffinity; stated != nil {
		repel = c.Split(stated.PreferredDuringSchedulingIgnoredDuringExecution, func(term v1.WeightedPodAffinityTerm) bool {
			return c.NamesZones(term.PodAffinityTerm.TopologyKey)
		})
	}
	for precedence := range repel {
		if len(attract[precedence])+len(repel[precedence]) == 0 {
			continue
		}
		s := selectBy(c, attract[precedence], repel[precedence])
		if !c.Ranked {
			cs.Write(selectionKey, s)
			continue
		}
		c.Preferences = append(c.Preferences, cycle.Preference{Plugin: p.Name(), Precedence: cycle.Precedence(precedence),
			Score: func(ctx context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
				return p.handle.Score(ctx, p.stock, s.pod, s.shown(c.SetOf(nodes), nil), nodes)
			}})
	}
}

func selectBy(c *cycle.Cycle, attract, repel []v1.WeightedPodAffinityTerm) *selection {
	pod := *c.Pod
	pod.Spec.Affinity = &v1.Affinity{
		PodAffinity:     &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: attract},
		PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: repel},
	}
	info, _ := framework.NewPodInfo(&pod) // upstream's PreFilter refuses a pod whose terms cannot be parsed
	s := &selection{pod: &pod, pods: sets.New[*snapshot.Placed]()}
	type seatOnKey struct {
		template *members.Template
		key      string
	}
	seated := sets.New[seatOnKey]()
	for i, weighted := range slices.Concat(info.GetPreferredAffinityTerms(), info.GetPreferredAntiAffinityTerms()) {
		term, repels := weighted.AffinityTerm, i >= len(attract)
		domains := c.Topology.Domains(term.TopologyKey)
		if c.Ranked && !c.Home.HasChoice(domains) {
			continue
		}
		s.domains = append(s.domains, domains)
		weights := c.ClassifyBy(domains)
		for placed := range c.Pods.SelectedBy(term) {
			other := placed.Info().GetPod()
			if c.Home.Touches(domains, placed.Position()) && catalog.MaySelect(term, other) && (!repels || !c.IsOutgoing(other)) {
				s.pods.Insert(placed)
				weights[domains.Of[placed.Position()]]++
			}
		}
		if !repels {
			continue
		}
		for _, m := range c.Index().SelectedBy(term) {
			seat, ok := c.SeatUnderSpread(m, term.TopologyKey)
			// Upstream counts a terminating pod.
			onNode := func(pod *v1.Pod) bool { return members.LongRunning(pod) && c.Find(pod) != nil }
			if !ok || seat.Home.HasChoice(domains) || slices.ContainsFunc(m.Pods, onNode) || !catalog.MaySelect(term, seat.Pod.GetPod()) {
				continue
			}
			weights[seat.Home.Only(domains)]++
			if id := (seatOnKey{m.Template, term.TopologyKey}); !seated.Has(id) {
				seated.Insert(id)
				s.seats = append(s.seats, standIn(c, seat, domains))
			}
		}
	}
	return s
}

// standIn shows a seat on a node that has only this one label, so that it counts on no other key.
func standIn(c *cycle.Cycle, seat seats.Seat, domains *reach.Domains) fwk.NodeInfo {
	labels := map[string]string{domains.Key: domains.Names[seat.Home.Only(domains)]}
	return withoutTerms(c.Nodes[seat.Home.Nodes[0]], seat.Pod).Relabel(labels)
}

func withoutTerms(node fwk.NodeInfo, info fwk.PodInfo) *snapshot.StandIn {
	return snapshot.NewStandIn(node, &framework.PodInfo{Pod: info.GetPod()})
}

// shown returns the selected pods that matter to the sample. Only the neighbours are shown with their own terms.
func (s *selection) shown(sample *reach.Set, neighbours sets.Set[*snapshot.Placed]) []fwk.NodeInfo {
	shown := slices.Clone(s.seats)
	for placed := range s.pods {
		if !neighbours.Has(placed) && touches(sample, s.domains, placed.Position()) {
			shown = append(shown, withoutTerms(placed.NodeInfo, placed.Info()))
		}
	}
	for placed := range neighbours {
		shown = append(shown, placed)
	}
	return shown
}

// PreScore gives a pod that is not ranked upstream's whole score: its own terms and its neighbours'.
func (p *Plugin) PreScore(ctx context.Context, cs fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (status *fwk.Status) {
	defer recovery.AsStatus(ctx, &status)
	c, status := cycle.Of(cs)
	if c == nil {
		return status
	}
	if c.Ranked {
		return cycle.Skip()
	}
	s, err := cycle.Read[*selection](cs, selectionKey)
	if err != nil {
		s = &selection{pod: pod}
	}
	return p.scoreWithNeighbours(ctx, cs, c, s, nodes)
}
