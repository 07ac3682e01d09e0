package neverworse

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// play runs the history, and then lets time pass until no pod moves.
func (w *world) play(schedule scheduler) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, panicked, debug.Stack())
		}
	}()
	for _, s := range w.steps {
		if _, err := w.take(s, schedule); err != nil {
			return err
		}
	}
	for _, m := range w.members {
		m.awayUntil = 0
	}
	last := step{"wait past every timeout", func(in *world) { in.wait(pastTimeout) }}
	// A pod that is made in one quiet round has waited long enough only in the next.
	for quiet := 0; quiet < 2 && err == nil; quiet++ {
		var placed bool
		if placed, err = w.take(last, schedule); placed || slices.ContainsFunc(w.members, func(m *member) bool { return m.waitsAt.Equal(w.now()) }) {
			quiet = 0
		}
	}
	return err
}

// take applies a step, and schedules until no more pods can be placed.
func (w *world) take(s step, schedule scheduler) (placed bool, err error) {
	w.step++
	w.journal = append(w.journal, fmt.Sprintf("\n  %d. %s:", w.step, s.text))
	for _, m := range w.members {
		w.bindClaim(m)
	}
	s.apply(w)
	for again := true; again; {
		again = false
		w.reconcile()
		for _, m := range w.queue() {
			if err := w.attempt(m, schedule); err != nil {
				return placed, fmt.Errorf("%s: %w", m, err)
			}
			again = again || m.running()
		}
		placed = placed || again
	}
	return placed, nil
}

func (w *world) queue() []*member {
	queue := slices.DeleteFunc(slices.Clone(w.members), func(m *member) bool { return !m.pending() })
	slices.SortFunc(queue, func(a, b *member) int { return cmp.Or(b.priority-a.priority, cmp.Compare(a.arrival, b.arrival)) })
	return queue
}

func (w *world) attempt(m *member, schedule scheduler) error {
	d, err := schedule(w, m)
	if err != nil {
		return err
	}
	if d.node != "" || m.refused.IsZero() {
		w.journal = append(w.journal, fmt.Sprintf(" %s %s;", m, d))
	}
	if d.places() {
		w.bind(m, d.node)
		return nil
	}
	w.refuse(m)
	if d.node == "" {
		return nil
	}
	for _, victim := range d.victims {
		w.deletePod(victim)
		w.preemptions = append(w.preemptions, preemption{w.step, m.group})
	}
	w.update(m, func(pod *v1.Pod) { pod.Status.NominatedNodeName = d.node })
	return w.attempt(m, schedule)
}
