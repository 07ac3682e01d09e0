package simulate

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// scoreMargin is about what one pod, still stopping or just placed, changes a node's score by. Nodes that close count as tied.
const scoreMargin = 10

// choose settles on one of the nodes that the scheduler may pick, and notes on the move where another would matter.
func (w *world) choose(placement *sandbox.Placement, move *Move) *v1.Node {
	view := placement.View()
	topology, chosen := view.Topology, placement.Likeliest()
	w.hadChoice = w.hadChoice || len(view.Home.Nodes) > 1
	if w.chance != nil {
		rivals := placement.Rivals(w.ctx, scoreMargin)
		slices.SortFunc(rivals, func(a, b int) int { return cmp.Compare(topology.Node(a).Name, topology.Node(b).Name) })
		chosen = rivals[w.chance.IntN(len(rivals))]
	} else if view.Self.Stateful() && view.Self.Group.Replicated() && view.Home.HasChoice(topology.Zones()) {
		move.mayAlsoBeIn(zonesThatDiffer(view, chosen, placement.Rivals(w.ctx, scoreMargin))...)
	}
	move.Outcome, move.To, move.Zone = Placed, topology.Node(chosen).Name, topology.Zones().NameOf(chosen)
	return topology.Node(chosen)
}

// zonesThatDiffer returns the rivals' zones that hold more or fewer of a pod's siblings than the chosen one.
// Any other zone gives the same layout under other names.
func zonesThatDiffer(view *podview.View, chosen int, rivals []int) (names []string) {
	zones := view.Topology.Zones()
	siblings := func(zone int) int32 { return view.Group().InZone.Get(zone).Members }
	for _, rival := range rivals {
		if zone := zones.Of[rival]; zone != reach.None && siblings(zone) != siblings(zones.Of[chosen]) {
			names = append(names, zones.Names[zone])
		}
	}
	return names
}

// doubtProvisioner tries a pod with its volumes in each other zone that its classes allow: with Immediate binding, the provisioner picks.
func (w *world) doubtProvisioner(pod *v1.Pod, classes []string, move *Move) {
	moment, err := w.box.Moment()
	if !w.check(err) || w.chance != nil {
		return
	}
	topology := moment.Topology
	allowed := func(position int) bool {
		return !slices.ContainsFunc(classes, func(name string) bool {
			class, err := w.box.Informers.Storage().V1().StorageClasses().Lister().Get(name)
			return err == nil && !v1helper.MatchTopologySelectorTerms(class.AllowedTopologies, labels.Set(topology.Node(position).Labels))
		})
	}
	var deadEnds []string
	for zone, nodes := range topology.Zones().Nodes {
		name, i := topology.Zones().Names[zone], slices.IndexFunc(nodes, allowed)
		if name == move.Zone || i < 0 {
			continue
		}
		w.rehearse(func() {
			w.check(w.box.BindClaims(w.ctx, pod, topology.Node(nodes[i])))
			if placement := w.place(pod); placement == nil {
				deadEnds = append(deadEnds, name)
			} else if !placement.View().Home.HasChoice(placement.View().Topology.Zones()) {
				move.mayAlsoBeIn(name)
			}
		})
	}
	if len(deadEnds) > 0 {
		move.contest("it stays Pending if its volume is made in " + either(deadEnds))
	}
}
