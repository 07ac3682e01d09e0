package requeue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

func TestWhenAPodIsWoken(t *testing.T) {
	const never = time.Hour
	start, pod := time.Now(), &v1.Pod{UID: "pod"}
	db, web := members.Ref{Name: "db"}, members.Ref{Name: "web"}
	firm := []seats.Seat{{Member: &members.Member{Group: db}, Firmness: seats.Firm}}
	timed := []seats.Seat{{Member: &members.Member{Group: db}, Firmness: seats.Timed, Until: start.Add(time.Minute)}}
	for name, c := range map[string]struct {
		play  func(*Waker)
		after time.Duration
	}{
		"a firm seat":                   {func(k *Waker) { k.Wait(pod, nil, firm) }, never},
		"a seat's time is up":           {func(k *Waker) { k.Wait(pod, nil, timed) }, time.Minute},
		"the seat's group changes":      {func(k *Waker) { k.Wait(pod, nil, timed); k.GroupChanged(db) }, backoffStep},
		"it changed during the attempt": {func(k *Waker) { k.GroupChanged(db); k.Wait(pod, nil, firm) }, backoffStep},
		"its own group changes":         {func(k *Waker) { k.Wait(pod, []members.Ref{web}, nil); k.GroupChanged(web) }, backoffStep},
		"another group changes":         {func(k *Waker) { k.GroupChanged(web); k.Wait(pod, nil, firm); k.GroupChanged(web) }, never},
		"a claim changed meanwhile":     {func(k *Waker) { k.NeedsChanged(pod.UID); k.Wait(pod, nil, nil) }, backoffStep},
		"it is nominated":               {func(k *Waker) { k.Wait(pod, nil, nil); k.AwaitVictims(pod.UID, "a1"); k.PodLeft("a2") }, never},
		"a victim has gone":             {func(k *Waker) { k.Wait(pod, nil, nil); k.AwaitVictims(pod.UID, "a1"); k.PodLeft("a1") }, nominatedRecheck},
		"a second attempt backs off":    {func(k *Waker) { k.Begin(pod); k.Wait(pod, nil, firm); k.GroupChanged(db) }, 2 * backoffStep},
		"a later attempt met no seat":   {func(k *Waker) { k.Wait(pod, nil, timed); k.Begin(pod); k.Wait(pod, nil, nil); k.GroupChanged(db) }, never},
		"it went during the attempt":    {func(k *Waker) { k.StoppedWaiting(pod.UID); k.Wait(pod, nil, timed) }, never},
	} {
		clock, woken := clocktesting.NewFakeClock(start), 0
		k := New(clock, func(*v1.Pod) { woken++ })
		k.Begin(pod)
		c.play(k)
		clock.Step(c.after - time.Millisecond)
		require.Zero(t, woken, name)
		clock.Step(time.Millisecond)
		require.Equal(t, c.after != never, woken == 1, name)

		k.StoppedWaiting(pod.UID)
		require.Zero(t, len(k.byPod)+len(k.byGroup)+len(k.byNode), "%s: the waker leaks", name)
	}
}

func TestWakeUpThatLedToNoAttemptBlocksNoLaterOne(t *testing.T) {
	clock, woken, pod := clocktesting.NewFakeClock(time.Now()), 0, &v1.Pod{}
	k := New(clock, func(*v1.Pod) { woken++ })
	k.Begin(pod)
	k.AwaitVictims(pod.UID, "a1")
	k.PodLeft("a1")
	k.NeedsChanged(pod.UID)
	clock.Step(backoffStep)
	k.NeedsChanged(pod.UID)
	clock.Step(time.Millisecond)
	require.Equal(t, 2, woken)
	clock.Step(nominatedRecheck)
	require.Equal(t, 3, woken)
}
