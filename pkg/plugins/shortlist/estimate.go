package shortlist

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// cost is how upstream ranks the victims of nodes that break no disruption budget. Lower is better.
type cost struct {
	highestPriority int32
	// weight adds up the priorities, each raised above zero so that one more victim always counts.
	weight int64
}

func (c *cost) add(priority int32) {
	if c.weight == 0 || priority > c.highestPriority {
		c.highestPriority = priority
	}
	c.weight += int64(priority) - math.MinInt32 + 1
}

func costOf(victims []*v1.Pod) (c cost) {
	for _, victim := range victims {
		c.add(corehelpers.PodPriority(victim))
	}
	return c
}

func (c cost) compare(other cost) int {
	if c.highestPriority != other.highestPriority {
		return cmp.Compare(c.highestPriority, other.highestPriority)
	}
	return cmp.Compare(c.weight, other.weight)
}

// estimate is the cost of a node if only requests keep the pod off it, and else the least that it can be.
type estimate struct {
	position int
	cost     cost
	// started is when the most important victim did. Upstream prefers the youngest.
	started int64
}

func (e estimate) compare(other estimate) int {
	if order := e.cost.compare(other.cost); order != 0 {
		return order
	}
	return cmp.Compare(other.started, e.started)
}

// estimator keeps its buffers from one cycle to the next.
type estimator struct {
	estimates []estimate
	// promised is by position, and holds what nominated pods will take.
	promised  []snapshot.Amounts
	nominated map[types.UID]snapshot.Amounts
}

// estimate leaves out the nodes that would lack room even without their victims.
func (e *estimator) estimate(c *cycle.Cycle, positions []int) []estimate {
	e.countNominated(c)
	all := c.Info.CalculateResource().Resource
	priority, requests := corehelpers.PodPriority(c.Pod), snapshot.AmountsOf(all, 1)
	e.estimates = e.estimates[:0]
	for _, position := range positions {
		pods := c.ByImportance(position)
		pods = pods[slices.IndexFunc(pods, func(pod snapshot.Victim) bool { return pod.Priority < priority }):]
		found := estimate{position: position}
		// Any other filter came first, or has nothing to do with requests.
		if refusal := c.Refused[position]; refusal.Plugin() == stock.NodeResourcesFit {
			free, lacking := c.Vitals()[position].Free, deviceLacking(all, refusal, c.Nodes[position])
			if !found.evictFor(requests, free.Minus(e.promised[position]), lacking, pods) {
				if !found.evictFor(requests, free, lacking, pods) {
					continue
				}
				// The queue may have dropped a nomination that the API still shows, so the node is tried last.
				found.cost.highestPriority = math.MaxInt32
			}
		}
		if least := pods[len(pods)-1]; found.cost.weight == 0 {
			found.cost.add(least.Priority)
			found.started = least.Started
		}
		e.estimates = append(e.estimates, found)
	}
	return e.estimates
}

// device is a resource beyond those that every node has, such as a GPU.
type device struct {
	name v1.ResourceName
	// spare is what the node has free, less what the pod asks for.
	spare int64
}

func deviceLacking(requests fwk.Resource, refusal *fwk.Status, node fwk.NodeInfo) device {
	for name, amount := range requests.GetScalarResources() {
		// The filter may have been told to ignore it.
		if slices.Contains(refusal.Reasons(), "Insufficient "+string(name)) {
			return device{name, snapshot.Free(node, name) - amount}
		}
	}
	return device{}
}

func (d device) heldBy(pod *snapshot.Victim) int64 {
	if d.name == "" {
		return 0
	}
	return snapshot.Amount(pod.Info.CalculateResource().Resource, d.name)
}

// evictFor takes all of the pods off, and puts back each that leaves room, the most important first.
func (e *estimate) evictFor(requests, free snapshot.Amounts, lacking device, pods []snapshot.Victim) (fits bool) {
	for i := range pods {
		free, lacking.spare = free.Plus(pods[i].Requests), lacking.spare+lacking.heldBy(&pods[i])
	}
	if requests.Exceeding(&free) != 0 || lacking.spare < 0 {
		return false
	}
	for i := range pods {
		pod := &pods[i]
		if left, held := free.Minus(pod.Requests), lacking.heldBy(pod); requests.Exceeding(&left) == 0 && held <= lacking.spare {
			free, lacking.spare = left, lacking.spare-held
			continue
		}
		if e.cost.weight == 0 {
			e.started = pod.Started
		}
		e.cost.add(pod.Priority)
	}
	return true
}

func (e *estimator) countNominated(c *cycle.Cycle) {
	e.promised = slices.Grow(e.promised[:0], len(c.Nodes))[:len(c.Nodes)]
	clear(e.promised)
	pods := c.Nominated()
	if e.nominated == nil || len(e.nominated) > 2*len(pods) {
		e.nominated = map[types.UID]snapshot.Amounts{}
	}
	for _, pod := range pods {
		position, ok := c.Topology.Position(pod.Status.NominatedNodeName)
		if !ok || pod.Spec.SchedulerName != c.Pod.Spec.SchedulerName || corehelpers.PodPriority(pod) < corehelpers.PodPriority(c.Pod) {
			continue
		}
		requests, known := e.nominated[pod.UID]
		if !known {
			requests = snapshot.AmountsOf((&framework.PodInfo{Pod: pod}).CalculateResource().Resource, 1)
			e.nominated[pod.UID] = requests
		}
		e.promised[position] = e.promised[position].Plus(requests)
	}
}
