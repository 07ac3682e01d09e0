package requeue

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	// Retries that fail may run for burst at a stretch, and after that for half of the time.
	burst       = 250 * time.Millisecond
	podsPerTurn = 16
	turnEvery   = 2 * time.Millisecond
	// longestTurn is for a pod that the queue holds back, or that is deleted during its turn.
	longestTurn = time.Second
)

// Throttle bounds the share of the scheduler's time that goes to retries that fail. The queue's backoff
// is for each pod alone, so enough waiting pods would keep out every pod of a lower priority.
type Throttle struct {
	wake    func(*v1.Pod)
	waiting func(*v1.Pod) bool

	mu sync.Mutex
	// repaid is when the scheduler will have had as long for other pods as the retries have taken.
	repaid time.Time
	// Each priority has a line of its own, so that none starves another.
	lines map[int32]*line
}

// line holds postponed pods in the order in which they came.
type line struct {
	pods   []*v1.Pod
	inLine sets.Set[types.UID]
	// turn holds the pods that have been woken and not tried yet.
	turn      sets.Set[types.UID]
	turnBegan time.Time
}

// NewThrottle returns a Throttle that calls both functions from a timer's goroutine. waiting is false of a pod that is bound or gone.
func NewThrottle(wake func(*v1.Pod), waiting func(*v1.Pod) bool) *Throttle {
	return &Throttle{wake: wake, waiting: waiting, lines: map[int32]*line{}}
}

// Charge records a retry that began at a time and has just failed.
func (t *Throttle) Charge(began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.repaid.Before(began) {
		t.repaid = began
	}
	t.repaid = t.repaid.Add(2 * time.Since(began))
}

// Admit reports whether a pod may be retried now. If not, it calls putBack, and wakes the pod in its turn.
func (t *Throttle) Admit(pod *v1.Pod, putBack func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	priority := corehelpers.PodPriority(pod)
	l := t.lines[priority]
	switch {
	case l == nil && !t.isOverdrawn():
		return true
	case l == nil:
		if len(t.lines) == 0 {
			time.AfterFunc(turnEvery, t.nextTurns)
		}
		l = &line{inLine: sets.New[types.UID](), turn: sets.New[types.UID]()}
		t.lines[priority] = l
	case l.turn.Has(pod.UID):
		l.turn.Delete(pod.UID)
		return true
	}
	if putBack(); !l.inLine.Has(pod.UID) {
		l.pods = append(l.pods, pod)
		l.inLine.Insert(pod.UID)
	}
	return false
}

func (t *Throttle) isOverdrawn() bool { return time.Until(t.repaid) > burst }

func (t *Throttle) nextTurns() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for priority, l := range t.lines {
		if t.isOverdrawn() || (len(l.turn) > 0 && time.Since(l.turnBegan) < longestTurn) {
			continue
		}
		clear(l.turn)
		for l.turnBegan = time.Now(); len(l.pods) > 0 && len(l.turn) < podsPerTurn; l.pods = l.pods[1:] {
			pod := l.pods[0]
			if l.inLine.Delete(pod.UID); t.waiting(pod) {
				l.turn.Insert(pod.UID)
				t.wake(pod)
			}
		}
		if len(l.turn) == 0 {
			delete(t.lines, priority)
		}
	}
	if len(t.lines) > 0 {
		time.AfterFunc(turnEvery, t.nextTurns)
	}
}
