package neverworse

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// A decision places a pod, or preempts for it, or with no node refuses it.
type decision struct {
	node    string
	victims []*member
	// finding is there unless the pod is placed.
	finding diagnosis.Finding
}

func (d decision) places() bool { return d.node != "" && d.victims == nil }

// A scheduler decides about a Pending member, and changes nothing.
type scheduler func(*world, *member) (decision, error)

func profile(name string) scheduler {
	return func(w *world, m *member) (decision, error) {
		trial, err := w.box.Try(w.box.Ctx, m.pod, name)
		if err != nil {
			return decision{}, fmt.Errorf("%w: %w", errPanic, err)
		}
		if trial.Node != "" {
			return decision{node: trial.Node}, nil
		}
		finding := trial.Diagnose(w.box.Ctx)
		d, err := w.preempt(trial)
		d.finding = finding
		return d, err
	}
}

func (w *world) preempt(trial *sandbox.Trial) (decision, error) {
	node, victims, err := trial.Preempt(w.box.Ctx)
	if err != nil {
		return decision{}, fmt.Errorf("%w: in preemption: %w", errPanic, err)
	}
	d := decision{node: node}
	for _, m := range w.members {
		if m.pod != nil && slices.ContainsFunc(victims, func(victim *v1.Pod) bool { return victim.UID == m.pod.UID }) {
			d.victims = append(d.victims, m)
		}
	}
	return d, nil
}

// An opinion is all that the stock scheduler might do with a pod.
type opinion struct {
	scores   scores
	feasible []string
	// best holds the feasible nodes with the top score.
	best []string
	// otherwise is its decision if no node is feasible.
	otherwise decision
}

func (w *world) askStock(m *member) (o opinion, err error) {
	if o.scores, err = w.stockScores(m, nil); err != nil {
		return o, err
	}
	o.feasible, o.best = slices.Sorted(maps.Keys(o.scores)), o.scores.best()
	if nominated := m.pod.Status.NominatedNodeName; slices.Contains(o.feasible, nominated) {
		o.best = []string{nominated}
	}
	if o.feasible != nil || !slices.ContainsFunc(w.members, func(other *member) bool { return other.priority < m.priority }) {
		return o, nil
	}
	trial, err := w.box.Try(w.box.Ctx, m.pod, sandbox.Stock)
	if err == nil {
		o.otherwise, err = w.preempt(trial)
	}
	return o, err
}

// stockScores runs stock's filters and scores, as if one more filter refused some nodes.
func (w *world) stockScores(m *member, without []string) (scores, error) {
	nodes, err := w.box.Nodes()
	if err != nil {
		return nil, err
	}
	ctx, stock, state := w.box.Ctx, w.box.Framework(sandbox.Stock), framework.NewCycleState()
	narrowed, status, _ := stock.RunPreFilterPlugins(ctx, state, m.pod)
	if status.IsRejected() {
		return nil, nil
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool {
		name := node.Node().Name
		return slices.Contains(without, name) || (!narrowed.AllNodes() && !narrowed.NodeNames.Has(name)) ||
			!stock.RunFilterPlugins(ctx, state, m.pod, node).IsSuccess()
	})
	if !status.IsSuccess() || len(nodes) == 0 {
		return nil, status.AsError()
	}
	prepared := stock.RunPreScorePlugins(ctx, state, m.pod, nodes)
	results, scored := stock.RunScorePlugins(ctx, state, m.pod, nodes)
	totals := scores{}
	for _, result := range results {
		totals[result.Name] = result.TotalScore
	}
	return totals, errors.Join(prepared.AsError(), scored.AsError())
}

// scores holds each feasible node's total.
type scores map[string]int64

func (s scores) best() []string {
	var top int64
	for _, total := range s {
		top = max(top, total)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(node string) bool { return s[node] < top })
}

// stockFollowing is the stock scheduler, with its ties broken as in another world's decisions.
// The two worlds then stay the same until that one departs from stock.
func stockFollowing(chosen []string, seed uint64) scheduler {
	ties := rand.New(rand.NewPCG(seed, 3))
	return func(w *world, m *member) (decision, error) {
		var theirs string
		if len(chosen) > 0 {
			theirs, chosen = chosen[0], chosen[1:]
		}
		o, err := w.askStock(m)
		switch {
		case o.best == nil:
			return o.otherwise, err
		case slices.Contains(o.best, theirs):
			return decision{node: theirs}, err
		}
		return decision{node: o.best[ties.IntN(len(o.best))]}, err
	}
}
