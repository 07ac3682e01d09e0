package shortlist

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// cost is how upstream ranks a node's victims. Lower is better.
type cost struct {
	// overBudget counts those whose eviction breaks a disruption budget.
	overBudget      int
	highestPriority int32
	victims         int
	priorities      int64
	// started is when the most important victim did. Of equal nodes, upstream takes that of the youngest.
	started int64
}

func (c *cost) add(priority int32, started int64) {
	if c.victims == 0 || priority > c.highestPriority || (priority == c.highestPriority && started < c.started) {
		c.highestPriority, c.started = priority, started
	}
	c.victims, c.priorities = c.victims+1, c.priorities+int64(priority)
}

func costOf(candidate preemption.Candidate) cost {
	c := cost{overBudget: int(candidate.Victims().NumPDBViolations)}
	for _, victim := range candidate.Victims().Pods {
		c.add(corehelpers.PodPriority(victim), util.GetPodStartTime(victim).UnixNano())
	}
	return c
}

func (c cost) compare(other cost) int {
	if order := c.compareVictims(other); order != 0 {
		return order
	}
	return cmp.Compare(other.started, c.started)
}

// compareVictims leaves out their age.
func (c cost) compareVictims(other cost) int {
	switch {
	case c.overBudget != other.overBudget:
		return cmp.Compare(c.overBudget, other.overBudget)
	case c.highestPriority != other.highestPriority:
		return cmp.Compare(c.highestPriority, other.highestPriority)
	}
	return cmp.Compare(c.weight(), other.weight())
}

// weight raises each priority above zero, so that one more victim always counts.
func (c cost) weight() int64 { return c.priorities - int64(c.victims)*math.MinInt32 }

// estimate is the cost of a node if only requests keep the pod off it, and else the least that it can be.
type estimate struct {
	position int
	cost     cost
}

func (e estimate) compare(other estimate) int { return e.cost.compare(other.cost) }

// estimator keeps its buffers from one cycle to the next.
type estimator struct {
	estimates []estimate
}

// estimate leaves out the nodes that would lack room even without their victims.
func (e *estimator) estimate(c *cycle.Cycle, positions []int, budgets []*policyv1.PodDisruptionBudget) []estimate {
	promised := c.Promised()
	all := c.Info.CalculateResource().Resource
	priority, requests := corehelpers.PodPriority(c.Pod), snapshot.AmountsOf(all, 1)
	e.estimates = e.estimates[:0]
	protected := overBudget(c, budgets, priority)
	for _, position := range positions {
		pods := c.Preemptible(position, priority)
		found, isPromised := estimate{position: position}, false
		// Any other filter came first, or has nothing to do with requests.
		if refusal := c.Refused[position]; refusal.Plugin() == stock.NodeResourcesFit {
			free, lacking := c.Vitals()[position].Free, deviceLacking(all, refusal, c.Nodes[position])
			isPromised = !found.evictFor(requests, free.Minus(promised[position]), lacking, pods, protected)
			if isPromised && !found.evictFor(requests, free, lacking, pods, protected) {
				continue
			}
		}
		if least := pods[len(pods)-1]; found.cost.victims == 0 {
			found.cost.add(least.Priority, least.Started)
		}
		// The queue may have dropped a nomination a moment ago, so such a node is still tried, but last.
		if isPromised {
			found.cost.overBudget = math.MaxInt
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

// evictFor takes all of the pods off, and puts back each that leaves room: the protected ones first, and the most important first.
func (e *estimate) evictFor(requests, free snapshot.Amounts, lacking device, pods []snapshot.Victim, protected sets.Set[fwk.PodInfo]) (fits bool) {
	for i := range pods {
		free, lacking.spare = free.Plus(pods[i].Requests), lacking.spare+lacking.heldBy(&pods[i])
	}
	if requests.Exceeding(&free) != 0 || lacking.spare < 0 {
		return false
	}
	for _, isProtected := range [...]bool{true, false} {
		for i := range pods {
			pod := &pods[i]
			if (len(protected) > 0 && protected.Has(pod.Info)) != isProtected {
				continue
			}
			if left, held := free.Minus(pod.Requests), lacking.heldBy(pod); requests.Exceeding(&left) == 0 && held <= lacking.spare {
				free, lacking.spare = left, lacking.spare-held
			} else if e.cost.add(pod.Priority, pod.Started); isProtected {
				e.cost.overBudget++
			}
		}
	}
	return true
}
