package kubectl

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/status"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestStatusShowsTheGridAndEachRisk(t *testing.T) {
	released := ns.Reserved("data-db-9", f.Zonal, nil)
	released.Spec.ClaimRef.UID, released.Status.Phase = "earlier", v1.VolumeReleased
	objects := append(shop(), released, f.Node("b1", f.Cordoned))
	expect(t, objects, "status", ExitFindings,
		`statefulset/db +3/3 +2 ready +1 ready, 1 dormant +-`, `zone-c +1 +20`,
		`MajorityInOneZone: StatefulSet db.*\n.*zone-a, which holds 2 of its 3.*rebuild db-1 \(it goes to zone-c\), which discards`,
		`CannotReturn: Pod db-2.*\n.*b1 is cordoned`, `ReleasedVolume: .*data-db-9`)
	expect(t, shop(), "status -o yaml", ExitFindings, `kind: RolloutDeadlock`, `rebuild:\n +- db-1`)
	expect(t, shop(), "status -n other", ExitFine, "Nothing is at risk")
}

func TestStatusKnowsThatStockWouldRefuseAReturn(t *testing.T) {
	spread := f.Spread("db", f.Zone, v1.DoNotSchedule)
	expect(t, shop(spread, f.Scheduler(v1.DefaultSchedulerName)), "status", ExitFindings, `CannotReturn: Pod db-0.*\n.*TopologySpread`)
	require.NotContains(t, expect(t, shop(spread), "status", ExitFindings), "CannotReturn")
}

func TestStatusIsRedWhileMembersAreDown(t *testing.T) {
	set := ns.StatefulSet("db", 3, f.Zonal)
	healthy := database(set, "a1 b1 c1")
	expect(t, healthy, "status", ExitFine, "Nothing is at risk", `statefulset/db +3/3`)

	dead := f.Node("c1")
	dead.Status.Conditions[0].Status = v1.ConditionUnknown
	expect(t, append(healthy, dead), "status", ExitFindings, `^QuorumAtRisk: StatefulSet db.*\n.*2 of 3.*node that is down: db-2`, `2/3 +1 ready +1 ready +1 unready`)
	expect(t, append(healthy, unready(set, 0, "a1"), f.Replica(set, 1)), "status -o json", ExitFindings,
		`"kind": "QuorumLost"`, `Not ready: db-0. Pending: db-1`, `"ready": 1,\s+"unready": 1,\s+"missing": 1`)

	zoneGone := slices.Concat(f.Classes(), f.Nodes("a1 b1"), ns.Disks("db", "abc"), []runtime.Object{set, running(set, 0, "a1"), running(set, 1, "b1")})
	expect(t, zoneGone, "status", ExitFindings, "QuorumAtRisk", "Without a pod: db-2")

	five := ns.StatefulSet("db", 5, f.Zonal)
	expect(t, append(database(five, "a1 a2 b1 b2 c1"), unready(five, 4, "c1")), "status", ExitFindings, "^MembersDown.*\n.*4 of 5")
	expect(t, append(database(five, "a1"), unready(five, 0, "a1")), "status", ExitFindings, "QuorumLost.*\n.*0 of 5.*Without a pod: db-1, db-2, db-3 and db-4")

	brokers := slices.Concat(f.Classes(), f.Nodes("a1"))
	for id := range 3 {
		brokers = append(brokers, ns.Broker(id), ns.Claim(fmt.Sprint("data-kafka-", id), f.Zonal))
	}
	expect(t, brokers, "status", ExitFindings, "QuorumLost: StrimziPodSet kafka.*\n.*0 of 3")
	expect(t, append(healthy, ns.Pod("lone", f.Mounts("ledger")), ns.Claim("ledger", f.Zonal)), "status", ExitFindings, "MembersDown: Pod lone")
	expect(t, append(healthy, ns.Claim("left-over", f.Zonal), ns.StatefulSet("off", 0, f.Zonal)), "status", ExitFine)
}

func TestStatusFindsAQuorumOnOneNodeWithoutZones(t *testing.T) {
	set := ns.StatefulSet("db", 3, "")
	objects := append(f.Nodes("a1 a2 a3", f.OnlyLabels(nil)), set, running(set, 0, "a1"), running(set, 1, "a1"), running(set, 2, "a2"))
	expect(t, objects, "status", ExitFindings, "^MajorityOnOneNode.*\n.*node a1, which holds 2 of its 3.*move db-1 to another node")
}

func TestStatusJudgesGroupsThatAreConfinedToAZoneAsAFamily(t *testing.T) {
	racks := func(confine func(zone string) f.PodOption, zones ...string) (objects []runtime.Object) {
		for _, zone := range zones {
			set := ns.StatefulSet("rack-"+zone, 2, f.Zonal, confine(zone))
			f.ControlledBy("cassandra.datastax.com/v1beta1", "CassandraDatacenter", "dc1")(&set.ObjectMeta)
			objects = append(objects, database(set, zone+"1 "+zone+"2")...)
		}
		return objects
	}
	pinned := func(zone string) f.PodOption { return f.NodeSelector(f.Zone, f.ZoneOf(zone)) }
	expect(t, racks(pinned, "a", "b", "c"), "status", ExitFine)
	expect(t, racks(func(zone string) f.PodOption { return f.Beside("rack-"+zone, f.Zone) }, "a", "b", "c"), "status", ExitFine)
	expect(t, racks(pinned, "a", "b"), "status", ExitFindings, "^MajorityInOneZone: CassandraDatacenter dc1.*\n.*2 of its 4.*each stay in one zone")
	expect(t, racks(func(string) f.PodOption { return f.CPU("1") }, "a", "b", "c"), "status", ExitFindings, "MajorityInOneZone: StatefulSet rack-a")

	rackLost := slices.DeleteFunc(racks(pinned, "a", "b", "c"), func(o runtime.Object) bool { node, is := o.(*v1.Node); return is && node.Name[0] == 'c' })
	require.NotContains(t, expect(t, rackLost, "status", ExitFindings, "^QuorumAtRisk: CassandraDatacenter dc1.*\n.*4 of 6"), "QuorumLost")
	require.NotContains(t, expect(t, racks(pinned, "a", "b", "c"), "simulate --lose-zone zone-c", ExitFindings), "loses its majority")
}

func TestStatusJudgesAFamilyByRole(t *testing.T) {
	part := func(name, component, nodes string) []runtime.Object {
		return database(ns.StatefulSet(name, int32(len(strings.Fields(nodes))), f.Zonal, f.NodeSelector(f.Zone, f.ZoneOf(nodes)), f.With(
			f.Label("app.kubernetes.io/name", "chart"), f.Label("app.kubernetes.io/instance", "one"), f.Label("app.kubernetes.io/component", component))), nodes)
	}
	ingesters := slices.Concat(part("in-a", "ingester", "a1"), part("in-b", "ingester", "b1"), part("in-c", "ingester", "c1"))
	expect(t, slices.Concat(ingesters, part("compactor", "compactor", "a1")), "status", ExitFine)
	expect(t, slices.Concat(ingesters, part("vote", "coordinator", "a1 a1 a1")), "status", ExitFindings, "MajorityOnOneNode: StatefulSet vote")

	masters := ns.StatefulSet("masters", 3, f.Zonal, f.NodeSelector(f.Zone, "zone-a"), f.With(f.Label("app.kubernetes.io/name", "chart"),
		f.Label("app.kubernetes.io/instance", "one"), f.Label("elasticsearch.k8s.elastic.co/node-master", "true")))
	data := slices.Concat(part("data-b", "", "b1 b2"), part("data-c", "", "c1 c2"), part("data-d", "", "d1 d2"))
	expect(t, append(data, database(masters, "a1 a1 a1")...), "status", ExitFindings, "MajorityOnOneNode: StatefulSet masters")

	pair := slices.Concat(part("pg", "primary", "a1"), part("pg-read", "read", "a1"), f.Nodes("b1"))
	for _, object := range pair {
		if pod, is := object.(*v1.Pod); is {
			pod.Spec.NodeSelector = nil
		}
	}
	expect(t, pair, "status", ExitFindings, "MajorityOnOneNode: .*chart/one")
}

func TestStatusGivesNoAllClearForMembersWithoutPods(t *testing.T) {
	expect(t, append(database(ns.StatefulSet("db", 1, f.Zonal), "a1"), ns.Deployment("web", 2)), "status", ExitFindings, "MembersDown: Deployment web.*\n.*0 of 2")

	objects := slices.Concat(f.Classes(), f.Nodes("a1 b1 c1"), []runtime.Object{sandbox.BoundTo(ns.Broker(0), "a1")})
	for id, zone := range []string{"a", "b", "c"} {
		objects = append(objects, ns.Disk(fmt.Sprint("data-kafka-", id), f.InZone(zone))...)
	}
	require.NotContains(t, expect(t, objects, "status", ExitFine, "ClaimsWithoutPods.*\n.*kafka-1 and kafka-2.*1 of 3"), "Nothing is at risk")
}

func TestStatusFindsAClaimThatWillVanish(t *testing.T) {
	objects := database(ns.StatefulSet("db", 3, f.Zonal), "a1 b1 c1")
	find[*v1.PersistentVolumeClaim](objects, "data-db-1").DeletionTimestamp = new(metav1.Now())
	find[*v1.PersistentVolume](objects, "shop-data-db-1").Spec.PersistentVolumeReclaimPolicy = v1.PersistentVolumeReclaimDelete
	f.ControlledBy("v1", "Pod", "db-2")(&find[*v1.PersistentVolumeClaim](objects, "data-db-2").ObjectMeta)
	expect(t, objects, "status", ExitFindings, "ClaimWillVanish: PersistentVolumeClaim data-db-1.*\n.*shop-data-db-1.*Retain now", "data-db-2.*\n.*ownerReferences")
}

func TestStatusFindsARolloutThatWaitsForItsOwnDisk(t *testing.T) {
	wiki := func(nodes string, options ...f.PodOption) []runtime.Object {
		options = append(options, f.Mounts("uploads"))
		pod := sandbox.BoundTo(ns.Pod("wiki-1-x", append(options, f.Revision("wiki", "1"))...), "a1")
		return slices.Concat(f.Classes(), f.Nodes(nodes), ns.Disk("uploads", f.InZone("a")), []runtime.Object{ns.Deployment("wiki", 1, options...), pod})
	}
	expect(t, wiki("a1 a2"), "status", ExitFindings, "RolloutWaitsForDisk: Deployment wiki.*\n.*uploads.*Recreate")
	expect(t, wiki("a1 b1"), "status", ExitFine)
	expect(t, wiki("a1 a2", f.Beside("wiki", f.Host)), "status", ExitFine)
	expect(t, append(wiki("a1 a2"), &storagev1.CSIDriver{Name: f.Driver, Spec: storagev1.CSIDriverSpec{AttachRequired: new(false)}}), "status", ExitFine)

	objects := wiki("a1 a2")
	find[*appsv1.Deployment](objects, "wiki").Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	expect(t, objects, "status", ExitFine)
	objects = wiki("a1")
	find[*v1.PersistentVolumeClaim](objects, "uploads").Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOncePod}
	expect(t, objects, "status", ExitFindings, "ReadWriteOncePod")
}

func TestStatusFitsTheTroubleOnOneScreen(t *testing.T) {
	var objects []runtime.Object
	for i := range 200 {
		objects = append(objects, database(ns.StatefulSet(fmt.Sprint("fine-", i), 3, f.Zonal, f.CPU("1m")), "a1 b1 c1")...)
	}
	down := ns.StatefulSet("zoo", 3, f.Zonal)
	objects = slices.Concat(objects, database(ns.StatefulSet("lopsided", 3, f.Zonal), "a1 a2 b1"), database(down, "a1 b1 c1"),
		f.Nodes("a1 b1 c1", f.MaxPods(500), f.CPUs(64)), []runtime.Object{unready(down, 0, "a1"), unready(down, 1, "b1")})
	output := expect(t, objects, "status", ExitFindings, "(?s)^QuorumLost.*MajorityInOneZone.*statefulset/zoo.*statefulset/lopsided.*200 more groups")
	require.Less(t, strings.Count(output, "\n"), 24)
	expect(t, objects, "status --all", ExitFindings, "statefulset/fine-199")
}

func TestStatusRehearsesOnlySoManyGroupsUnlessAskedForAll(t *testing.T) {
	objects := f.Nodes("c1")
	for i := range 21 {
		objects = append(objects, database(ns.StatefulSet(fmt.Sprint("db", i), 3, f.Zonal, f.CPU("1m")), "a1 a2 b1")...)
	}
	require.Equal(t, 20, strings.Count(expect(t, objects, "status -o json", ExitFindings, "For what would help, run kubectl zonal rebalance"), `"rebuild"`))
	require.Equal(t, 21, strings.Count(expect(t, objects, "status -o json --all", ExitFindings), `"rebuild"`))
}

func TestEachKindOfFindingIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/kubectl-zonal.md")
	require.NoError(t, err)
	for _, kind := range status.Kinds() {
		require.Contains(t, string(manual), "| `"+kind+"` |")
	}
}
