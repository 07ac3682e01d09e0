package kubectl

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestSimulateSaysWhichClaimsAreDeleted(t *testing.T) {
	set := ns.StatefulSet("db", 3, f.Zonal)
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	objects := database(set, "a1 b1 c1")
	find[*v1.PersistentVolume](objects, "shop-data-db-2").Spec.PersistentVolumeReclaimPolicy = v1.PersistentVolumeReclaimDelete
	expect(t, objects, "simulate --scale sts/db=1", ExitFindings, "data-db-1 is deleted.*retained", "data-db-2 is deleted.*Retain before", "Verdict: 2 claims are deleted")

	unstated := set.DeepCopy()
	unstated.Spec.Replicas = nil
	expect(t, objects, "simulate --apply "+dump(t, unstated), ExitFine, "its replicas stay")
	set.Annotations = map[string]string{v1.LastAppliedConfigAnnotation: `{"spec": {"replicas": 3}}`}
	expect(t, objects, "simulate --apply "+dump(t, unstated), ExitFindings, "2 claims are deleted")

	find[*v1.PersistentVolumeClaim](objects, "data-db-2").DeletionTimestamp = new(metav1.Now())
	expect(t, objects, "simulate --drain c1", ExitFindings, "Verdict: 1 claim is deleted")
}

func TestUpgradeFindsTheDataThatNoDrainShows(t *testing.T) {
	const key = "openebs.io/nodeid"
	byID := pool("", func(node string) f.Place { return f.Where(key, "id-"+node) })
	for _, node := range []string{"a1", "b1", "c1"} {
		byID = append(byID, f.Node(node, inPool, f.NodeLabel(key, "id-"+node)))
	}
	expect(t, byID, upgrade, ExitFindings, "db-0 is stranded.*data-db-0")

	objects := append(pool("a1 a2 b1 b2 c1 c2", zonal), ns.Disk("backup", f.OnNode("b2"))...)
	directory := find[*v1.PersistentVolume](objects, "shop-data-db-0")
	directory.Spec.NodeAffinity, directory.Spec.PersistentVolumeSource = nil, v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/data"}}
	expect(t, objects, upgrade, ExitFindings, "db-0 is stranded when a1.*data-db-0", "backup is stranded when b2")
}

func TestSimulateKnowsThatAReadWriteOnceDiskHoldsUpARollout(t *testing.T) {
	pod := sandbox.BoundTo(ns.Pod("wiki-1-x", f.Mounts("uploads"), f.Revision("wiki", "1")), "a1")
	objects := slices.Concat(f.Classes(), f.Nodes("a1 a2"), ns.Disk("uploads", f.InZone("a")), []runtime.Object{ns.Deployment("wiki", 1, f.Mounts("uploads")), pod})
	next := ns.Deployment("wiki", 1, f.Mounts("uploads"), f.CPU("2"))
	require.NotContains(t, expect(t, objects, "simulate --apply "+dump(t, next), ExitFindings, "a2 .*Waiting.*ReadWriteOnce volume of claim uploads"), "Removed")
	next.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	expect(t, objects, "simulate --apply "+dump(t, next), ExitFine)
}

func TestSimulateSeesAMajorityLostDuringARollout(t *testing.T) {
	set := f.Parallel(ns.StatefulSet("db", 3, f.Zonal))
	objects := append(database(set, "a1 b1 c1"), unready(set, 0, "a1"))
	expect(t, objects, "simulate --apply "+dump(t, f.Parallel(ns.StatefulSet("db", 3, f.Zonal, f.CPU("2")))), ExitFindings, "loses its majority during its rollout: 1 of 3")
}

func TestSimulateCountsABudgetAsItsControllerWould(t *testing.T) {
	budget := allowsDown("db", 1)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 5, DesiredHealthy: 4}
	objects := append(database(ns.StatefulSet("db", 5, f.Zonal), "a1 b1 c1 a2 b2"), budget)
	expect(t, objects, "simulate --scale sts/db=3 --drain a1", ExitFine, "db-0 +a1 +a2")

	budget.Status = policyv1.PodDisruptionBudgetStatus{Conditions: []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason}}}
	expect(t, objects, "simulate --drain a1", ExitFindings, "db-0 blocks.*cannot count")
}

func TestSimulateNamesUnknownFieldsAndKeepsTheRestOfANode(t *testing.T) {
	file := filepath.Join(t.TempDir(), "node.yaml")
	require.NoError(t, os.WriteFile(file, []byte("apiVersion: v1\nkind: Node\nmetadata: {name: c1, labels: {pool: db}}\nspec: {taint: []}\n"), 0o600))
	objects := append(shop(), ns.Pod("new", f.NodeSelector("pool", "db")))
	expect(t, objects, "simulate --apply "+file, ExitFine, `new +- +c1 +zone-c`, `unknown field "spec.taint" in Node c1`, "Verdict: 1 field is unknown")
}
