package kubectl

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const upgrade = "simulate --upgrade pool=db"

var inPool = f.NodeLabel("pool", "db")

// pool has three members, on a1, b1 and c1.
func pool(nodes string, place func(node string) f.Place, options ...f.PodOption) []runtime.Object {
	db := ns.StatefulSet("db", 3, f.Zonal, options...)
	objects := slices.Concat(f.Classes(), f.Nodes(nodes, inPool), []runtime.Object{db})
	for i, node := range []string{"a1", "b1", "c1"} {
		objects = append(append(objects, sandbox.BoundTo(f.Replica(db, i), node)), ns.Disk(fmt.Sprint("data-db-", i), place(node))...)
	}
	return objects
}

func zonal(node string) f.Place { return f.InZone(node[:1]) }

func allowsDown(app string, n int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{Namespace: string(ns), Name: app, Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects(app), MaxUnavailable: new(intstr.FromInt32(n))}}
}

func TestUpgradeRefusesABadSelector(t *testing.T) {
	for flags, cause := range map[string]string{
		"--upgrade=":                  "needs a node label selector",
		"--upgrade pool=(":            "not a label selector",
		"--upgrade pool=none":         `"pool=none" matches no node`,
		"--upgrade a=b --upgrade c=d": "once",
	} {
		expect(t, shop(), "simulate "+flags, ExitError, cause)
	}
}

func TestUpgradeCountsSurgeNodesByZone(t *testing.T) {
	objects := append(pool("a1 a2 b1 b2 c1", zonal, f.CPU("4")), allowsDown("db", 1), sandbox.BoundTo(ns.Pod("web-1-x", f.CPU("5"), f.Revision("web", "1")), "b2"))
	output := expect(t, objects, upgrade, ExitFine, "zone-a +2 +0", "zone-b +2 +1", "zone-c +1 +1", "db-2 +c1 +c1-new", "1 stateless pod that moves",
		`Verdict: surge nodes are needed: 1 in zone-b, 1 in zone-c\.\n$`)
	require.NotContains(t, output, "web-1-x")
	expect(t, pool("a1 a2 b1 b2 c1 c2", zonal), upgrade, ExitFine, "Verdict: nothing found, and no surge nodes are needed")
}

func TestUpgradeSurgesForWhatPendingPodsTake(t *testing.T) {
	queued := func(name string) runtime.Object {
		return ns.Pod(name, f.CPU("8"), f.NodeSelector(f.Zone, "zone-a"), theirs)
	}
	objects := append(pool("a1 b1 c1", zonal, f.CPU("8")), queued("batch"))
	expect(t, objects, upgrade, ExitFindings, "zone-a +1 +more than 1")
	objects = append(objects, f.Node("a2", inPool), sandbox.BoundTo(ns.Pod("daemon", f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent"))), "a2"))
	expect(t, objects, upgrade, ExitFindings, "zone-a +2 +more than 2")
}

func TestUpgradeGivesAReplacementItsNodesTaintsAndDaemons(t *testing.T) {
	task := sandbox.BoundTo(ns.Pod("task", f.CPU("6"), f.With(f.ControlledBy("batch/v1", "Job", "task"))), "a1")
	daemon := sandbox.BoundTo(ns.Pod("agent", f.CPU("3"), f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent"))), "a1")
	expect(t, []runtime.Object{f.Node("a1", inPool, f.Cordoned, f.Tainted(v1.TaintNodeDiskPressure, v1.TaintEffectNoSchedule)), task}, upgrade, ExitFine)
	expect(t, []runtime.Object{f.Node("a1", inPool, f.Tainted("dedicated", v1.TaintEffectNoSchedule)), task}, upgrade, ExitFindings, "task is stranded.*NodesTainted")
	expect(t, []runtime.Object{f.Node("a1", inPool), task, daemon}, upgrade, ExitFindings, "task is stranded.*NodesFull")
}

func TestUpgradeNamesEveryStrandedMemberPastABlockedNode(t *testing.T) {
	objects := slices.Concat(pool("a1 b1 c1", f.OnNode), ns.Disk("data-db-3", f.OnNode("c1")), []runtime.Object{allowsDown("db", 1)})
	expect(t, objects, upgrade, ExitFindings, "db-0 is stranded when a1 is replaced: the data of data-db-0 goes with the node", "db-1 is stranded", "db-2 is stranded", "db-3 is stranded",
		"db-1 blocks the drain of b1: PodDisruptionBudget db", "db-2 blocks the drain of c1", "Verdict: 4 members are stranded; 2 blockers")
	var report simulate.Report
	require.NoError(t, json.Unmarshal([]byte(expect(t, objects, upgrade+" -o json", ExitFindings)), &report))
	require.Equal(t, "db", report.Blockers[0].Budget)
	require.Empty(t, report.LostMajority)
	require.Equal(t, simulate.Surge{Zone: "zone-a", Nodes: 1}, report.Upgrade.Zones[0])

	// Without the budget, db-1 and db-2 are not even made again.
	expect(t, pool("a1 b1 c1", f.OnNode), upgrade, ExitFindings, "Verdict: 3 members are stranded; 1 group loses its majority")
}

func TestUpgradeKnowsADriversOwnNameForANode(t *testing.T) {
	const key = "topology.example.org/instance"
	drivers := &storagev1.CSINode{Name: "a1", Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: f.Driver, NodeID: "i-123"}}}}
	objects := slices.Concat(pool("a1 b1 c1", zonal), ns.Disk("data-db-0", f.Where(key, "i-123")), []runtime.Object{drivers, f.Node("a1", inPool, f.NodeLabel(key, "i-123"))})
	expect(t, objects, upgrade, ExitFindings, "db-0 is stranded")
}

func TestUpgradeStrandsAPodThatNamesItsNode(t *testing.T) {
	for _, pin := range []f.PodOption{f.NodeSelector(f.Host, "a1"), f.On("a1")} {
		kv := ns.StatefulSet("kv", 1, "", pin)
		output := expect(t, append(f.Nodes("a1 a2", inPool), kv, sandbox.BoundTo(f.Replica(kv, 0), "a1")), upgrade, ExitFindings, "kv-0 is stranded when a1 is replaced")
		require.NotContains(t, output, "goes with the node")
	}
}

func TestUpgradeFindsTheSurgeBehindABudget(t *testing.T) {
	expect(t, append(pool("a1 b1 b2 c1 c2", zonal), allowsDown("db", 0)), upgrade, ExitFindings, "Verdict: 3 blockers stop a drain; surge nodes are needed: 1 in zone-a\\.")
}

func TestUpgradeSeesAMajorityLostOnTheWay(t *testing.T) {
	objects := append(shop(), f.Node("a1", inPool), f.Node("a2"))
	expect(t, objects, upgrade, ExitFindings, "db in shop loses its majority while a1 is drained: 1 of 3")
	expect(t, append(objects, allowsDown("db", 1)), upgrade, ExitFine)
	expect(t, objects, "simulate --drain a1 --scale deploy/web=0", ExitFine, "db in shop: it can bear to have 1 of 3 members ready")
}
