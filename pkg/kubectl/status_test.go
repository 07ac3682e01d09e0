package kubectl

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestStatusShowsTheGridAndEachRisk(t *testing.T) {
	released := ns.Reserved("data-db-9", f.Zonal, nil)
	released.Spec.ClaimRef.UID, released.Status.Phase = "earlier", v1.VolumeReleased
	objects := append(shop(), released, f.Node("b1", f.Cordoned))
	expect(t, objects, "status", ExitFindings,
		`statefulset/db +2 running +1 running, 1 dormant +-`, `zone-c +1 +20`,
		`MajorityInOneZone: StatefulSet db.*\n.*zone-a, which holds 2 of its 3.*rebuild db-1 in zone-c`,
		`CannotReturn: Pod db-2.*\n.*b1 is cordoned`, `ReleasedVolume: .*data-db-9`)
	expect(t, shop(), "status -o yaml", ExitFindings, `kind: RolloutDeadlock`, `rebuild:\n +- db-1`)
	expect(t, shop(), "status -n other", ExitFine, "Nothing is at risk")
}

func TestStatusKnowsThatStockWouldRefuseAReturn(t *testing.T) {
	spread := f.Spread("db", f.Zone, v1.DoNotSchedule)
	expect(t, shop(spread, f.Scheduler(v1.DefaultSchedulerName)), "status", ExitFindings, `CannotReturn: Pod db-0.*\n.*TopologySpread`)
	require.NotContains(t, expect(t, shop(spread), "status", ExitFindings), "CannotReturn")
}

func TestStatusAdvisesARebuildOnlyWhereItIsNeededAndHelps(t *testing.T) {
	regional := slices.Concat(shop(), f.Nodes("d1"), ns.Disk("data-db-0", f.Where(f.Zone, "zone-a", "zone-d")))
	require.NotContains(t, expect(t, regional, "status", ExitFindings, "move db-0 to zone-d.*only the pod"), "rebuild")
	for _, closed := range []f.NodeOption{f.Cordoned, f.Tainted("gpu", v1.TaintEffectNoSchedule)} {
		expect(t, append(shop(), f.Node("c1", closed)), "status", ExitFindings, "no rebuild would help")
	}
	grouped := f.With(f.Label(names.GroupLabel, "all"))
	arbiter := ns.Pod("arbiter", grouped, f.On("b1"))
	arbiter.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	output := expect(t, append(shop(grouped), arbiter, f.Node("c1", f.Tainted("small", v1.TaintEffectNoSchedule))), "status", ExitFindings, "move arbiter to zone-c")
	require.NotContains(t, output, "rebuild db")
}
