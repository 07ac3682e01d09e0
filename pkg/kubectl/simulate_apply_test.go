package kubectl

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func atRevision(revision string) f.PodOption {
	return f.With(f.Label(appsv1.ControllerRevisionHashLabelKey, revision))
}

func partitioned(set *appsv1.StatefulSet, partition int32) *appsv1.StatefulSet {
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
	return set
}

func TestSimulateAnUnchangedChartRestartsNothing(t *testing.T) {
	written := func(t *v1.PodTemplateSpec) { t.Spec.ServiceAccountName = "db" }
	stored := func(t *v1.PodTemplateSpec) { t.Spec.ServiceAccountName, t.Spec.DeprecatedServiceAccount = "db", "db" }
	apart := f.Apart("web", f.Host)
	chart := dump(t, ns.StatefulSet("db", 3, f.Zonal, written), ns.Deployment("web", 3, apart, written))
	expect(t, append(shop(stored), ns.Deployment("web", 3, apart, stored)), "simulate --apply "+chart, ExitFine, "No pod moves", "Verdict: nothing found")
	expect(t, shop(), "simulate --apply "+dump(t, ns.StatefulSet("db", 3, f.Zonal, written)), ExitFine, `db-0 .*updated`)
}

func TestSimulateKeepsTheOldTemplateBelowThePartition(t *testing.T) {
	// A pod of the new template fits nowhere.
	canary := func(replicas int32) *appsv1.StatefulSet {
		return partitioned(ns.StatefulSet("db", replicas, f.Zonal, f.CPU("99")), replicas)
	}
	expect(t, append(shop(), f.Node("b2")), "simulate --drain b1 --apply "+dump(t, canary(3)), ExitFine, `db-2 +b1 +b2 .*Placed`)
	expect(t, shop(), "simulate --apply "+dump(t, canary(5)), ExitFine, `db-3 .*Placed`, `db-4 .*Placed`)

	underWay := canary(3)
	underWay.Status = appsv1.StatefulSetStatus{CurrentRevision: "old", UpdateRevision: "new"}
	missing := slices.Concat(f.Classes(), f.Nodes("a1 b1 c1"), ns.Disks("db", "abc"), []runtime.Object{underWay})
	expect(t, missing, "simulate --scale sts/db=3", ExitFindings, "the old template is like the new one")
	old := sandbox.BoundTo(f.Replica(ns.StatefulSet("db", 3, f.Zonal), 0, atRevision("old")), "a1")
	expect(t, append(missing, old), "simulate --scale sts/db=3", ExitFine, `db-1 +- +b1`, `db-2 +- +c1`)
}

func TestSimulateRollsOutWhenThePartitionIsLowered(t *testing.T) {
	held := partitioned(ns.StatefulSet("db", 3, f.Zonal, f.CPU("99")), 3)
	held.Status = appsv1.StatefulSetStatus{CurrentRevision: "old", UpdateRevision: "new"}
	expect(t, append(shop(atRevision("old")), held), "simulate --apply "+dump(t, partitioned(held.DeepCopy(), 2)), ExitFindings, "db-2 stays Pending")
}

func TestSimulateKnowsThatAnUnreadyPodHoldsUpAScaleDown(t *testing.T) {
	db := ns.StatefulSet("db", 3, f.Zonal, f.CPU("99"))
	expect(t, append(shop(), f.Replica(db, 0)), "simulate --scale sts/db=2", ExitFindings, `db-2 .*Waiting .*until db-0 is ready`)
	expect(t, append(shop(), f.Replica(db, 1), f.Replica(db, 2)), "simulate --scale sts/db=1", ExitFindings, `db-2 .*Waiting .*until db-1 is ready`)
	expect(t, append(shop(), f.Replica(db, 2)), "simulate --scale sts/db=1", ExitFine, `db-1 .*Removed`, `db-2 .*Removed`)
	expect(t, append(shop(), f.Parallel(db), f.Replica(db, 1), f.Replica(db, 2)), "simulate --scale sts/db=1", ExitFine, `db-1 .*Removed`)
}

func TestSimulateKeepsAnOldPendingPodWhileTheNewOneIsPending(t *testing.T) {
	objects := []runtime.Object{f.Node("a1"), ns.Deployment("api", 1, f.CPU("99")), ns.Pod("api-1-x", f.CPU("99"), f.Revision("api", "1"))}
	require.NotContains(t, expect(t, objects, "simulate --apply "+dump(t, ns.Deployment("api", 1, f.CPU("98"))), ExitFindings, "new1 stays Pending"), "Removed")
	expect(t, objects, "simulate --apply "+dump(t, ns.Deployment("api", 1)), ExitFine, "api-1-x .*Removed")
}

func TestSimulateKnowsWhatTheAPIServerRefuses(t *testing.T) {
	relabelled := ns.Deployment("web", 3, f.With(f.Label(f.App, "other")))
	relabelled.Spec.Selector = f.Selects("other")
	class := f.Classes()[0].(*storagev1.StorageClass)
	class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	objects := append(shop(), &schedulingv1.PriorityClass{Name: "high", Value: 1})
	for reason, object := range map[string]runtime.Object{
		"StatefulSet db in shop: spec: Forbidden":            ns.StatefulSet("db", 3, f.Local),
		"Deployment web in shop: spec.selector: .*immutable": relabelled,
		"StorageClass zonal: volumeBindingMode: .*immutable": class,
		"Pod new in shop: .*image: Required":                 ns.Pod("new", func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Image = "" }),
		"StatefulSet kv in shop: .*no PriorityClass hihg":    ns.StatefulSet("kv", 1, "", f.Priority("hihg")),
	} {
		expect(t, objects, "simulate --apply "+dump(t, object), ExitFindings, "would refuse "+reason, "No pod moves", "Verdict: 1 object is refused")
	}
	privileged := func(t *v1.PodTemplateSpec) {
		t.Spec.Containers[0].SecurityContext = &v1.SecurityContext{Privileged: new(true)}
	}
	expect(t, objects, "simulate --apply "+dump(t, ns.StatefulSet("kv", 1, "", privileged, f.Priority("high"))), ExitFine)
}

func TestSimulateNamesTheFieldsThatItIgnores(t *testing.T) {
	for assumption, change := range map[string]func(*appsv1.StatefulSetSpec){
		"minReadySeconds of 30": func(s *appsv1.StatefulSetSpec) { s.MinReadySeconds = 30 },
		"OnDelete":              func(s *appsv1.StatefulSetSpec) { s.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType },
		"maxUnavailable of 2": func(s *appsv1.StatefulSetSpec) {
			s.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: new(intstr.FromInt32(2))}
		},
		"runtimeClassName kata": func(s *appsv1.StatefulSetSpec) { s.Template.Spec.RuntimeClassName = new("kata") },
		"resourceClaims": func(s *appsv1.StatefulSetSpec) {
			s.Template.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
			s.Template.Spec.Containers[0].Resources.Claims = []v1.ResourceClaim{{Name: "gpu"}}
		},
		"schedulingGates":      func(s *appsv1.StatefulSetSpec) { f.Gated(&s.Template) },
		"PriorityClass absent": func(s *appsv1.StatefulSetSpec) { f.Priority("absent")(&s.Template) },
		"Scheduler volcano":    func(s *appsv1.StatefulSetSpec) { f.Scheduler("volcano")(&s.Template) },
		"hostPath": func(s *appsv1.StatefulSetSpec) {
			s.Template.Spec.Volumes = []v1.Volume{{Name: "logs", HostPath: &v1.HostPathVolumeSource{Path: "/logs"}}}
		},
	} {
		db := ns.StatefulSet("db", 3, f.Zonal, f.CPU("2"))
		require.NotContains(t, expect(t, shop(), "simulate --apply "+dump(t, db), ExitFine, "webhooks.*ResourceQuotas and LimitRanges"), assumption)
		change(&db.Spec)
		expect(t, shop(), "simulate --apply "+dump(t, db), ExitFine, assumption)
	}
	restored, paused := ns.StatefulSet("kv", 1, f.Zonal), ns.Deployment("api", 1)
	restored.Spec.VolumeClaimTemplates[0].Spec.DataSource = &v1.TypedLocalObjectReference{APIGroup: new("snapshot.storage.k8s.io"), Kind: "VolumeSnapshot", Name: "nightly"}
	paused.Spec.Paused = true
	expect(t, shop(), "simulate --apply "+dump(t, restored, paused), ExitFine, "kv in shop: .*dataSource", "api in shop: .*paused")
}

func TestSimulateShapesANewVolumeLikeTheNewestOfItsClass(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1 a2"))
	for i, name := range []string{"p", "q", "r", "s", "newest"} {
		volume := ns.Reserved(name, f.Zonal, f.InZone("a"))
		if volume.CreationTimestamp = metav1.Unix(int64(1+i), 0); name == "newest" {
			volume.Spec.NodeAffinity.Required.NodeSelectorTerms = f.OnNode("a2")
		}
		objects = append(objects, ns.Bind(volume)...)
	}
	expect(t, objects, "simulate --upgrade "+f.Host+" --apply "+dump(t, ns.StatefulSet("kv", 1, f.Zonal)), ExitFindings, "kv-0 is stranded")
}
