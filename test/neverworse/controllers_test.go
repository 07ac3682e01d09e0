package neverworse

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (w *world) scale(of *workload, replicas int) {
	before := w.replicas[of]
	w.replicas[of] = replicas
	for _, controller := range of.controllers(replicas) {
		w.box.Add(controller)
	}
	for ordinal := before; ordinal < replicas; ordinal++ {
		// An operator's wishes are not in the API: they show only when it makes a pod.
		if m := w.member(of, ordinal); of.kind != operator {
			m.since = w.now()
		}
	}
	for ordinal := replicas; ordinal < before; ordinal++ {
		w.deletePod(w.member(of, ordinal))
		w.reshaped[of.group] = true
	}
}

// reconcile makes the pods that the controllers would make now.
func (w *world) reconcile() {
	for _, m := range w.members {
		if w.step < m.awayUntil {
			continue
		}
		if m.terminating() {
			w.deletePod(m)
		}
		if m.pod == nil && w.wanted(m) && !w.awaitsEarlierOrdinal(m) {
			w.createPod(m)
		}
	}
}

func (w *world) awaitsEarlierOrdinal(m *member) bool {
	return m.kind == orderedSet && slices.ContainsFunc(w.members, func(other *member) bool {
		return other.workload == m.workload && other.ordinal < m.ordinal && !other.running()
	})
}

func (w *world) createPod(m *member) {
	if m.home != nil && w.standing(m) != absent {
		m.since, w.reshaped[m.group] = w.now(), true
	}
	if m.class != "" && m.claim == nil {
		w.createClaim(m)
	}
	w.rediscover(m.workload)
	w.serial++
	m.pod, m.arrival, m.refused, m.seen = m.workload.pod(m.ordinal, w.serial), w.arrivals.Int(), time.Time{}, true
	m.pod.CreationTimestamp = metav1.NewTime(w.now())
	w.box.Add(m.pod)
}

// rediscover is for when an operator's last pod has gone, or its first is about to come. Only its pods
// tie its claims to it, so the scheduler may then see each claim as a member for the first time.
func (w *world) rediscover(of *workload) {
	if of.kind != operator || slices.ContainsFunc(w.members, func(m *member) bool { return m.workload == of && m.pod != nil }) {
		return
	}
	for _, m := range w.members {
		if m.workload == of {
			m.since, m.doubtedAt = w.now(), w.now()
		}
	}
}
