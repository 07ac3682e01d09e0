package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// insufficient starts NodeResourcesFit's reason for each resource.
const insufficient = "Insufficient "

// request is how much of a resource the pod asks for.
type request struct {
	name   v1.ResourceName
	amount int64
	on     func(position int) (allocatable, free int64)
}

func (r request) allocatable(position int) int64 {
	allocatable, _ := r.on(position)
	return allocatable
}

func (r request) free(position int) int64 {
	_, free := r.on(position)
	return free
}

func (e *exam) requests() []request {
	if e.requested == nil {
		all := e.Info.CalculateResource().Resource
		names := []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}
		for _, name := range append(names, slices.Sorted(maps.Keys(all.GetScalarResources()))...) {
			if amount := snapshot.Amount(all, name); amount > 0 {
				e.requested = append(e.requested, request{name, amount, e.Capacity(name)})
			}
		}
	}
	return e.requested
}

// lacking returns the requests that the filter finds no room for on a node. It may have been told to ignore some.
func (e *exam) lacking(position int) []request {
	reasons := e.verdicts.reasons(stock.NodeResourcesFit, position)
	return slices.DeleteFunc(slices.Clone(e.requests()), func(r request) bool { return !slices.Contains(reasons, insufficient+string(r.name)) })
}

// freeBeside returns what a node would have free with only some of its pods.
func (e *exam) freeBeside(stays func(*v1.Pod) bool, position int, r request) int64 {
	free := r.allocatable(position)
	for _, info := range e.Nodes[position].GetPods() {
		if stays(info.GetPod()) {
			free -= snapshot.Amount(info.CalculateResource().Resource, r.name)
		}
	}
	return free
}

func (e *exam) exceeds(position int) func(request) bool {
	return func(r request) bool { return r.amount > r.allocatable(position) }
}

func (e *exam) tooSmall(position int) bool {
	return slices.ContainsFunc(e.requests(), e.exceeds(position))
}

func (e *exam) allTooSmall(nodes []int) bool {
	return !slices.ContainsFunc(nodes, func(position int) bool { return !e.tooSmall(position) }) && slices.ContainsFunc(e.lacking(nodes[0]), e.exceeds(nodes[0]))
}

// tooLarge is for a pod that none of the nodes could hold if it were empty.
func (e *exam) tooLarge(nodes []int) Finding {
	var misses []string
	for _, r := range e.requests() {
		lacking := slices.ContainsFunc(e.lacking(nodes[0]), func(other request) bool { return other.name == r.name })
		var most int64
		for _, position := range nodes {
			most = max(most, r.allocatable(position))
		}
		switch {
		case most == 0 && r.name != v1.ResourceCPU && r.name != v1.ResourceMemory && lacking:
			return Finding{Cause: ResourceNotOffered, Note: "Check the resource's name, and that its device plugin runs",
				Evidence: fmt.Sprintf("the pod asks for %s %s, and %s %s none", amount(r.name, r.amount), r.name, e.nodes(nodes), plural(len(nodes), "offers", "offer"))}
		case most < r.amount && lacking:
			misses = append(misses, fmt.Sprintf("it asks for %s %s and the largest has %s allocatable", amount(r.name, r.amount), r.name, amount(r.name, most)))
		}
	}
	return Finding{Cause: PodTooLarge,
		Evidence: fmt.Sprintf("%s too small even when empty, so the pod needs a larger one: %s", e.nodesAre(nodes), cmp.Or(join("; ", misses...), "none has enough of every resource"))}
}

func (e *exam) full(nodes []int) Finding {
	var short, figures []string
	for _, r := range e.requests() {
		// closest is the node that has the most free, among those that lack the resource.
		closest, most, reason := reach.None, int64(0), insufficient+string(r.name)
		for _, position := range nodes {
			if free := r.free(position); (closest == reach.None || free > most) && slices.Contains(e.verdicts.reasons(stock.NodeResourcesFit, position), reason) {
				closest, most = position, free
			}
		}
		if closest != reach.None {
			short, figures = append(short, string(r.name)), append(figures, e.miss(r, closest))
		}
	}
	return Finding{Cause: NodesFull, Evidence: e.nodesAre(nodes) + " short of " + strings.Join(short, " or "), Figures: join("; ", figures[:min(len(figures), namesInAList)]...)}
}

func (e *exam) miss(r request, position int) string {
	node := e.Topology.Node(position).Name
	if free := r.free(position); r.amount > free {
		return fmt.Sprintf("%s: needs %s, %s has %s free", r.name, amount(r.name, r.amount), node, amount(r.name, max(0, free)))
	}
	return fmt.Sprintf("%s: what is free on %s is kept for a nominated pod", r.name, node)
}

// roomiest returns the node that has the largest share of the pod's requests free, of those that could hold it if any can.
func (e *exam) roomiest(nodes []int) []int {
	best, bestShare := nodes[0], -2.0
	for _, position := range nodes {
		share := 1.0
		for _, r := range e.requests() {
			share = min(share, float64(max(0, r.free(position)))/float64(r.amount))
		}
		if share > bestShare && e.tooSmall(position) {
			share--
		}
		if share > bestShare {
			best, bestShare = position, share
		}
	}
	return []int{best}
}

func (e *exam) makeRoom(position int) (ways []Alternative) {
	needed, left := v1.ResourceList{}, v1.ResourceList{}
	canFree, canLower := true, true
	for _, r := range e.lacking(position) {
		free := r.free(position)
		needed[r.name], left[r.name] = quantity(r.name, r.amount), quantity(r.name, free)
		canFree = canFree && r.amount <= e.freeBeside(e.stays, position, r)
		canLower = canLower && free > 0 && free < r.amount
	}
	wanted := e.roomIsWanted(position)
	if canFree {
		ways = append(ways, do(Step{Action: FreeResources, Objects: []Object{e.node(position)}, Resources: needed}).but(wanted))
	}
	if canLower {
		ways = append(ways, do(Step{Action: LowerRequests, Resources: left}).but(wanted))
	}
	return ways
}

// sizeUnlike returns the requests of some pods like this one that a new node may have no room for, if it is like one of these.
func (e *exam) sizeUnlike(nodes []int, pods int) v1.ResourceList {
	var size v1.ResourceList
	for _, r := range e.requests() {
		if r.amount *= int64(pods); len(nodes) == 0 || r.amount > e.freeBeside(members.IsDaemon, nodes[0], r) || slices.ContainsFunc(nodes, func(position int) bool { return e.exceeds(position)(r) }) {
			if size == nil {
				size = v1.ResourceList{}
			}
			size[r.name] = quantity(r.name, r.amount)
		}
	}
	return size
}

func quantity(name v1.ResourceName, value int64) resource.Quantity {
	if name == v1.ResourceCPU {
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	}
	return *resource.NewQuantity(value, resource.BinarySI)
}

// amount rounds bytes down to mebibytes.
func amount(name v1.ResourceName, value int64) string {
	const mebibyte = 1 << 20
	if name != v1.ResourceCPU && value >= mebibyte {
		value -= value % mebibyte
	}
	return new(quantity(name, value)).String()
}
