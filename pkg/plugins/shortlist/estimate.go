package shortlist

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// estimate is what a node costs if only requests and blockers keep the pod off it.
type estimate struct {
	position int
	cost     cost
}

func (e estimate) compare(other estimate) int { return e.cost.compare(other.cost) }

// estimator is for one cycle.
type estimator struct {
	*cycle.Cycle
	blockers  blockers
	protected sets.Set[fwk.PodInfo]
	priority  int32
	requests  snapshot.Amounts
	// spreads holds the pod's hard constraints, once one has refused a node.
	spreads []*skew.Census
}

// appendEstimates leaves out the nodes that no eviction would open.
func appendEstimates(estimates []estimate, c *cycle.Cycle, positions []int, budgets []*policyv1.PodDisruptionBudget) []estimate {
	priority := corehelpers.PodPriority(c.Pod)
	e := &estimator{Cycle: c, blockers: findBlockers(c), protected: overBudget(c, budgets, priority), priority: priority, requests: snapshot.AmountsOf(c.Info.CalculateResource().Resource, 1)}
	for _, position := range positions {
		if paid, ok := e.costOn(position); ok {
			estimates = append(estimates, estimate{position, paid})
		}
	}
	return estimates
}

func (e *estimator) costOn(position int) (cost, bool) {
	if e.blockers.hopeless[position] {
		return cost{}, false
	}
	pods, free := e.Preemptible(position, e.priority), e.Vitals()[position].Free
	paid, fits := e.evict(position, pods, free.Minus(e.Promised()[position]))
	if !fits {
		// The queue may have dropped a nomination a moment ago, so such a node is still tried, but last.
		_, fits = e.evict(position, pods, free)
		return cost{overBudget: math.MaxInt}, fits
	}
	if paid.victims > 0 {
		return paid, true
	}
	refuser := e.Refused[position].Plugin()
	if refuser == stock.NodePorts {
		return paid, false // the port's holder is too important
	}
	// Something else is in the way. It takes one victim at least, which for a spread constraint must be one that it counts.
	for _, pod := range slices.Backward(pods) {
		if refuser != names.ZonalTopologySpread || e.spreadCounts(pod.Info.GetPod()) {
			paid.add(pod.Priority, pod.Started)
			return paid, true
		}
	}
	return paid, false
}

func (e *estimator) spreadCounts(pod *v1.Pod) bool {
	if e.spreads == nil {
		for _, constraint := range skew.Hard(e.View) {
			census, _ := constraint.Census(false) // the PreFilter has parsed it
			e.spreads = append(e.spreads, census)
		}
	}
	return slices.ContainsFunc(e.spreads, func(census *skew.Census) bool { return census.Selects(pod) })
}

// evict takes all of the pods off, and puts back each that leaves room: the protected ones first, and the most important first.
func (e *estimator) evict(position int, pods []snapshot.Victim, free snapshot.Amounts) (paid cost, fits bool) {
	devices := e.devicesLacking(position)
	for i := range pods {
		free = free.Plus(pods[i].Requests)
		devices.free(&pods[i], 1)
	}
	if e.requests.Exceeding(&free) != 0 || devices.lacking() {
		return paid, false
	}
	for _, isProtected := range [...]bool{true, false} {
		for i := range pods {
			pod := &pods[i]
			if (len(e.protected) > 0 && e.protected.Has(pod.Info)) != isProtected {
				continue
			}
			left := free.Minus(pod.Requests)
			if devices.free(pod, -1); e.requests.Exceeding(&left) == 0 && !devices.lacking() && !e.blockers.has(pod) {
				free = left
				continue
			}
			devices.free(pod, 1)
			if paid.add(pod.Priority, pod.Started); isProtected {
				paid.overBudget++
			}
		}
	}
	return paid, true
}

// devices are resources beyond those that every node has, such as GPUs.
type devices []device

type device struct {
	name v1.ResourceName
	// spare is what the node has free, less what the pod asks for.
	spare int64
}

// devicesLacking goes by the filter's word, as it may have been told to ignore some.
func (e *estimator) devicesLacking(position int) (lacking devices) {
	for name, amount := range e.Info.CalculateResource().Resource.GetScalarResources() {
		if slices.Contains(e.Refused[position].Reasons(), "Insufficient "+string(name)) {
			lacking = append(lacking, device{name, snapshot.Free(e.Nodes[position], name) - amount})
		}
	}
	return lacking
}

// free counts a pod's devices as free, or with -1 as taken.
func (d devices) free(pod *snapshot.Victim, sign int64) {
	for i := range d {
		d[i].spare += sign * snapshot.Amount(pod.Info.CalculateResource().Resource, d[i].name)
	}
}

func (d devices) lacking() bool {
	return slices.ContainsFunc(d, func(d device) bool { return d.spare < 0 })
}
