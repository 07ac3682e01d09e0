package limits_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

func TestCapsCountPresentMembersAndSeatsThatBlock(t *testing.T) {
	leaving := ns.Broker(1, f.On("b1"))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2 b1 b2 c1"), ns.Disks("kafka", "a"), ns.Disk("data-kafka-1", f.OnNode("b1"))},
		ns.Broker(0, f.On("a1")), leaving, ns.Claim("data-kafka-2", f.Zonal))
	box.Delete(leaving)
	refusals := func(caps limits.Caps, options ...f.PodOption) map[string]string {
		view, refused := box.View(ns.Broker(2, options...)), map[string]string{}
		tally := limits.Count(view, caps)
		for position, node := range view.Nodes {
			if reason := tally.Refusal(position, limits.Freed{}); reason != "" {
				refused[node.Node().Name] = reason
			}
		}
		return refused
	}
	perNode, onlyPresent := limits.Caps{PerNode: 1}, map[string]string{"a1": names.ReasonMaxPerNode}
	require.Equal(t, map[string]string{"a1": names.ReasonMaxPerNode, "b1": names.ReasonSeatKept}, refusals(perNode))
	require.Equal(t, map[string]string{"a1": names.ReasonMaxPerZone, "a2": names.ReasonMaxPerZone, "b1": names.ReasonSeatKept, "b2": names.ReasonSeatKept},
		refusals(limits.Caps{PerZone: 1}))
	require.Empty(t, refusals(limits.Caps{PerNode: 2, PerZone: 2}))
	require.Equal(t, onlyPresent, refusals(perNode, f.PriorityValue(1)), "a seat never blocks a higher priority")
	box.Clock.Step(box.Settings.DormantAfter)
	require.Equal(t, onlyPresent, refusals(perNode))
}

func TestCapsAreLiftedWhereTheVolumeLeavesNoChoice(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), ns.Disks("kafka", "a"), ns.Disk("data-kafka-1", f.OnNode("b1"))})
	both := limits.Caps{PerNode: 1, PerZone: 1}
	require.Equal(t, limits.Caps{PerNode: 1}, limits.Count(box.View(ns.Broker(0)), both).Caps)
	require.Nil(t, limits.Count(box.View(ns.Broker(1)), both))
}

func TestEachPreemptorOfAFullZoneEvictsOnePod(t *testing.T) {
	first := ns.Pod("first", f.PriorityValue(1000))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1", f.NodeLabel(names.ZonePodCapacityLabel, "3"))}, first,
		f.Terminating(ns.Pod("victim", f.On("a1"))), ns.Pod("low-1", f.On("a1")), ns.Pod("low-2", f.On("a1")))
	box.Index.Nominate(first, "a1")
	_, victims, err := box.Schedule(ns.Pod("second", f.PriorityValue(1000))).Preempt(box.Ctx)
	require.NoError(t, err)
	require.Len(t, victims, 1)
	require.Contains(t, victims[0].Name, "low")

	box.Add(f.Node("a2"))
	box.Add(ns.Pod("victim", f.On("a1")))
	box.Add(ns.Pod("low-2", f.On("a2")))
	node, victims, err := box.Schedule(ns.Pod("second", f.PriorityValue(1000))).Preempt(box.Ctx)
	require.NoError(t, err)
	require.Len(t, victims, 1, "before the first victim terminates")
	require.Equal(t, "a2", node)
}

func TestNominationCountsUntilTheAPIShowsIt(t *testing.T) {
	set := ns.StatefulSet("db", 2, "", f.With(f.Annotation(names.MaxPerZoneAnnotation, "1")))
	first := f.Replica(set, 0)
	box := sandboxtest.With(t, nil, f.Node("a1"), set, first)
	box.Index.Nominate(first, "a1")
	box.Index.Refresh(first)
	box.Refuses(f.Replica(set, 1), diagnosis.MaxPerZone)
	box.Index.Nominate(first, "")
	require.Equal(t, "a1", box.Schedule(f.Replica(set, 1)).Node)
}
