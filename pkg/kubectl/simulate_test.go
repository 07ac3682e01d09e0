package kubectl

import (
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestSimulateFindsWhatBlocksADrain(t *testing.T) {
	budget := &policyv1.PodDisruptionBudget{
		Namespace: string(ns), Name: "db",
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects("db"), MaxUnavailable: new(intstr.FromInt32(1))},
	}
	job := f.ControlledBy("batch/v1", "Job", "batch")
	objects := append(shop(), budget,
		ns.Pod("pinned", f.On("a1"), f.With(job, f.Annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))),
		ns.Pod("precious", f.On("a1"), f.With(job, f.Annotation("karpenter.sh/do-not-disrupt", "true"))),
		ns.Pod("daemon", f.On("a1"), f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent"))))
	output := expect(t, objects, "simulate --drain a1", ExitFindings, "db-0 stays Pending: NodesCordoned",
		"db-1 blocks the drain of a1: PodDisruptionBudget db", "pinned blocks.*safe-to-evict", "precious blocks.*do-not-disrupt", "No nodes are added")
	require.NotContains(t, output, "daemon")
}

func TestSimulateLosingAZone(t *testing.T) {
	expect(t, shop(), "simulate --lose-zone zone-a", ExitFindings, "db-0 stays Pending: VolumeZoneHasNoNode", `db-1 .*Waiting`, "StatefulSet db in shop loses its majority: 1 of 3")
	require.NotContains(t, expect(t, shop(), "simulate --lose-zone zone-b", ExitFindings), "majority")
}

func TestSimulateLosingTheOnlyZone(t *testing.T) {
	pod := ns.Pod("task", f.On("a1"), f.With(f.ControlledBy("batch/v1", "Job", "task")))
	expect(t, []runtime.Object{f.Node("a1"), pod}, "simulate --lose-zone zone-a", ExitFindings, "the cluster has no node")
}

func TestSimulateRemakesPodsAsAdmissionWould(t *testing.T) {
	skewed := append(shop(f.Spread("db", f.Zone, v1.DoNotSchedule), f.Scheduler(v1.DefaultSchedulerName)), f.Node("a2"))
	expect(t, skewed, "simulate --drain a1", ExitFindings, "db-1 stays Pending: TopologySpread")
	optedIn := ns.Object()
	optedIn.Labels = map[string]string{names.EnabledLabel: "true"}
	expect(t, append(skewed, optedIn), "simulate --drain a1", ExitFine, `db-1 +a1 +a2`)

	withSidecar := sandbox.BoundTo(f.Replica(ns.StatefulSet("db", 3, f.Zonal), 2, f.CPU("3")), "b1")
	expect(t, append(shop(), withSidecar, f.Node("b2", f.CPUs(2))), "simulate --drain b1", ExitFindings, "db-2 stays Pending")
}

func TestSimulateKnowsThatAnUnreadyPodHoldsUpItsStatefulSet(t *testing.T) {
	crashing := sandbox.BoundTo(f.Replica(ns.StatefulSet("db", 3, f.Zonal), 0), "a1")
	crashing.Status.Conditions[0].Status = v1.ConditionFalse
	expect(t, append(shop(), crashing, f.Node("b2")), "simulate --drain b1", ExitFindings, `db-2 .*Waiting.*db-0`, "db in shop loses its majority: 1 of 3")
}

func TestSimulateAFixToAPendingReplica(t *testing.T) {
	broken, fixed := ns.StatefulSet("db", 3, f.Zonal, f.CPU("99")), ns.StatefulSet("db", 3, f.Zonal)
	objects := append(shop(), broken, f.Replica(broken, 2))
	expect(t, objects, "simulate --apply "+dump(t, fixed), ExitFindings, `db-2 .*Waiting.*ready or deleted`)
	expect(t, append(shop(), f.Replica(fixed, 2, f.Gated)), "simulate --apply "+dump(t, ns.StatefulSet("db", 3, f.Zonal, f.CPU("2"))), ExitFindings, `db-2 .*Waiting`)
	f.Parallel(broken)
	expect(t, objects, "simulate --apply "+dump(t, f.Parallel(fixed)), ExitFine, `db-0 .*Placed \(updated\)`, `db-2 .*Placed \(updated\)`)
}

func TestSimulateKeepsWhatAManifestDoesNotState(t *testing.T) {
	restarted := f.With(f.Annotation("kubectl.kubernetes.io/restartedAt", "noon"))
	db, web := ns.StatefulSet("db", 3, f.Zonal), ns.Deployment("web", 3, f.Apart("web", f.Host))
	db.Spec.Replicas, web.Spec.Replicas = nil, nil
	expect(t, shop(restarted), "simulate --apply "+dump(t, db, web), ExitFine, "No pod moves")
	db.Name = "new"
	require.NotContains(t, expect(t, shop(), "simulate --apply "+dump(t, db), ExitFine, "new-0"), "new-1")
}

func TestSimulateSaysWhichKindsItSkips(t *testing.T) {
	job := &batchv1.Job{Name: "load"}
	expect(t, shop(), "simulate --apply "+dump(t, ns.Object(), job), ExitError, "nothing here can be simulated")
	expect(t, shop(), "simulate --apply "+dump(t, ns.Pod("new"), job), ExitFine, "kind Job .*not simulated")
	expect(t, shop(), "simulate --apply "+dump(t, f.Classes()[0], &v1.ConfigMap{}), ExitFine, "No pod moves")
}

func TestSimulateBindsAFreeVolumeThatHasNoClassObject(t *testing.T) {
	manifest := dump(t, ns.StatefulSet("kv", 1, "manual"), f.Volume("spare", "manual", f.InZone("c")))
	expect(t, f.Nodes("a1 b1 c1"), "simulate --apply "+manifest, ExitFine, `kv-0 +- +c1`)
}
