package kubectl

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var theirs = f.Scheduler(v1.DefaultSchedulerName)

func TestSimulateUsesTheDefaultSchedulersScores(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1 a2 b1 c1"))
	chart := " --apply " + dump(t, ns.StatefulSet("db", 3, f.Zonal, theirs))
	// Each pod has a tie, and none changes the layout.
	require.NotContains(t, expect(t, objects, "simulate"+chart, ExitFine, "Verdict: nothing found"), "may also be")

	busy := append(objects, sandbox.BoundTo(ns.Pod("hog", f.CPU("7")), "c1"))
	expect(t, busy, "simulate"+chart, ExitFindings, `db-2 +- +c1 .*may also be zone-a`, "db in shop may get 2 of its 3 members in one zone")
	expect(t, append(objects, f.Node("c1", f.Tainted("spot", v1.TaintEffectPreferNoSchedule))), "simulate"+chart, ExitFindings,
		"db in shop gets 2 of its 3 members in zone-a", "Verdict: 1 group comes to depend on one zone")
	expect(t, busy, "simulate --apply "+dump(t, ns.StatefulSet("db", 3, f.Zonal)), ExitFine, "Verdict: nothing found")
}

func TestSimulateSaysWhereAZoneIsNotDetermined(t *testing.T) {
	large := slices.Concat(f.Classes(), f.Nodes(f.Numbered("a", 40)+f.Numbered("b", 40)+f.Numbered("c", 40)))
	chart := " --apply " + dump(t, ns.StatefulSet("db", 3, f.Zonal, theirs))
	expect(t, large, "simulate"+chart, ExitFindings, `db-2 .*Placed \(may also be zone-. or zone-.\)`, "may get 3 of its 3 members in one zone", "Verdict: .*2 pods' zones are not determined")
	expect(t, large, "simulate -o json"+chart, ExitFindings, `"undetermined": true,\s+"otherZones": \[`)
	spread := ns.StatefulSet("db", 3, f.Zonal, theirs, f.Spread("db", f.Zone, v1.DoNotSchedule))
	expect(t, large, "simulate --apply "+dump(t, spread), ExitFine, "Verdict: nothing found")
}

func TestSimulateMentionsAMajorityThatNoLayoutAvoids(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1 b1 c1"))
	expect(t, objects, "simulate --apply "+dump(t, ns.StatefulSet("db", 4, f.Zonal)), ExitFine, "gets 2 of its 4 members .*No layout of that many does better")
}

func TestSimulateLeavesAnImmediateVolumesZoneToItsProvisioner(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1 b1 c1"))
	chart := " --apply " + dump(t, ns.StatefulSet("db", 3, f.Immediate))
	expect(t, objects, "simulate"+chart, ExitFindings, "db-0 .*may also be zone-b or zone-c", "db-2 .*may also be", "may get 3 of its 3 members")
	expect(t, append(objects, f.Node("c1", f.Cordoned)), "simulate"+chart, ExitFindings, "db-0 .*Contested.*Pending if its volume is made in zone-c")
	shared := ns.Bind(ns.Reserved("share", f.Immediate, nil))
	expect(t, append(objects, shared...), "simulate"+chart, ExitFine, "Verdict: nothing found")
}

// A member fills its node, and restarts while another pod waits for room.
func TestSimulateLetsPendingPodsCompeteForFreedRoom(t *testing.T) {
	restart := func(scheduler f.PodOption, queued *v1.Pod, code int, patterns ...string) string {
		t.Helper()
		db := ns.StatefulSet("db", 1, f.Zonal, f.CPU("6"), scheduler)
		objects := slices.Concat(f.Classes(), f.Nodes("a1"), ns.Disks("db", "a"), []runtime.Object{db, sandbox.BoundTo(f.Replica(db, 0), "a1"), queued})
		next := db.DeepCopy()
		next.Spec.Template.Labels["version"] = "2"
		return expect(t, objects, "simulate --apply "+dump(t, next), code, patterns...)
	}
	ours := f.With()
	restart(theirs, ns.Pod("batch", f.CPU("4"), theirs), ExitFindings, `db-0 .*Pending \(updated; it runs if a tie or a race`, `batch .*Contested`)
	restart(ours, ns.Pod("batch", f.CPU("4"), theirs, f.PriorityValue(1)), ExitFindings, `db-0 .*Pending \(updated\)`, `batch .*Placed \(was Pending before\)`)
	require.NotContains(t, restart(ours, ns.Pod("batch", f.CPU("4"), theirs), ExitFine, `db-0 .*Placed`, "Holds keep"), "batch")
	require.NotContains(t, restart(ours, ns.Pod("batch", f.CPU("4")), ExitFine, `db-0 .*Placed`), "batch")
}

func TestSimulateKnowsThatADrainedPodCanOutrunAMember(t *testing.T) {
	db := ns.StatefulSet("db", 1, f.Zonal, f.CPU("3"))
	objects := slices.Concat(f.Classes(), ns.Disks("db", "a"), []runtime.Object{
		f.Node("a1"), f.Node("a2", f.CPUs(4)), db, sandbox.BoundTo(f.Replica(db, 0), "a1"), sandbox.BoundTo(ns.Pod("web-1-x", f.CPU("3"), f.Revision("web", "1")), "a1"),
	})
	expect(t, objects, "simulate --drain a1", ExitFindings, `db-0 .*Contested`, `web-1-x .*Pending \(it runs if`)
}

func TestSimulateGivesANewNodeToThePendingPodsInQueueOrder(t *testing.T) {
	since := func(second int64, pod *v1.Pod) *v1.Pod {
		pod.CreationTimestamp = metav1.Unix(second, 0)
		return pod
	}
	objects := []runtime.Object{f.Node("a1", f.CPUs(1)), since(2, ns.Pod("late", f.CPU("8"))), since(1, ns.Pod("older", f.CPU("8")))}
	grow := "simulate --apply " + dump(t, f.Node("a2"))
	require.NotContains(t, expect(t, objects, grow, ExitFine, "older +- +a2"), "late")
	require.NotContains(t, expect(t, append(objects, since(3, ns.Pod("urgent", f.CPU("8"), f.PriorityValue(1)))), grow, ExitFine, "urgent +- +a2"), "older")
}

func TestSimulateGoesOnWithAStatefulSetWhosePendingPodGetsRoom(t *testing.T) {
	db := ns.StatefulSet("db", 2, "", f.CPU("8"))
	expect(t, []runtime.Object{f.Node("a1", f.CPUs(1)), db, f.Replica(db, 0)}, "simulate --apply "+dump(t, f.Node("a2")), ExitFindings, "db-0 +- +a2", "db-1 stays Pending")
}

func TestSimulatePreparesThePendingPodsClaimsForANewClass(t *testing.T) {
	claim := ns.Claim("data", "")
	claim.Spec.StorageClassName = nil
	objects := []runtime.Object{f.Node("a1"), claim, ns.Pod("db", f.Mounts("data"))}
	expect(t, objects, "simulate --apply "+dump(t, f.Classes()[0]), ExitFine, "db +- +a1")
}

func TestSimulateFindsATieThatLeavesAnotherPodWithoutRoom(t *testing.T) {
	objects := f.Nodes("a1 b1")
	pods := dump(t, ns.Pod("anywhere", f.CPU("5")), ns.Pod("choosy", f.CPU("5"), f.NodeSelector(f.Zone, "zone-b")))
	first := expect(t, objects, "simulate --apply "+pods, ExitFindings, `anywhere .*Placed`, `choosy .*Contested`, "Verdict: 1 pod may stay Pending")
	require.Equal(t, first, expect(t, objects, "simulate --apply "+pods, ExitFindings))
}
