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
	burst = 250 * time.Millisecond
	// A turn takes so many pods of each priority, so that no priority starves another.
	podsPerTurn = 16
	turnEvery   = 2 * time.Millisecond
	// longestTurn is for pods that are deleted meanwhile, or that the queue keeps behind more important ones.
	longestTurn = time.Second
)

// Throttle bounds the share of the scheduler's time that goes to retries that fail. The queue's backoff
// is for each pod alone, so enough waiting pods would keep out every pod of a lower priority.
type Throttle struct {
	wake func([]*v1.Pod)

	mu sync.Mutex
	// repaid is when the scheduler will have had as long for other pods as the retries have taken.
	repaid time.Time
	// line holds the postponed pods by priority, in the order in which they came.
	line   map[int32][]*v1.Pod
	inLine sets.Set[types.UID]
	// turn holds the pods that have been woken and not tried yet.
	turn      sets.Set[types.UID]
	turnBegan time.Time
}

// NewThrottle returns a Throttle that calls wake from a timer's goroutine.
func NewThrottle(wake func([]*v1.Pod)) *Throttle {
	return &Throttle{wake: wake, line: map[int32][]*v1.Pod{}, inLine: sets.New[types.UID](), turn: sets.New[types.UID]()}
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
	if t.turn.Has(pod.UID) || (len(t.inLine) == 0 && time.Until(t.repaid) <= burst) {
		t.turn.Delete(pod.UID)
		return true
	}
	if putBack(); len(t.inLine) == 0 {
		time.AfterFunc(turnEvery, t.nextTurn)
	}
	if priority := corehelpers.PodPriority(pod); !t.inLine.Has(pod.UID) {
		t.inLine.Insert(pod.UID)
		t.line[priority] = append(t.line[priority], pod)
	}
	return false
}

func (t *Throttle) nextTurn() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Until(t.repaid) <= burst && (len(t.turn) == 0 || time.Since(t.turnBegan) > longestTurn) {
		t.wake(t.takeTurn())
	}
	if len(t.inLine) > 0 {
		time.AfterFunc(turnEvery, t.nextTurn)
	}
}

func (t *Throttle) takeTurn() (pods []*v1.Pod) {
	for priority, line := range t.line {
		n := min(len(line), podsPerTurn)
		if pods, t.line[priority] = append(pods, line[:n]...), line[n:]; n == len(line) {
			delete(t.line, priority)
		}
	}
	clear(t.turn)
	for _, pod := range pods {
		t.inLine.Delete(pod.UID)
		t.turn.Insert(pod.UID)
	}
	t.turnBegan = time.Now()
	return pods
}
