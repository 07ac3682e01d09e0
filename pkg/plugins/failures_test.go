package plugins_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func capture(box *sandboxtest.Box, verbosity int) *strings.Builder {
	log := &strings.Builder{}
	box.Ctx = klog.NewContext(box.Ctx, textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log), textlogger.Verbosity(verbosity))))
	return log
}

func TestPanicFailsOnlyThatPodsAttempt(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1")})
	log := capture(box, 0)
	before, err := testutil.GetCounterMetricValue(metrics.Panics)
	require.NoError(t, err)

	// No topology can be made without a zone key.
	keys := box.Settings.ZoneKeys
	box.Settings.ZoneKeys = nil
	_, err = box.Try(box.Ctx, home.Pod("first"), sandbox.Ours)
	require.ErrorContains(t, err, "internal error in zonal-scheduler")
	require.Contains(t, log.String(), "reach.NewTopology")
	after, err := testutil.GetCounterMetricValue(metrics.Panics)
	require.NoError(t, err)
	require.Equal(t, before+1, after)

	box.Settings.ZoneKeys = keys
	require.Equal(t, "a1", box.Schedule(home.Pod("second")).Node)
}

// Upstream calls filters from worker goroutines, where a panic would end the process.
func TestEachFilterAndTheDiagnosisRecoverByThemselves(t *testing.T) {
	set := f.Parallel(home.StatefulSet("db", 2, f.Zonal, f.Spread("db", f.Host, v1.DoNotSchedule), f.With(f.Annotation(names.MaxPerNodeAnnotation, "1"))))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2"), home.Disks("db", "aa")}, set)
	pod, fw := f.Replica(set, 0), box.Framework(sandbox.Ours)
	box.Add(pod)
	for _, plugin := range []string{names.VolumeZonePin, names.VolumeZoneSpread, names.ZonalTopologySpread, names.PlacementLimits} {
		state := framework.NewCycleState()
		_, status := box.PreFilter(box.Ctx, state, pod, sandbox.Ours)
		require.True(t, status.IsSuccess())
		state.SetSkipFilterPlugins(sets.New(fw.ListPlugins().Names()...).Delete(plugin))
		require.ErrorContains(t, fw.RunFilterPlugins(box.Ctx, state, pod, nil).AsError(), "internal error", plugin)
	}

	trial := box.Schedule(home.Pod("large", f.CPU("9")))
	trial.Statuses = nil
	require.Equal(t, diagnosis.Undetermined, trial.Diagnose(box.Ctx).Cause)
}

func TestPluginsRefuseToRunWithoutOurCycle(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1")})
	_, status, _ := box.Framework(sandbox.Ours).RunPreFilterPlugins(box.Ctx, framework.NewCycleState(), home.Pod("web"))
	require.ErrorIs(t, status.AsError(), cycle.ErrNotInstalled)
}

func TestVerboseLogSaysWhyAPodWentWhereItDid(t *testing.T) {
	set := f.Parallel(home.StatefulSet("db", 2, f.Zonal, f.Apart("db", f.Zone)))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), home.Disks("db", "-a")}, set, home.Claim("data-db-0", f.Zonal))
	log := capture(box, 4)
	box.Schedule(f.Replica(set, 0))
	require.Regexp(t, `"Placement decided" pod="home/db-0" node="b1" group="StatefulSet db" .*zones=\["zone-b","zone-a unevenness=1 .*seats=\["home/db-1 \(firm\)"\]`, log.String())
	box.Schedule(f.Replica(set, 1))
	require.Contains(t, log.String(), `home=["data-db-1 in zone-a"]`)
}
