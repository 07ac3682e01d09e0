package neverworse

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var full = diagnosis.Finding{Cause: diagnosis.NodesFull}

// A fault changes a decision of the stock scheduler's.
type fault func(w *world, m *member, stock opinion, d *decision)

func (change fault) scheduler(w *world, m *member) (decision, error) {
	stock, err := w.askStock(m)
	d := stock.otherwise
	if d.finding = full; stock.best != nil {
		d.node = stock.best[0]
	}
	change(w, m, stock, &d)
	return d, err
}

func refuseAll(_ *world, _ *member, _ opinion, d *decision) { *d = decision{finding: full} }

func fillFirstNode(_ *world, _ *member, stock opinion, d *decision) {
	if stock.feasible != nil {
		d.node = stock.feasible[0]
	}
}

func evictNeedlessly(w *world, m *member, _ opinion, d *decision) {
	for _, other := range w.members {
		if d.places() && m.pod.Status.NominatedNodeName == "" && other.on() == d.node && other.priority < m.priority {
			d.victims = []*member{other}
		}
	}
}

// eventually fails unless the check gives the error for some history.
func eventually(t *testing.T, want error, check func(seed uint64) error) {
	for seed := range uint64(300) {
		if errors.Is(check(seed), want) {
			return
		}
	}
	t.Errorf("no history gave: %v", want)
}

func TestEachCheckOfADecisionCanFail(t *testing.T) {
	for want, change := range map[error]fault{
		errPanic:      func(*world, *member, opinion, *decision) { panic("fault") },
		errNoCause:    func(_ *world, _ *member, _ opinion, d *decision) { d.finding.Cause = diagnosis.Undetermined },
		errRefused:    refuseAll,
		errPreempted:  evictNeedlessly,
		errLowScore:   fillFirstNode,
		errUnevenZone: fillFirstNode,
		errUnfit:      func(w *world, _ *member, _ opinion, d *decision) { *d = decision{node: w.nodes[0].Name} },
		errPreemptedInVain: func(_ *world, m *member, _ opinion, d *decision) {
			if m.pod.Status.NominatedNodeName != "" {
				d.node = ""
			}
		},
	} {
		eventually(t, want, func(seed uint64) error { return newRun().play(t, seed, change.scheduler) })
	}
}

func TestTheStockProfileFails(t *testing.T) {
	eventually(t, errUnevenZone, func(seed uint64) error { return newRun().play(t, seed, profile(sandbox.Stock)) })
}

// playUnwatched lets a faulty scheduler reach the end of a history, with no rule named.
func playUnwatched(t *testing.T, seed uint64, change fault) (faulty, stock *world) {
	h := generate(seed)
	faulty, stock = newWorld(t, h), newWorld(t, h)
	require.NoError(t, faulty.play(change.scheduler))
	require.NoError(t, stock.play(stockFollowing(nil, seed)))
	return faulty, stock
}

func TestEachCheckOfAnEndCanFail(t *testing.T) {
	for want, change := range map[error]fault{errFewerRunning: refuseAll, errMorePreempted: evictNeedlessly, errLessEven: fillFirstNode} {
		eventually(t, want, func(seed uint64) error {
			_, err := newJudge().compare(playUnwatched(t, seed, change))
			return err
		})
	}
}

func TestEachCheckOfTheTotalsCanFail(t *testing.T) {
	refuseReturns := func(_ *world, m *member, stock opinion, d *decision) {
		if slices.ContainsFunc(stock.feasible, func(node string) bool { return m.reaches(f.Host, node) }) {
			d.node = ""
		}
	}
	for want, change := range map[error]fault{errTotalSkew: fillFirstNode, errTotalStranded: refuseReturns} {
		r := newRun()
		eventually(t, want, func(seed uint64) error {
			faulty, stock := playUnwatched(t, seed, change)
			r.ours.add(faulty)
			r.stock.add(stock)
			return r.ours.noWorseThan(r.stock)
		})
	}
}
