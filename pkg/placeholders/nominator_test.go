package placeholders

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

func TestNomineeCountsUntilASnapshotHasIt(t *testing.T) {
	nominated := &v1.Pod{UID: "db", Spec: v1.PodSpec{SchedulerName: v1.DefaultSchedulerName}, Status: v1.PodStatus{NominatedNodeName: "a1"}}
	bound := &v1.Pod{UID: "db", Spec: v1.PodSpec{SchedulerName: v1.DefaultSchedulerName, NodeName: "a1"}}
	run := func(name string, play func(t *testing.T, n *nominees, cached *bool)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cached := false
				n := &nominees{watch: newWatch(func() {}, func() {}), isCached: func(*v1.Pod) bool { return cached }}
				n.watch.update(nil, nominated)
				n.beginCycle()
				play(t, n, &cached)
				require.Empty(t, n.on("a1"))
				require.Empty(t, n.watch.justBound)
			})
		})
	}
	run("the watch hears first", func(t *testing.T, n *nominees, cached *bool) {
		n.watch.update(nominated, bound)
		n.beginCycle()
		require.Len(t, n.on("a1"), 1)
		require.False(t, n.countedTwice.Load())
		*cached = true
		n.beginCycle()
	})
	run("the cache hears during a cycle", func(t *testing.T, n *nominees, cached *bool) {
		*cached = true
		require.Len(t, n.on("a1"), 1)
		n.watch.update(nominated, bound)
		require.Len(t, n.on("a1"), 1)
		require.True(t, n.countedTwice.Load())
		n.beginCycle()
	})
	run("it is deleted", func(_ *testing.T, n *nominees, _ *bool) {
		n.watch.update(nominated, bound)
		n.watch.update(bound, nil)
	})
	run("no cycle follows", func(_ *testing.T, n *nominees, _ *bool) {
		n.watch.update(nominated, bound)
		time.Sleep(2 * watchLag)
	})
}
