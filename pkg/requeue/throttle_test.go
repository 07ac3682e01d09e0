package requeue

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// storm retries pods that always fail, and that an event queues again at once, as a scheduler with nothing else to do would.
func storm(pods []*v1.Pod, cost, length time.Duration) (busy time.Duration, attempts map[types.UID]int) {
	queue := make(chan *v1.Pod, 2*len(pods))
	enqueue := func(pod *v1.Pod) { queue <- pod }
	over := false
	throttle := NewThrottle(enqueue, func(*v1.Pod) bool { return !over })
	defer func() {
		throttle.mu.Lock()
		over = true
		throttle.mu.Unlock()
		time.Sleep(time.Minute)
	}()
	for _, pod := range pods {
		enqueue(pod)
	}
	attempts = map[types.UID]int{}
	for start := time.Now(); time.Since(start) < length; {
		if pod := <-queue; throttle.Admit(pod, time.Now(), func() {}) {
			began := time.Now()
			time.Sleep(cost)
			throttle.Charge(began)
			busy, attempts[pod.UID] = busy+cost, attempts[pod.UID]+1
			enqueue(pod)
		}
	}
	return busy, attempts
}

func TestFailingRetriesTakeHalfOfTheTimeAndAllGetTheirTurn(t *testing.T) {
	for _, cost := range []time.Duration{time.Millisecond, 50 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			pods := []*v1.Pod{{UID: "lowly"}}
			for i := range 500 {
				pods = append(pods, &v1.Pod{UID: types.UID(fmt.Sprint(i)), Spec: v1.PodSpec{Priority: new(int32(10))}})
			}
			busy, attempts := storm(pods, cost, time.Minute)
			require.InDelta(t, 0.5, busy.Minutes(), 0.03)
			require.Len(t, attempts, len(pods))
			require.InDelta(t, attempts["0"], attempts["lowly"], 2)
		})
	}
}

func TestFewRetriesAreNotPostponed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewThrottle(nil, nil)
		for range 1000 {
			require.True(t, throttle.Admit(&v1.Pod{}, time.Now(), nil))
			began := time.Now()
			time.Sleep(10 * time.Millisecond)
			throttle.Charge(began)
			time.Sleep(11 * time.Millisecond)
		}
	})
}

func TestDeletedPodsDoNotHoldUpTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan *v1.Pod, 1)
		throttle := NewThrottle(func(pod *v1.Pod) { woken <- pod }, func(pod *v1.Pod) bool { return pod.UID == "last" })
		throttle.Charge(time.Now().Add(-2 * burst))
		for i := range 1000 {
			require.False(t, throttle.Admit(&v1.Pod{UID: types.UID(fmt.Sprint(i))}, time.Now(), func() {}))
		}
		start := time.Now()
		require.False(t, throttle.Admit(&v1.Pod{UID: "last"}, time.Now(), func() {}))
		require.True(t, throttle.Admit(<-woken, time.Now(), nil))
		require.Less(t, time.Since(start), 2*burst)
		time.Sleep(time.Second)
	})
}

func TestRetriesKeepTheQueuesOrderOfPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan *v1.Pod, 200)
		throttle := NewThrottle(func(pod *v1.Pod) { woken <- pod }, func(*v1.Pod) bool { return true })
		quiet := time.Now().Add(-time.Hour)
		throttle.Charge(time.Now().Add(-2 * burst))
		require.True(t, throttle.Admit(&v1.Pod{}, quiet, nil), "its first retry of this stretch")

		postpone := func(name string, priority int32) {
			require.False(t, throttle.Admit(&v1.Pod{UID: types.UID(name), Spec: v1.PodSpec{Priority: &priority}}, time.Now(), func() {}))
		}
		for i := range 100 {
			postpone(fmt.Sprint("high-", i), 10)
		}
		postpone("low", 0)
		postpone("highest", 20)
		var order []types.UID
		for range 102 {
			pod := <-woken
			require.True(t, throttle.Admit(pod, time.Now(), nil))
			order = append(order, pod.UID)
		}
		require.Equal(t, types.UID("low"), order[101])
		require.LessOrEqual(t, slices.Index(order, "highest"), podsPerTurn)
		time.Sleep(time.Second)
	})
}
