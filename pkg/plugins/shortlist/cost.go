package shortlist

import (
	"cmp"
	"math"

	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/util"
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
