package kubectl

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/runbook"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/status"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// lopsided has db at 2/1/0, and room in zone-c.
func lopsided(class string, options ...f.PodOption) []runtime.Object {
	return slices.Clip(append(database(ns.StatefulSet("db", 3, class, options...), "a1 a2 b1"), f.Node("c1")))
}

// plans checks the steps that rebalance prints, as in "AddNode db-1, Rebuild db-1", and that status advises no other rebuild.
func plans(t *testing.T, objects []runtime.Object, want string, patterns ...string) runbook.Plan {
	t.Helper()
	text := expect(t, objects, "rebalance", ExitFindings, patterns...)
	var book runbook.Report
	require.NoError(t, json.Unmarshal([]byte(expect(t, objects, "rebalance -o json", ExitFindings)), &book))
	var steps, direct, advised []string
	for i, step := range book.Plans[0].Steps {
		if steps = append(steps, fmt.Sprint(step.Action, " ", step.Member)); step.Action == "Rebuild" && len(direct) == i {
			direct = append(direct, step.Member)
		}
	}
	require.Equal(t, want, strings.Join(steps, ", "), text)

	var report status.Report
	require.NoError(t, json.Unmarshal([]byte(expect(t, objects, "status -o json", ExitFindings)), &report))
	for _, finding := range report.Findings {
		advised = append(advised, finding.Rebuild...)
	}
	require.Equal(t, direct, advised)
	return book.Plans[0]
}

func TestRebalanceTakesTheFewestSteps(t *testing.T) {
	plan := plans(t, lopsided(f.Zonal), "Rebuild db-1", `now +2 +1 +0\n +after +1 +1 +1`, "discards its copy of the data, in claim data-db-1", "To take db-1 back")
	require.Regexp(t, "(?s)--check.*Retain.*delete pvc/data-db-1.*delete pod/db-1.*Ready", strings.Join(plan.Steps[0].Commands, "\n"))
	plans(t, append(database(ns.StatefulSet("db", 5, f.Zonal), "a1 a2 a3 a4 a5"), f.Nodes("b1 c1")...), "Rebuild db-4, Rebuild db-3, Rebuild db-2")
	plans(t, append(database(ns.StatefulSet("db", 6, f.Zonal), "a1 a2 a3 b1 b2 c1"), f.Node("c2")), "Rebuild db-2")
	plans(t, append(database(ns.StatefulSet("db", 5, f.Zonal), "a1 a2 b1 b2 c1"), f.Node("d1")), "Rebuild db-3")

	even := database(ns.StatefulSet("db", 5, f.Zonal), "a1 a2 b1 b2 c1")
	expect(t, even, "rebalance", ExitFine, "No step")
	expect(t, append(even, f.Node("d1", f.Tainted("gpu", v1.TaintEffectNoSchedule))), "rebalance db", ExitFine, "No step")
}

func TestRebalanceSparesThePrimary(t *testing.T) {
	objects := lopsided(f.Zonal)
	find[*v1.Pod](objects, "db-1").Labels["spilo-role"] = "master"
	plans(t, objects, "Rebuild db-0")
}

func TestRebalanceMovesAMemberThatKeepsItsDataFirst(t *testing.T) {
	regional := append(lopsided(f.Zonal), ns.Disk("data-db-0", f.Where(f.Zone, "zone-a", "zone-c"))...)
	plan := plans(t, regional, "Move db-0", "It discards nothing")
	require.NotContains(t, strings.Join(plan.Steps[0].Commands, "\n"), "pvc")
	plans(t, append(regional, f.Node("c1", f.Cordoned)), "AddNode db-0, Move db-0")

	find[*v1.Pod](regional, "db-0").Spec.Volumes = append(find[*v1.Pod](regional, "db-0").Spec.Volumes, v1.Volume{Name: "wal", HostPath: &v1.HostPathVolumeSource{Path: "/mnt/wal"}})
	plans(t, regional, "Rebuild db-1")
}

func TestRebalanceSaysThatAMoveLeavesAHostPathBehind(t *testing.T) {
	set := ns.StatefulSet("db", 3, "", func(t *v1.PodTemplateSpec) {
		t.Spec.Volumes = []v1.Volume{{Name: "data", HostPath: &v1.HostPathVolumeSource{Path: "/mnt/db"}}}
	})
	objects := append(f.Nodes("a1 a2 b1 c1"), set, running(set, 0, "a1"), running(set, 1, "a2"), running(set, 2, "b1"))
	plans(t, objects, "Move db-1", "discards hostPath /mnt/db on node a2")
	require.NotContains(t, expect(t, objects, "status", ExitFindings, "discards hostPath /mnt/db"), "only the pod")
}

func TestRebalanceAddsANodeWhereTheMemberWouldNotLand(t *testing.T) {
	for _, closed := range []f.NodeOption{f.Cordoned, f.CPUs(0), f.Tainted("gpu", v1.TaintEffectNoSchedule)} {
		plans(t, append(lopsided(f.Zonal), f.Node("c1", closed)), "AddNode db-1, Rebuild db-1", "Add a node in zone-c, because zone-c cannot take it: node c1")
	}
	plans(t, database(ns.StatefulSet("db", 3, f.Zonal), "a1 a2 b1"), "AddNode db-1, Rebuild db-1", "a zone that has none yet")

	pool := append(lopsided(f.Zonal, f.NodeSelector("pool", "db")), f.Nodes("a1 a2 b1", f.NodeLabel("pool", "db"))...)
	plans(t, pool, "AddNode db-1, Rebuild db-1", "same pool as a2: 8 CPUs.*pool=db")

	preempts := append(lopsided(f.Zonal, f.PriorityValue(10)), sandbox.BoundTo(ns.Pod("batch", f.CPU("8")), "c1"))
	plans(t, preempts, "AddNode db-1, Rebuild db-1")
}

func TestRebalanceOptsInOnlyWhereTheDefaultSchedulerWouldNotDo(t *testing.T) {
	stock := f.Scheduler(v1.DefaultSchedulerName)
	busy := sandbox.BoundTo(ns.Pod("batch", f.CPU("7")), "c1")
	plans(t, append(lopsided(f.Zonal, stock), busy), "OptIn db-1, Rebuild db-1", "default-scheduler may put it in .*zone-a.* instead of zone-c", "rollout status")
	plans(t, append(lopsided(f.Zonal, stock, f.Spread("db", f.Zone, v1.DoNotSchedule)), busy), "Rebuild db-1", "could not take it back")
	plans(t, append(lopsided(f.Zonal, stock), f.Node("c1", f.CPUs(0)), f.Node("a3", f.CPUs(64))), "OptIn db-1, AddNode db-1, Rebuild db-1",
		"Opt .* because default-scheduler may", "Add .* because zone-c cannot")
	plans(t, lopsided(f.Zonal, f.Scheduler("another")), "OptIn db-1, Rebuild db-1")

	partitioned := append(lopsided(f.Zonal, f.Scheduler("another")), busy)
	find[*appsv1.StatefulSet](partitioned, "db").Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(2))}
	plans(t, partitioned, "", "Refused: .*partition of StatefulSet db")
}

func TestRebalanceReliesOnNoSampleOfTheDefaultScheduler(t *testing.T) {
	set := ns.StatefulSet("db", 3, f.Zonal, f.Scheduler(v1.DefaultSchedulerName), f.NodeSelector(f.Zone, "zone-a"))
	plans(t, append(database(set, "a1 a1 a2"), f.Nodes(f.Numbered("a", 200))...), "OptIn db-1", "may come back to node a1",
		"no further: a-second-zone cannot take it: no node there matches")
}

func TestRebalanceRefusesWithTheReason(t *testing.T) {
	set := ns.StatefulSet("db", 3, f.Zonal)
	changed := func(change func(objects []runtime.Object)) []runtime.Object {
		objects := lopsided(f.Zonal)
		change(objects)
		return objects
	}
	for reason, objects := range map[string][]runtime.Object{
		"while db-1 and db-2 are down": append(lopsided(f.Zonal), unready(set, 1, "a2"), f.Replica(set, 2)),
		"no free volume":               lopsided(f.Static),
		"WaitForFirstConsumer":         lopsided(f.Immediate),
		"may put it in":                lopsided(f.Zonal, f.Prefers(f.Where(f.Zone, "zone-a"))),
		"matches its node selector":    append(database(ns.StatefulSet("db", 3, f.Zonal, f.NodeSelector(f.Zone, "zone-a")), "a1 a2 a3"), f.Nodes("b1 c1")...),
		"which is being deleted":       changed(func(objects []runtime.Object) { find[*v1.Node](objects, "c1").DeletionTimestamp = new(metav1.Now()) }),
		"claim data-db-0 will vanish": changed(func(objects []runtime.Object) {
			find[*v1.PersistentVolumeClaim](objects, "data-db-0").DeletionTimestamp = new(metav1.Now())
		}),
		"allowedTopologies": changed(func(objects []runtime.Object) {
			find[*storagev1.StorageClass](objects, f.Zonal).AllowedTopologies = []v1.TopologySelectorTerm{{
				MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: f.DriverZone, Values: []string{"zone-a", "zone-b"}}},
			}}
		}),
		"has 1Gi and its template makes only 1Mi": changed(func(objects []runtime.Object) {
			find[*appsv1.StatefulSet](objects, "db").Spec.VolumeClaimTemplates[0].Spec.Resources.Requests[v1.ResourceStorage] = resource.MustParse("1Mi")
		}),
		"clone of seed": changed(func(objects []runtime.Object) {
			find[*appsv1.StatefulSet](objects, "db").Spec.VolumeClaimTemplates[0].Spec.DataSource = &v1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "seed"}
		}),
	} {
		refusal := plans(t, objects, "", "Refused: .*"+reason).Refusal
		require.NotContains(t, strings.ReplaceAll(refusal, "is being deleted", ""), "delete", "a refusal may report a deletion, but not advise one")
	}
	spare := f.Volume("spare", f.Static, f.OnNode("c1"))
	spare.Status.Phase = v1.VolumeAvailable
	plans(t, append(lopsided(f.Static), spare), "Rebuild db-1")
	larger := append(lopsided(f.Static), spare)
	find[*v1.PersistentVolume](larger, "shop-data-db-1").Spec.Capacity[v1.ResourceStorage] = resource.MustParse("2Ti")
	plans(t, larger, "Confirm db-1, Rebuild db-1", "the data fits: .*2Ti.*only 1Gi")
}

func TestRebalanceLeavesAClaimThatAFinishedPodProtects(t *testing.T) {
	backup := ns.Pod("backup", f.On("a2"), f.Mounts("data-db-1"), f.With(f.ControlledBy("batch/v1", "Job", "backup")))
	backup.Status.Phase = v1.PodSucceeded
	objects := append(lopsided(f.Zonal), backup)
	plans(t, objects, "Rebuild db-0")
	expect(t, objects, "rebalance --member db-1", ExitFindings, "Refused: claim data-db-1 .*pod backup")

	find[*v1.PersistentVolumeClaim](objects, "data-db-1").DeletionTimestamp = new(metav1.Now())
	stuck := slices.DeleteFunc(objects, func(o runtime.Object) bool { pod, is := o.(*v1.Pod); return is && pod.Name == "db-1" })
	expect(t, stuck, "status", ExitFindings, "pod backup keeps claim data-db-1 from being deleted: db-1")
}

func TestRebalanceDoesNotCountAnArbiterAsACopy(t *testing.T) {
	grouped := f.With(f.Label(names.GroupLabel, "rs0"))
	arbiter := ns.StatefulSet("arbiter", 1, "", grouped, f.NodeSelector(f.Zone, "zone-a"))
	objects := slices.Concat(database(ns.StatefulSet("db", 1, f.Zonal, grouped), "a1"), f.Nodes("a2 b1 c1"), []runtime.Object{arbiter, running(arbiter, 0, "a2")})
	plans(t, objects, "", "db-0 has no other member to copy")
}

func TestRebalanceMindsATemplateThatThePodsLack(t *testing.T) {
	objects := lopsided(f.Zonal, f.With(f.Label(appsv1.ControllerRevisionHashLabelKey, "old")))
	set := find[*appsv1.StatefulSet](objects, "db")
	set.Status.UpdateRevision = "new"
	plans(t, objects, "", "Refused: .*StatefulSet db is rolling out")
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	plans(t, objects, "Confirm db-1, Rebuild db-1", "db-1 may take the newer template")
	set.DeletionTimestamp = new(metav1.Now())
	plans(t, objects, "", "Refused: .*StatefulSet db is being deleted")
}

func TestRebalanceRestartsNoGroupWhoseOnlyDataIsInItsPods(t *testing.T) {
	set := ns.StatefulSet("db", 3, "", f.Scheduler("another"), func(t *v1.PodTemplateSpec) {
		t.Spec.Volumes = []v1.Volume{{Name: "data", EmptyDir: &v1.EmptyDirVolumeSource{}}}
	})
	plans(t, append(f.Nodes("a1 a2 b1 c1"), set, running(set, 0, "a1"), running(set, 1, "a2"), running(set, 2, "b1")), "", "restarts every member.*emptyDir data")
}

func TestTheOtherBlocksHaveGuardsToo(t *testing.T) {
	set, objects := ns.StatefulSet("db", 3, f.Local), lopsided(f.Local)
	old := find[*v1.PersistentVolume](objects, "shop-data-db-1")
	old.Name, old.Spec.PersistentVolumeReclaimPolicy = "old", v1.PersistentVolumeReclaimDelete
	find[*v1.PersistentVolumeClaim](objects, "data-db-1").Spec.VolumeName = old.Name
	step := plans(t, objects, "Rebuild db-1").Steps[0]
	wayBack, cleanUp := strings.TrimPrefix(step.WayBack[0], "kubectl zonal "), strings.TrimPrefix(step.CleanUp[0], "kubectl zonal ")
	expect(t, objects, wayBack, ExitFindings, "old is not Released")

	old.Spec.ClaimRef.UID, old.Status.Phase = "earlier", v1.VolumeReleased
	withoutOldNode := slices.Clip(append(database(set, "a1 c1 b1"), old))
	rebuilt := slices.Clip(append(withoutOldNode, f.Node("a2")))
	expect(t, rebuilt, wayBack, ExitFine)
	expect(t, withoutOldNode, wayBack, ExitFindings, "db-1 would stay Pending")
	expect(t, append(rebuilt, unready(set, 0, "a1")), wayBack, ExitFindings, "db-0 is down")
	expect(t, append(rebuilt, unready(set, 0, "a1"), unready(set, 1, "c1")), wayBack, ExitFine)
	expect(t, rebuilt, cleanUp, ExitFine)
	expect(t, append(rebuilt, unready(set, 1, "c1")), cleanUp, ExitFindings, "db-1 is down")

	optIn := plans(t, lopsided(f.Zonal, f.Scheduler("another")), "OptIn db-1, Rebuild db-1").Steps[0]
	require.Equal(t, step.CleanUp[0], optIn.Commands[0])
}

func TestRebalanceWaitsForTheWholeFamily(t *testing.T) {
	release := f.With(f.Label("app.kubernetes.io/name", "redis"), f.Label("app.kubernetes.io/instance", "cache"))
	followers := ns.StatefulSet("follower", 3, f.Zonal, release)
	objects := slices.Concat(lopsided(f.Zonal, release), database(followers, "c1 b1 a1"), []runtime.Object{unready(followers, 1, "b1")})
	plans(t, objects, "", "while follower-1 is down")

	// But a member that is lost waits only for its own group.
	lost := slices.Concat(objects, ns.Disk("data-db-2", f.OnNode("b9")), []runtime.Object{f.Replica(ns.StatefulSet("db", 3, f.Zonal, release), 2)})
	expect(t, lost, "rebalance --member db-2", ExitFindings, "Rebuild db-2")
}

func TestRebalanceMovesNoPodThatWouldNotComeBack(t *testing.T) {
	grouped := f.With(f.Label(names.GroupLabel, "all"))
	objects := append(database(ns.StatefulSet("db", 2, f.Zonal, grouped), "a1 b1"), f.Nodes("b2 c1")...)
	plans(t, append(objects, ns.Pod("arbiter", grouped, f.On("b2"))), "Rebuild db-1")
	plans(t, append(objects, ns.Pod("arbiter-1-x", f.Revision("arbiter", "1"), grouped, f.On("b2"))), "Move arbiter-1-x", "rollout status deployment/arbiter")
}

func TestRebalanceLeavesAnOperatorsMemberToItsOperator(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1 a2 b1 c1"))
	for id, node := range []string{"a1", "a2", "b1"} {
		objects = append(append(objects, sandbox.BoundTo(ns.Broker(id), node)), ns.Disk(fmt.Sprint("data-kafka-", id), f.InZone(node[:1]))...)
	}
	plan := plans(t, objects, "Rebuild kafka-1", "operator of StrimziPodSet kafka")
	require.NotContains(t, strings.Join(plan.Steps[0].Commands, "\n"), "delete")
	plans(t, append(objects, ns.Disk("data-kafka-3", f.InZone("c"))...), "Confirm kafka-3, Rebuild kafka-1", "kafka-3 is removed for good")
}

func TestRebalanceGivesUpAVolumeOnlyWhenAskedAndOutOfReach(t *testing.T) {
	set := ns.StatefulSet("db", 3, f.Local)
	pending := append(database(set, "a1 b1 c1"), f.Node("c2"), f.Replica(set, 2))
	gone := slices.Clip(slices.DeleteFunc(slices.Clone(pending), func(o runtime.Object) bool { node, is := o.(*v1.Node); return is && node.Name == "c1" }))
	expect(t, gone, "rebalance --member db-2", ExitFindings, "1. Make sure .*c1", "2. Rebuild db-2 .*zone-c")
	expect(t, append(gone, f.Node("c2", f.Tainted("gpu", v1.TaintEffectNoSchedule))), "rebalance --member db-2", ExitFindings, "2. Make sure that you can accept a majority", "3. Rebuild")
	require.NotContains(t, expect(t, gone, "status", ExitFindings), "rebuild")
	expect(t, append(gone, unready(set, 0, "a1")), "rebalance --member db-2", ExitFindings, "Refused: .*db-0 is down")
	expect(t, append(pending, f.Node("c1", f.Cordoned)), "rebalance --member db-2", ExitFindings, "Refused: db-2 needs no rebuild.*cordoned")
	expect(t, pending, "rebalance --member db-2", ExitFindings, "Refused: .*fits on node c1")

	expect(t, append(gone, running(set, 2, "c1")), "rebalance --member db-2", ExitFindings, "Refused: db-2 is still bound to node c1.*out-of-service")

	alone := ns.StatefulSet("db", 1, f.Local)
	objects := slices.Concat(f.Classes(), f.Nodes("a1"), ns.Disk("data-db-0", f.OnNode("a9")), []runtime.Object{alone, f.Replica(alone, 0)})
	expect(t, objects, "rebalance --member db-0", ExitFindings, "Refused: .*no other member")
}

func TestAStepsGuardStopsItOnceItIsNoLongerRight(t *testing.T) {
	set, objects := ns.StatefulSet("db", 3, f.Zonal), lopsided(f.Zonal)
	guard := strings.TrimPrefix(plans(t, objects, "Rebuild db-1").Steps[0].Commands[0], "kubectl zonal ")
	expect(t, objects, guard, ExitFine, "safe to go on with db-1")
	expect(t, append(objects, unready(set, 2, "b1")), guard, ExitFindings, "db-2 is down")
	expect(t, append(objects, f.Node("c1", f.Cordoned)), guard, ExitFindings, "earlier step has not taken effect")
	expect(t, database(set, "a1 c1 b1"), guard, ExitFindings, "taken already")
	expect(t, withVolumeNamed("another"), guard, ExitFindings, "cluster has changed")
}

func withVolumeNamed(name string) []runtime.Object {
	objects := lopsided(f.Zonal)
	find[*v1.PersistentVolume](objects, "shop-data-db-1").Name = name
	find[*v1.PersistentVolumeClaim](objects, "data-db-1").Spec.VolumeName = name
	return objects
}

func TestPrintedCommandsKeepNamesAsTextAndTheClusterAsGiven(t *testing.T) {
	const odd = `x'; echo "$(echo ran)" #`
	var book runbook.Report
	output := expect(t, withVolumeNamed(odd), "rebalance -o json --context prod --token secret --zone-keys "+f.Zone, ExitFindings)
	require.NoError(t, json.Unmarshal([]byte(output), &book))
	require.NotContains(t, output, "secret")
	step := book.Plans[0].Steps[0]
	require.Contains(t, step.Commands[0], "--zone-keys="+f.Zone)

	ran, err := exec.Command("sh", "-c", `exec >/dev/null; kubectl() { printf '[%s]' "$@" >&2; echo >&2; printf db-1; }; `+strings.Join(slices.Concat(step.Commands, step.WayBack), " && ")).CombinedOutput()
	require.NoError(t, err, string(ran))
	require.Contains(t, string(ran), "[pv/"+odd+"]")
	for line := range strings.Lines(string(ran)) {
		require.Contains(t, line, "[--context=prod]")
	}
}

func TestRebalanceNamesWhatItCannotFind(t *testing.T) {
	for _, name := range []string{"db", "sts/db", "statefulset/db"} {
		expect(t, lopsided(f.Zonal), "rebalance "+name, ExitFindings, "Rebuild db-1")
	}
	expect(t, shop(), "rebalance web-1", ExitError, `no stateful group matches "web-1"`)
	expect(t, shop(), "rebalance --check 1234", ExitError, "needs --member")
	expect(t, append(shop(), f.Namespace("other").StatefulSet("db", 1, "")), "rebalance db", ExitError, "in other and .* in shop")
}
