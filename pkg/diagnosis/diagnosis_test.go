package diagnosis_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

func TestSeatIsNamedWithItsClaimAndRule(t *testing.T) {
	for under, rule := range map[string]f.PodOption{
		"":                               f.CPU("5"),
		", under required anti-affinity": f.Apart("db", f.Zone),
		", under topology spread":        f.Spread("db", f.Zone, v1.DoNotSchedule),
		", under zonal-scheduler/max-per-zone: 1": f.With(f.Annotation(names.MaxPerZoneAnnotation, "1")),
	} {
		set := f.Parallel(ns.StatefulSet("db", 2, f.Zonal, rule))
		box := sandboxtest.With(t, [][]runtime.Object{ns.Disks("db", "a")}, f.Node("a1"), f.Node("b1", f.Tainted("pool", v1.TaintEffectNoSchedule)), set, ns.Claim("data-db-1", f.Zonal))
		trial := box.Schedule(f.Replica(set, 1))
		finding := trial.Diagnose(box.Ctx)
		require.Equal(t, diagnosis.SeatKept, finding.Cause, finding.String())
		require.Equal(t, "node a1 is kept for absent member db-0, with claim data-db-0 in zone-a"+under, finding.Evidence)
		require.NotContains(t, finding.Remedy, "claim", "it must not advise discarding the member's data")
	}
}

func TestSeatThatEndsSaysWhenAndKeepsItsWording(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, ns.StatefulSet("db", 1, f.Zonal, f.CPU("6")))
	end, pod := box.Clock.Now().Add(box.Settings.SeatTimeout), ns.Pod("web", f.CPU("3"))
	first := box.Refuses(pod, diagnosis.SeatKept)
	require.Contains(t, first.String(), "until "+end.UTC().Format(time.RFC3339))
	box.Clock.SetTime(end.Add(-time.Second))
	require.Equal(t, first, box.Refuses(pod, diagnosis.SeatKept))
	box.Clock.SetTime(end)
	require.Equal(t, "a1", box.Schedule(pod).Node)
}

func TestSeatIsNotBlamedWhereThePodWouldNotFitAnyway(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, ns.StatefulSet("db", 1, f.Zonal), ns.Pod("batch", f.On("a1"), f.CPU("6")))
	require.NotContains(t, box.Refuses(ns.Pod("web", f.CPU("3")), diagnosis.NodesFull).String(), "db-0")
}

func TestReservedVolumeSaysHowItDiffers(t *testing.T) {
	for says, change := range map[string]func(*v1.PersistentVolumeSpec){
		"storage 1Gi and the volume has 1G":                             func(s *v1.PersistentVolumeSpec) { s.Capacity[v1.ResourceStorage] = resource.MustParse("1G") },
		"accessModes [ReadWriteOnce] and the volume has [ReadOnlyMany]": func(s *v1.PersistentVolumeSpec) { s.AccessModes[0] = v1.ReadOnlyMany },
		"volumeMode Filesystem and the volume has Block":                func(s *v1.PersistentVolumeSpec) { s.VolumeMode = new(v1.PersistentVolumeBlock) },
		`volumeAttributesClassName "" and the volume has "gold"`:        func(s *v1.PersistentVolumeSpec) { s.VolumeAttributesClassName = new("gold") },
	} {
		volume := ns.Reserved("data", f.Zonal, f.InZone("a"))
		change(&volume.Spec)
		box, pod := sandboxtest.With(t, nil, f.Node("a1"), volume, ns.Claim("data", f.Zonal)), ns.Pod("db", f.Mounts("data"))
		require.Equal(t, "volume shop-data is reserved for claim data, but the claim asks for "+says, box.Refuses(pod, diagnosis.ReservedVolumeMismatch).Evidence)

		volume = volume.DeepCopy()
		volume.Spec.ClaimRef.Name = "another"
		box.Add(volume)
		require.Equal(t, "a1", box.Schedule(pod).Node, "the note's way to an empty volume")
	}
}

func TestListShowsAFewNamesInOrder(t *testing.T) {
	require.Equal(t, "a and b", diagnosis.List([]string{"b", "a", "b"}))
	require.Equal(t, "a, b, c and d", diagnosis.List([]string{"d", "c", "b", "a"}))
	require.Equal(t, "a, b, c and 2 others", diagnosis.List([]string{"e", "d", "c", "b", "a"}))
}
