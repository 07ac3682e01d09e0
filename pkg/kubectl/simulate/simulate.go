// Package simulate plays a change on a copy of the cluster. It stands in for the workload
// controllers and the provisioner; the scheduler is the real one.
package simulate

import (
	"context"
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Change is what to play. Its parts take effect together, in this order, and the upgrade follows them.
type Change struct {
	Apply []sandbox.Object
	// UnknownFields are those that were dropped from Apply.
	UnknownFields []string
	Scale         []Scale
	LoseZones     []string
	Drain         []string
	// Upgrade selects the nodes to replace, and is nil if there are none.
	Upgrade labels.Selector
}

// Simulate may leave the sandbox changed.
//
// It plays the change once in the likeliest order, which is what it reports. Then it replays it with ties broken
// and races decided by chance, and marks what came out differently.
func Simulate(ctx context.Context, box *sandbox.Sandbox, change Change, progress func(done, all int)) (*Report, error) {
	first := newWorld(ctx, box, progress)
	start, replays, budget := first.survey(), 0, replayBudget
	worthReplaying := func() bool { return first.hadChoice && replays < maxReplays && budget >= first.cost() }
	var predicted *result
	err := box.WhatIf(ctx, func() (bool, error) {
		predicted = first.play(change, start)
		first.diagnose()
		return !worthReplaying(), first.err
	})
	for ; err == nil && worthReplaying(); replays++ {
		err = box.WhatIf(ctx, func() (bool, error) {
			w := newWorld(ctx, box, progress)
			w.chance = rand.New(rand.NewPCG(uint64(replays), 0)) //nolint:gosec // the same input should give the same report
			predicted.compare(w.play(change, start))
			budget -= w.cost()
			return false, w.err
		})
	}
	if err != nil {
		return nil, err
	}
	if first.hadChoice && replays < maxReplays {
		first.assume(fmt.Sprintf("Races for room end as shown. At this size, only %d of %d replays were run to look for other endings.", replays, maxReplays))
	}
	report := predicted.report()
	report.UnknownFields = change.UnknownFields
	return report, nil
}

func (w *world) play(change Change, start *outset) *result {
	w.outset = start
	w.queueEarlierPods()
	w.apply(change.Apply)
	for _, scale := range change.Scale {
		w.scale(scale)
	}
	w.loseZones(change.LoseZones)
	w.drain(change.Drain)
	w.settle()
	if change.Upgrade != nil {
		w.upgrade(change.Upgrade)
	}
	return w.result()
}
