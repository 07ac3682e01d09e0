package asking_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

// scaleUp has db-0 running on a1, db-1 absent from b1, and db-2 to place.
func scaleUp(t *testing.T, more []runtime.Object, options ...f.PodOption) (*sandboxtest.Box, *v1.Pod) {
	set := f.Parallel(ns.StatefulSet("db", 3, f.Local, append(options, f.With(f.Annotation(names.ZoneWaitAnnotation, "0s")))...))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), ns.Disk("data-db-0", f.OnNode("a1")), ns.Disk("data-db-1", f.OnNode("b1")), more},
		set, f.Replica(set, 0, f.On("a1")), ns.Claim("data-db-2", f.Local))
	box.Backlog.SetAutoscaler(true)
	return box, f.Replica(set, 2)
}

func TestSeatAsksForWhatStockWouldNotAdd(t *testing.T) {
	capped := f.With(f.Annotation(names.MaxPerNodeAnnotation, "1"))
	inStockTerms := func(pod *v1.PodTemplateSpec) {
		f.Spread("db", f.Host, v1.DoNotSchedule)(pod)
		pod.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(names.DerivedMinDomains))
	}
	onAnotherHost := &backlog.Request{Zones: []string{"zone-a", "zone-b"}, Avoid: []string{"a1", "b1"}, TakenBySiblings: []string{"a1"}, Alone: true, Most: 1}
	for name, c := range map[string]struct {
		options []f.PodOption
		more    []runtime.Object
		want    *backlog.Request
	}{
		"anti-affinity on the host": {options: []f.PodOption{f.Apart("db", f.Host)}, want: onAnotherHost},
		"anti-affinity on the zone": {options: []f.PodOption{f.Apart("db", f.Zone)}, want: &backlog.Request{
			Zones: []string{backlog.OtherZone}, OtherZones: backlog.OtherZones{NotIn: []string{"zone-a", "zone-b"}}, Alone: true, Most: 1,
		}},
		"room":                           {options: []f.PodOption{f.CPU("5")}, want: &backlog.Request{Zones: []string{"zone-a", "zone-b"}, Avoid: []string{"b1"}, Most: 1}},
		"a cap in stock terms":           {options: []f.PodOption{capped, inStockTerms}, want: onAnotherHost},
		"a cap that stock cannot see":    {options: []f.PodOption{capped}},
		"stock would not place it there": {options: []f.PodOption{f.Apart("db", f.Host)}, more: []runtime.Object{ns.Pod("filler", f.On("b1"), f.CPU("8"))}},
	} {
		t.Run(name, func(t *testing.T) {
			box, pod := scaleUp(t, c.more, c.options...)
			trial := box.Schedule(pod)
			require.Empty(t, trial.Node)
			got := trial.Ask()
			if got != nil {
				require.ElementsMatch(t, got.Avoid, got.AvoidedNodes)
				got.Group, got.AvoidedNodes = c.want.Group, nil
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestReturnAsksOnlyIfStockWouldRefuseIt(t *testing.T) {
	for disks, asks := range map[string]bool{"aa": true, "ba": false} {
		set := ns.StatefulSet("db", 2, f.Zonal, f.Spread("db", f.Zone, v1.DoNotSchedule))
		box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), ns.Disks("db", disks)},
			set, f.Replica(set, 0, f.On(disks[:1]+"1")), ns.Pod("filler", f.On("a1"), f.CPU("7500m")))
		box.Backlog.SetAutoscaler(true)
		request := box.Schedule(f.Replica(set, 1)).Ask()
		require.Equal(t, asks, request != nil && slices.Equal(request.Zones, []string{"zone-a"}), disks)
	}
}

func TestSeatLastsLongerWhileANodeIsOnItsWay(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Local, f.Apart("db", f.Host))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disk("data-db-1", f.OnNode("a1"))}, set, ns.Claim("data-db-0", f.Local))
	pod := f.Replica(set, 0)
	box.Refuses(pod, diagnosis.SeatKept)
	box.Clock.Step(6 * time.Minute)
	box.Add(f.Node("a2", f.Tainted(v1.TaintNodeNotReady, v1.TaintEffectNoSchedule), func(node *v1.Node) { node.CreationTimestamp = metav1.NewTime(box.Clock.Now()) }))
	require.Empty(t, box.Schedule(pod).Node)
	box.Clock.Step(5 * time.Minute)
	require.Equal(t, "a1", box.Schedule(pod).Node)
}
