package requeue

import (
	"math"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	// Once each pod has had one retry, those that fail may run for burst at a stretch, and after that for half of the time.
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
	// busySince is when that was last the case.
	busySince time.Time
	// Each priority has a line of its own. A pod waits for the more important ones that came before it, and for no others.
	lines   map[int32]*line
	tickets int
}

// line holds postponed pods in the order in which they came.
type line struct {
	pods   []postponed
	inLine sets.Set[types.UID]
	// turn holds the pods that have been woken and not tried yet.
	turn      sets.Set[types.UID]
	turnBegan time.Time
}

type postponed struct {
	*v1.Pod
	ticket int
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
		t.repaid, t.busySince = began, began
	}
	t.repaid = t.repaid.Add(2 * time.Since(began))
}

// Admit reports whether a pod may be retried now. If not, it calls putBack, and wakes the pod in its turn.
// A pod that last failed before the retries began is admitted, so that room which comes free in a quiet cluster goes by priority alone.
func (t *Throttle) Admit(pod *v1.Pod, lastFailed time.Time, putBack func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	priority := corehelpers.PodPriority(pod)
	l := t.lines[priority]
	switch {
	case lastFailed.Before(t.busySince), l == nil && !t.isOverdrawn() && t.firstAbove(priority) == math.MaxInt:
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
		t.tickets++
		l.pods = append(l.pods, postponed{pod, t.tickets})
		l.inLine.Insert(pod.UID)
	}
	return false
}

func (t *Throttle) isOverdrawn() bool { return time.Until(t.repaid) > burst }

// firstAbove returns the earliest ticket in the lines of higher priorities.
func (t *Throttle) firstAbove(priority int32) int {
	first := math.MaxInt
	for other, l := range t.lines {
		if other > priority && len(l.pods) > 0 {
			first = min(first, l.pods[0].ticket)
		}
	}
	return first
}

func (t *Throttle) nextTurns() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for priority, l := range t.lines {
		if t.isOverdrawn() || (len(l.turn) > 0 && time.Since(l.turnBegan) < longestTurn) {
			continue
		}
		clear(l.turn)
		l.turnBegan = time.Now()
		for ahead := t.firstAbove(priority); len(l.pods) > 0 && len(l.turn) < podsPerTurn && l.pods[0].ticket < ahead; l.pods = l.pods[1:] {
			pod := l.pods[0].Pod
			if l.inLine.Delete(pod.UID); t.waiting(pod) {
				l.turn.Insert(pod.UID)
				t.wake(pod)
			}
		}
		if len(l.turn)+len(l.pods) == 0 {
			delete(t.lines, priority)
		}
	}
	if len(t.lines) > 0 {
		time.AfterFunc(turnEvery, t.nextTurns)
	}
}
