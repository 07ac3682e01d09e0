// Package requeue wakes a waiting pod for what the scheduling queue has no event for, or hears of
// before our index does: a change in a group, a claim's new tie, and the end of a seat.
package requeue

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Waking a pod skips the queue's backoff, so we keep one of our own.
const (
	backoffStep = 250 * time.Millisecond
	maxBackoff  = 4 * time.Second

	// nominatedRecheck leaves the queue time to retry a preemptor by itself.
	nominatedRecheck = 5 * time.Second
)

// Waker serves one scheduling goroutine, which calls Begin and then Wait or StoppedWaiting for each attempt.
type Waker struct {
	clock clock.WithDelayedExecution
	wake  func(*v1.Pod)

	mu      sync.Mutex
	byPod   map[types.UID]*waiter
	byGroup catalog.Multimap[members.Ref, *waiter]
	// byNode holds the pods that are nominated.
	byNode catalog.Multimap[string, *waiter]
	// ignoringArrivals holds the pods that no other can help by getting a node.
	ignoringArrivals sets.Set[types.UID]
	// attempt is the pod whose cycle is running. What it waits for is known only at the end,
	// so missed collects every group that changes meanwhile.
	attempt *waiter
	missed  sets.Set[members.Ref]
}

var _ members.Listener = &Waker{}

type waiter struct {
	pod       *v1.Pod
	groups    []members.Ref
	node      string
	attempts  int
	notBefore time.Time
	// The queue drops a wake-up while the pod's victims are being deleted, so an early one must not replace the recheck.
	soonest, recheck alarm
}

type alarm struct {
	timer clock.Timer
	due   time.Time
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// New returns a Waker that calls wake from a timer's goroutine.
func New(c clock.WithDelayedExecution, wake func(*v1.Pod)) *Waker {
	return &Waker{
		clock: c, wake: wake, byPod: map[types.UID]*waiter{}, missed: sets.New[members.Ref](), ignoringArrivals: sets.New[types.UID](),
		byGroup: catalog.Multimap[members.Ref, *waiter]{}, byNode: catalog.Multimap[string, *waiter]{},
	}
}

// Begin starts an attempt, which supersedes what the last one waited for. Call it before reading the index.
func (k *Waker) Begin(pod *v1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := &waiter{pod: pod, attempts: 1}
	if old := k.byPod[pod.UID]; old != nil {
		w.attempts += old.attempts
		k.forget(old)
	}
	w.notBefore = k.clock.Now().Add(min(time.Duration(w.attempts)*backoffStep, maxBackoff))
	k.byPod[pod.UID], k.attempt = w, w
	clear(k.missed)
}

// Wait ends an attempt that failed. The pod is woken when one of the groups or of the seats' groups
// changes, and when a seat's time is up.
func (k *Waker) Wait(pod *v1.Pod, groups []members.Ref, inTheWay []seats.Seat) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := k.attempt
	if w == nil || w.pod.UID != pod.UID {
		return
	}
	k.attempt = nil
	for _, seat := range inTheWay {
		if groups = append(groups, seat.Member.Group); seat.Firmness == seats.Timed {
			k.wakeAt(w, seat.Until)
		}
	}
	for _, group := range groups {
		if k.missed.Has(group) {
			k.wakeAt(w, w.notBefore)
		} else if !k.byGroup[group].Has(w) {
			w.groups = append(w.groups, group)
			k.byGroup.Add(group, w)
		}
	}
}

// WakeAt also wakes a pod that has failed at a given time.
func (k *Waker) WakeAt(pod types.UID, due time.Time) {
	k.withWaiter(pod, func(w *waiter) { k.wakeAt(w, due) })
}

// IgnoreArrivals is for a pod that has failed, and that no other pod can help by getting a node.
func (k *Waker) IgnoreArrivals(pod types.UID) {
	k.withWaiter(pod, func(*waiter) { k.ignoringArrivals.Insert(pod) })
}

// IgnoresArrivals reports whether that holds for the pod's last attempt.
func (k *Waker) IgnoresArrivals(pod types.UID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.ignoringArrivals.Has(pod)
}

// GroupChanged implements members.Listener.
func (k *Waker) GroupChanged(group members.Ref) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.attempt != nil {
		k.missed.Insert(group)
	}
	for w := range k.byGroup[group].All {
		k.wakeAt(w, w.notBefore)
	}
	// They are all due, and will wait again after their next attempt.
	delete(k.byGroup, group)
}

// NeedsChanged implements members.Listener.
func (k *Waker) NeedsChanged(pod types.UID) {
	k.withWaiter(pod, func(w *waiter) { k.wakeAt(w, w.notBefore) })
}

// AwaitVictims also wakes a pod that has failed once a pod has left its nominated node. That makes up for a wake-up that upstream
// loses: a preemptor is held back until its last victim's deletion, and hears nothing more if another preemptor has deleted that victim already.
func (k *Waker) AwaitVictims(pod types.UID, node string) {
	k.withWaiter(pod, func(w *waiter) {
		w.node = node
		k.byNode.Add(node, w)
	})
}

// PodLeft implements members.Listener.
func (k *Waker) PodLeft(node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for w := range k.byNode[node].All {
		k.set(&w.recheck, w.pod, k.clock.Now().Add(nominatedRecheck))
	}
}

// StoppedWaiting implements members.Listener.
func (k *Waker) StoppedWaiting(pod types.UID) { k.withWaiter(pod, k.forget) }

func (k *Waker) withWaiter(pod types.UID, do func(*waiter)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.byPod[pod]; w != nil {
		do(w)
	}
}

func (k *Waker) forget(w *waiter) {
	delete(k.byPod, w.pod.UID)
	delete(k.ignoringArrivals, w.pod.UID)
	for _, group := range w.groups {
		k.byGroup.Remove(group, w)
	}
	k.byNode.Remove(w.node, w)
	w.soonest.stop()
	w.recheck.stop()
	if k.attempt == w {
		k.attempt = nil
	}
}

func (k *Waker) wakeAt(w *waiter, due time.Time) { k.set(&w.soonest, w.pod, due) }

// set keeps the earliest time that is still to come: the attempt that follows sets the next.
func (k *Waker) set(a *alarm, pod *v1.Pod, due time.Time) {
	now := k.clock.Now()
	if a.due.After(now) && !due.Before(a.due) {
		return
	}
	a.stop()
	a.due, a.timer = due, k.clock.AfterFunc(due.Sub(now), func() { k.wake(pod) })
}
