package skew_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

// counts returns what the pod's first constraint counts, by domain.
func counts(t *testing.T, box *sandboxtest.Box, pod *v1.Pod) map[string]int {
	view := box.View(pod)
	census, err := skew.Of(view, view.SpreadConstraints)[0].Census(true)
	require.NoError(t, err)
	named := map[string]int{}
	for domain, count := range census.In {
		if count > 0 {
			named[census.Domains.Names[domain]] = int(count)
		}
	}
	return named
}

func TestAbsentMembersCountOnTheKeysThatTheirVolumesFix(t *testing.T) {
	set := ns.StatefulSet("db", 4, f.Zonal)
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2 b1 b2"), ns.Disks("db", "aa--b"), ns.Disk("data-db-2", f.OnNode("b1"))},
		set, f.Replica(set, 0, f.On("a2")), ns.Claim("data-db-3", f.Zonal))
	require.Equal(t, map[string]int{"zone-a": 2, "zone-b": 1}, counts(t, box, f.Replica(set, 3, f.Spread("db", f.Zone, v1.DoNotSchedule))))
	require.Equal(t, map[string]int{"a2": 1, "b1": 1}, counts(t, box, f.Replica(set, 3, f.Spread("db", f.Host, v1.DoNotSchedule))))

	stranger := ns.Pod("client", f.Spread("db", f.Zone, v1.DoNotSchedule))
	require.Equal(t, map[string]int{"zone-a": 2, "zone-b": 1}, counts(t, box, stranger))
	box.Clock.Step(box.Settings.SeatTimeout)
	require.Equal(t, map[string]int{"zone-a": 1}, counts(t, box, stranger), "seats lapse for another group")
}

func TestBrokerCountsOnlyIfWeSawItLeave(t *testing.T) {
	seen := ns.Broker(0, f.On("a1"))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), ns.Disks("kafka", "ab")}, seen, ns.Claim("data-kafka-2", f.Zonal))
	box.Delete(seen)
	pod := ns.Broker(2, f.Spread("kafka", f.Zone, v1.DoNotSchedule))
	require.Equal(t, map[string]int{"zone-a": 1}, counts(t, box, pod))
	box.Clock.Step(box.Settings.DormantAfter)
	require.Empty(t, counts(t, box, pod))
}

func TestOnlyASoftConstraintOverlooksTheOutgoingRevision(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1 c1")}, ns.Deployment("web", 3), ns.Pod("old", f.Revision("web", "1"), f.On("a1")),
		ns.Pod("new", f.Revision("web", "2"), f.On("b1")), ns.Pod("canary", f.Revision("canary", "1"), f.With(f.Label(f.App, "web")), f.On("c1")))
	next := func(when v1.UnsatisfiableConstraintAction) *v1.Pod {
		return ns.Pod("next", f.Revision("web", "2"), f.Spread("web", f.Zone, when))
	}
	require.Equal(t, map[string]int{"zone-b": 1, "zone-c": 1}, counts(t, box, next(v1.ScheduleAnyway)))
	require.Equal(t, map[string]int{"zone-a": 1, "zone-b": 1, "zone-c": 1}, counts(t, box, next(v1.DoNotSchedule)))
}
