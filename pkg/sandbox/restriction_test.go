package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func TestANewVolumeIsRestrictedLikeTheNewestOfItsClass(t *testing.T) {
	const ns f.Namespace = "shop"
	box := sandboxtest.New(t, append(f.Classes(), f.Node("a1"))...)
	nextKey := func(name string) string {
		box.Add(ns.Claim(name, f.Zonal))
		require.NoError(t, box.BindClaims(t.Context(), ns.Pod(name, f.Mounts(name)), f.Node("a1")))
		return box.Index.Volumes.Locate(box.Claim(string(ns), name)).Demands()[0][0].Key
	}
	volume := func(name, class string, place f.Place, second int64) *v1.PersistentVolume {
		volume := ns.Reserved(name, class, place)
		volume.CreationTimestamp = metav1.Unix(second, 0)
		box.Add(volume)
		return volume
	}
	volume("other", "manual", f.OnNode("a1"), 9)
	require.Equal(t, f.Zone, nextKey("first"))
	volume("old", f.Zonal, f.InZone("a"), 1)
	require.Equal(t, f.DriverZone, nextKey("second"))
	newest := volume("new", f.Zonal, f.OnNode("a1"), 2)
	require.Equal(t, f.DriverNode, nextKey("third"))
	box.Delete(newest)
	require.Equal(t, f.DriverZone, nextKey("fourth"))
}
