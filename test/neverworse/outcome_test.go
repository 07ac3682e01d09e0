package neverworse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// The broken promises, at the end of a history and of a run.
var (
	errFewerRunning  = errors.New("no rule accounts for fewer pods running than with stock")
	errMorePreempted = errors.New("no rule accounts for more pods preempted than with stock")
	errLessEven      = errors.New("no rule accounts for a less even group than with stock")
	errTotalSkew     = errors.New("over all histories, groups are less even than with stock")
	errTotalStranded = errors.New("over all histories, more members are stranded than with stock")
)

// An outcome sums up the end of one or more histories.
type outcome struct {
	running, preempted int
	// skew sums what each group's skew has over the 1 that its size may force.
	skew int
	// stranded counts the Pending members whose disk their scheduler placed, unless an opt-in limit holds them.
	stranded int
}

func (o *outcome) add(w *world) {
	o.running, o.preempted = o.running+w.running(nil), o.preempted+len(w.preemptions)
	for _, g := range w.groups() {
		o.skew += w.excessSkew(g)
	}
	for _, m := range w.members {
		limited := slices.ContainsFunc(m.home, func(node string) bool { return w.atLimit(m, node, nil) })
		if m.pending() && m.home != nil && !m.restored && !limited {
			o.stranded++
		}
	}
}

func (o outcome) noWorseThan(stock outcome) error {
	var errs []error
	if o.skew > stock.skew {
		errs = append(errs, errTotalSkew)
	}
	if o.stranded > stock.stranded {
		errs = append(errs, errTotalStranded)
	}
	return errors.Join(errs...)
}

func (h *history) setsLimits() bool {
	return slices.ContainsFunc(h.workloads, func(w *workload) bool { return w.maxPerNode+w.maxPerZone > 0 }) ||
		slices.ContainsFunc(h.nodes, func(node *v1.Node) bool { return node.Labels[names.ZonePodCapacityLabel] != "" })
}

func (h *history) groups() (groups []*group) {
	for _, w := range h.workloads {
		if !slices.Contains(groups, w.group) {
			groups = append(groups, w.group)
		}
	}
	return groups
}

// running counts a group's running pods, or with nil everyone's.
func (w *world) running(g *group) (count int) {
	for _, m := range w.members {
		if m.running() && (g == nil || m.group == g) {
			count++
		}
	}
	return count
}

func (w *world) excessSkew(g *group) int {
	counts := make([]int, len(w.zones))
	for _, m := range w.members {
		if m.group == g && m.kind != job && m.running() {
			counts[slices.Index(w.zones, f.ZoneOf(m.on()))]++
		}
	}
	return max(0, slices.Max(counts)-slices.Min(counts)-1)
}

// A loss is a way in which a history ended worse than with stock, and the rule that accounts for it.
type loss struct {
	what string
	rule rule
}

// compare traces each way in which our world ended worse to a rule.
func (j *judge) compare(ours, stock *world) (losses []loss, err error) {
	trace := func(what string, reason rule, broken error, subject string) {
		if losses = append(losses, loss{what, reason}); reason == "" {
			err = errors.Join(err, fmt.Errorf("%w: %s", broken, subject))
		}
	}
	for _, g := range ours.groups() {
		if ours.running(nil) < stock.running(nil) && ours.running(g) < stock.running(g) {
			trace("fewer running", j.blame(g, ours.step), errFewerRunning, g.name)
		}
		if ours.excessSkew(g) > stock.excessSkew(g) {
			trace("less even", j.blameSkew(ours, g), errLessEven, g.name)
		}
	}
	if len(ours.preemptions) > len(stock.preemptions) {
		extra := ours.preemptions[len(stock.preemptions)]
		trace("more preempted", j.blame(extra.by, extra.step), errMorePreempted, fmt.Sprint("at step ", extra.step))
	}
	return losses, err
}

// blame returns the rule of the group's own last departure from stock up to a step, or else of the first by anyone:
// once one pod is elsewhere, the room and the scores of all later pods differ.
func (j *judge) blame(g *group, step int) (reason rule) {
	for _, d := range j.departures {
		if d.step <= step && (reason == "" || d.group == g) {
			reason = d.rule
		}
	}
	return reason
}

// blameSkew takes only what happened to the group itself. A scale-down is no excuse for a StatefulSet
// that is a group of its own and was free to use every zone: its ordinals are even for every size.
func (j *judge) blameSkew(w *world, g *group) rule {
	var down, unordered bool
	for _, m := range w.members {
		if m.group == g {
			down = down || (w.wanted(m) && !m.running())
			unordered = unordered || !m.kind.isStatefulSet() || m.labelled || m.class == regional
		}
	}
	unordered = unordered || j.narrowed[g] != "" || w.restored[g]
	return cmp.Or(j.skewed[g], when(w.reshaped[g] && unordered, ruleReshaped), when(down, ruleMemberDown))
}
