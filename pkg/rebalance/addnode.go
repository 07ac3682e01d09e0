package rebalance

import (
	"cmp"
	"fmt"
	"slices"
)

// addNode plays a node like the member's own joining a zone, and then the rest of the option.
func (r *rehearsal) addNode(o option, zone, reason string, rest play) (steps []Step, obstacle string, err error) {
	if err := r.survey(); err != nil {
		return nil, "", err
	}
	position, found := r.now.Topology.Position(o.member.Node)
	if !found {
		return nil, "", nil
	}
	like, neighbours := r.now.Nodes[position], r.now.Topology.Zones().Named(zone)
	step, zoneLabels := Step{Action: AddNode, Member: o.member, Reason: reason, Like: like.Node(), NewZone: zone != "" && neighbours == nil}, map[string]string{}
	if zone != "" {
		step.To = []string{zone}
	}
	for key := range like.Node().Labels {
		if zone != o.member.Zone && r.box.Settings.IsZoneKey(key) {
			// A driver may have its own name for a zone.
			if zoneLabels[key] = zone; neighbours != nil {
				zoneLabels[key] = cmp.Or(r.now.Topology.Node(neighbours[0]).Labels[key], zone)
			}
		}
	}
	if err := r.box.AddNodeLike(r.ctx, like, fmt.Sprint("new-node-", r.now.Topology.Len()+1), zoneLabels); err != nil {
		return nil, "", err
	}
	if steps, obstacle, err = rest(); steps != nil {
		steps = slices.Insert(steps, 0, step)
	}
	return steps, obstacle, err
}
