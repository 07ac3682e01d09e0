// Package asking works out what node to ask an autoscaler for, when it would add none for the pod itself:
// it simulates the stock scheduler, which would place the pod on a node that we refuse, or refuse its return on any.
package asking

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/patience"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/whatif"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

const (
	// mostAvoided keeps a placeholder small.
	mostAvoided = 1000
	// mostCounted is above what one group may ask for.
	mostCounted = 100
)

type refusal struct {
	*whatif.Filters
	statuses fwk.NodeToStatusReader
}

// RequestFor is for a pod that found no node. It returns nil if none should be asked for. The wait may be nil.
func RequestFor(f *whatif.Filters, wait *patience.Wait, statuses fwk.NodeToStatusReader) *backlog.Request {
	r := refusal{f, statuses}
	request := &backlog.Request{Group: f.Self.Group, Alone: room.KeepsToItself(f.Info), Most: math.MaxInt}
	if !skew.StockRefusesReturn(f.View) {
		request.Most = r.placesInStock(request.Alone)
	}
	switch {
	case request.Most == 0:
		return nil
	case wait != nil:
		request.Zones, request.ZonesInAll = wait.ToBuy()
		if request.OtherZones = wait.OtherZones; request.Zones == nil {
			return nil
		}
	case limits.HiddenCaps(f.View) != nil:
		// The autoscaler would take the node away again, and restart the pod each time.
		return nil
	case !r.chooseZones(request):
		return nil
	}
	if r.listAvoided(request); len(request.Avoid) > mostAvoided {
		return nil
	}
	return request
}

func (r refusal) statusOn(position int) *fwk.Status {
	return r.statuses.Get(r.Topology.Node(position).Name)
}

// placesInStock counts the pods like this one that stock would place on the nodes that only a seat or a wait refuses.
func (r refusal) placesInStock(alone bool) (places int) {
	ours := []string{names.ReasonSeatKept, names.ReasonRoomKept, names.ReasonWaiting}
	demand := room.DemandOf(r.Moment, r.Info)
	for _, position := range r.Home.Nodes {
		if reasons := r.statusOn(position).Reasons(); len(reasons) == 0 || !slices.Contains(ours, reasons[0]) || !r.StockAccepts(position) {
			continue
		}
		if places++; !alone {
			places += max(0, demand.Copies(r.Nodes[position])-1)
		}
		if places >= mostCounted {
			break
		}
	}
	return places
}

// chooseZones reports whether a new node would do anywhere.
func (r refusal) chooseZones(request *backlog.Request) bool {
	zones := r.Topology.Zones()
	if len(zones.Names) == 0 {
		return len(r.Home.Nodes) > 0 && r.OnNewNode(r.Home.Nodes)
	}
	for zone, nodes := range r.Home.Span(zones).Nodes {
		if zone != reach.None && r.OnNewNode(nodes) {
			request.Zones = append(request.Zones, zones.Names[zone])
		}
	}
	if other, ok := r.OtherZones(); ok && request.Zones == nil {
		request.Zones, request.OtherZones = []string{backlog.OtherZone}, other
	}
	slices.Sort(request.Zones)
	return request.Zones != nil
}

// listAvoided finds the nodes that refuse the pod for what a placeholder does not carry. A node that lacks
// a volume or a driver is not among them: it may be the one that has just been bought.
func (r refusal) listAvoided(request *backlog.Request) {
	unseen := []string{names.ZonalPodAffinity, names.ZonalTopologySpread, names.PlacementLimits, names.VolumeZoneSpread, stock.NodePorts, stock.NodeVolumeLimits}
	taken := map[int]bool{}
	for _, sibling := range r.Siblings() {
		if sibling.State == seats.Present {
			taken[sibling.Node] = true
		}
	}
	for _, position := range r.Home.Nodes {
		hostname, status := r.Topology.Node(position).Labels[v1.LabelHostname], r.statusOn(position)
		inZone := request.Zones == nil || slices.Contains(request.Zones, r.Topology.Zones().NameOf(position))
		if !inZone || hostname == "" || status == nil || !slices.Contains(unseen, status.Plugin()) {
			continue
		}
		request.AvoidedNodes = append(request.AvoidedNodes, r.Topology.Node(position).Name)
		if request.Avoid = append(request.Avoid, hostname); taken[position] {
			request.TakenBySiblings = append(request.TakenBySiblings, hostname)
		}
	}
	slices.Sort(request.Avoid)
	slices.Sort(request.TakenBySiblings)
}
