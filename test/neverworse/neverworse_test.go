// Package neverworse plays generated histories on our scheduler and on the stock one,
// and fails where ours does worse and no rule required it.
//
//	go test ./test/neverworse -run NeverWorse -v -timeout 0 -seeds 20000
//	go test ./test/neverworse -run NeverWorse -seed 17 -seeds 1 -count 20
//
// A seed fixes the history but not the scheduler's own ties, so a failure may take a few runs to repeat.
package neverworse

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

var (
	seeds     = flag.Uint64("seeds", enoughSeeds, "how many histories to play")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first history")
)

const (
	// enoughSeeds is the size of run from which totals do not depend on luck.
	enoughSeeds = 600
	// shownInFull is the number of failures of each kind that are printed with their history.
	shownInFull = 3
)

// A run adds up histories.
type run struct {
	ours, stock outcome
	// Stock ignores our limits, so pods running compare only over the histories that set none.
	oursUnlimited, stockUnlimited outcome
	named                         map[rule]int
	losses                        map[loss]int
}

func newRun() *run { return &run{named: map[rule]int{}, losses: map[loss]int{}} }

// scoped ends a history's sandboxes with the history instead of with the test.
type scoped struct {
	testing.TB
	ctx context.Context
}

func (s scoped) Context() context.Context { return s.ctx }

// play judges a scheduler on one history.
func (r *run) play(t testing.TB, seed uint64, schedule scheduler) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h, j := generate(seed), newJudge()
	ours := newWorld(scoped{t, ctx}, h)
	if err := ours.play(j.watch(schedule)); err != nil {
		return fmt.Errorf("%w\n%s", err, ours)
	}
	stock := newWorld(scoped{t, ctx}, h)
	if err := stock.play(stockFollowing(j.chosen, seed)); err != nil {
		return fmt.Errorf("in stock's world: %w\n%s", err, stock)
	}
	losses, err := j.compare(ours, stock)
	if err != nil {
		return fmt.Errorf("%w\nour %s\nstock's %s", err, ours, stock)
	}
	r.ours.add(ours)
	r.stock.add(stock)
	if !h.setsLimits() {
		r.oursUnlimited.add(ours)
		r.stockUnlimited.add(stock)
	}
	for reason, times := range j.named {
		r.named[reason] += times
	}
	for _, l := range losses {
		r.losses[l]++
	}
	return nil
}

func TestNeverWorse(t *testing.T) {
	r, failed := newRun(), map[error][]uint64{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if err := r.play(t, seed, profile(sandbox.Ours)); err != nil {
			broken := promiseOf(err)
			if failed[broken] = append(failed[broken], seed); len(failed[broken]) <= shownInFull {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
	for broken, seeds := range failed {
		t.Errorf("%d histories: %v: seeds %v", len(seeds), broken, seeds[:min(len(seeds), 30)])
	}
	t.Logf("ours %+v, stock %+v", r.ours, r.stock)
	t.Logf("without limits: ours %+v, stock %+v", r.oursUnlimited, r.stockUnlimited)
	t.Logf("rules named:%s", tabulate(r.named))
	t.Logf("worse ends, with their rules:%s", tabulate(r.losses))
	if *seeds < enoughSeeds || t.Failed() {
		return
	}
	assert.NoError(t, r.ours.noWorseThan(r.stock))
	for _, reason := range []rule{ruleSpread, ruleOrdinals, rulePreference, ruleSeat, ruleWayBack, ruleReturn, ruleLastNode, ruleLimit, ruleReservation, rulePatience} {
		assert.NotZero(t, r.named[reason], "the histories no longer exercise the rule %q", reason)
	}
	assert.NotZero(t, r.stock.preempted, "the histories no longer exercise preemption")
}

// promiseOf returns the first error that was wrapped.
func promiseOf(err error) error {
	switch wrapper := err.(type) { //nolint:errorlint // it walks the chain itself
	case interface{ Unwrap() error }:
		return promiseOf(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		return promiseOf(wrapper.Unwrap()[0])
	}
	return err
}

func tabulate[K comparable](counts map[K]int) string {
	var lines []string
	for key, count := range counts {
		lines = append(lines, fmt.Sprintf("\n%v: %d", key, count))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
