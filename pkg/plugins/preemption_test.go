package plugins_test

import (
	"flag"
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/kubernetes/pkg/features"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

var victimSeeds = flag.Int("victim-seeds", 300, "the number of clusters on which victims are compared")

const gpu v1.ResourceName = "example.org/gpu"

func hostPort(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} }

// crowded returns full nodes, few enough that stock tries them all, and a pod that has to preempt.
func crowded(seed uint64) ([]runtime.Object, *v1.Pod) {
	g := newGenerator(seed)
	withGPUs := func(t *v1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse(g.pick("0", "0", "1", "2"))
		maps.DeleteFunc(t.Spec.Containers[0].Resources.Requests, func(_ v1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	}
	for i := range 30 {
		node := f.Node(fmt.Sprint(g.pick("a", "b", "c"), i))
		node.Status.Allocatable[gpu] = resource.MustParse("4")
		g.objects = append(g.objects, node)
		for left := 8; left > 0; {
			cpus := min(left, g.pick(1, 1, 2, 3))
			left -= cpus
			pod := home.Pod(fmt.Sprint("on-", i, "-", left), f.On(node.Name), f.CPU(fmt.Sprint(cpus)), withGPUs, g.labels(), g.pick(hostPort, f.With(), f.With(), f.With()), f.PriorityValue(g.pick[int32](-5, 0, 1, 2, 3, 10)))
			pod.Status.StartTime = new(metav1.Unix(int64(len(g.objects)), 0))
			g.objects = append(g.objects, pod)
		}
		if g.oneIn(6) {
			nominee := home.Pod(fmt.Sprint("nominee-", i), f.CPU("2"), f.PriorityValue(g.pick[int32](4, 6)))
			nominee.Status.NominatedNodeName = node.Name
			g.objects = append(g.objects, nominee)
		}
	}
	if g.oneIn(3) {
		g.objects = append(g.objects, &policyv1.PodDisruptionBudget{Namespace: string(home), Name: "db", Spec: policyv1.PodDisruptionBudgetSpec{Selector: g.selector()},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: g.pick[int32](0, 1, 2)}})
	}
	pod := home.Pod("subject", f.CPU(g.pick("1", "3", "5")), withGPUs, f.PriorityValue(5), g.pick(f.Apart("web", f.Host), f.Apart("web", f.Zone), hostPort, g.spread, f.With(), f.With()))
	return append(g.objects, pod), pod
}

func TestVictimsAreThoseThatStockWouldChoose(t *testing.T) {
	preempted := 0
	for seed := range uint64(*victimSeeds) {
		objects, pod := crowded(seed)
		box := sandboxtest.New(t, objects...)
		victimsOf := func(profile string) (names []string) {
			trial, err := box.Try(box.Ctx, pod, profile)
			require.NoError(t, err)
			_, victims, err := trial.Preempt(box.Ctx)
			require.NoError(t, err)
			for _, victim := range victims {
				names = append(names, victim.Name)
			}
			return names
		}
		want := victimsOf(sandbox.Stock)
		require.Equal(t, want, victimsOf(sandbox.Ours), "seed %d", seed)
		preempted += min(1, len(want))
	}
	require.Greater(t, preempted, 200)
}

// A fifth of the nodes seem cheapest, by a filler that is not in the way.
func TestBlockerIsEvictedWhereItIsLeastImportant(t *testing.T) {
	for name, rule := range map[string]f.PodOption{"a port": hostPort, "anti-affinity": f.Apart("db", f.Host), "a cap": f.With(f.Annotation(names.MaxPerNodeAnnotation, "1"))} {
		db := f.With(f.Label(f.App, "db"), f.Label(names.GroupLabel, "db"))
		objects := f.Nodes(f.Numbered("a", 1000))
		for i := range 1000 {
			node, priority := f.On(fmt.Sprint("a", i+1)), int32(0)
			if i%5 == 0 {
				objects, priority = append(objects, home.Pod(fmt.Sprint("filler-", i), node, f.PriorityValue(-1))), 900
			}
			objects = append(objects, home.Pod(fmt.Sprint("blocker-", i), node, db, rule, f.PriorityValue(priority)))
		}
		t.Run(name, func(t *testing.T) { requireOneVictimOfPriorityZero(t, objects, db, rule) })
	}
}

func requireOneVictimOfPriorityZero(t *testing.T, objects []runtime.Object, preemptor ...f.PodOption) {
	t.Helper()
	box := sandboxtest.New(t, objects...)
	_, victims, err := box.Schedule(home.Pod("subject", append(preemptor, f.PriorityValue(1000))...)).Preempt(box.Ctx)
	require.NoError(t, err)
	require.Len(t, victims, 1)
	require.Zero(t, *victims[0].Spec.Priority)
}

// A fifth of the nodes seem cheapest by either device alone.
func TestBothOfTwoDevicesCountInChoosingVictims(t *testing.T) {
	const fpga v1.ResourceName = "example.org/fpga"
	one := resource.MustParse("1")
	uses := func(device v1.ResourceName) f.PodOption {
		return func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests[device] = one }
	}
	var objects []runtime.Object
	for i := range 1000 {
		node := f.Node(fmt.Sprint("a", i))
		node.Status.Allocatable[gpu], node.Status.Allocatable[fpga] = one, one
		holder := func(priority int32, devices ...f.PodOption) *v1.Pod {
			return home.Pod(fmt.Sprint("holder-", i, "-", priority), append([]f.PodOption{f.On(node.Name), f.CPU("1"), f.PriorityValue(priority)}, devices...)...)
		}
		switch objects = append(objects, node); i % 5 {
		case 0:
			objects = append(objects, holder(-1, uses(gpu)), holder(900, uses(fpga)))
		case 1:
			objects = append(objects, holder(-1, uses(fpga)), holder(900, uses(gpu)))
		default:
			objects = append(objects, holder(0, uses(gpu), uses(fpga)))
		}
	}
	requireOneVictimOfPriorityZero(t, objects, f.CPU("1"), uses(gpu), uses(fpga))
}

// A fifth of the nodes seem cheapest, by a filler that has no volume.
func TestAttachLimitIsFreedWhereItIsLeastImportant(t *testing.T) {
	objects := home.Disk("wanted", nil)
	for i := range 1000 {
		node, claim, priority := f.Node(fmt.Sprint("a", i)), fmt.Sprint("attached-", i), int32(0)
		if i%5 == 0 {
			objects, priority = append(objects, home.Pod(fmt.Sprint("filler-", i), f.On(node.Name), f.PriorityValue(-1))), 900
		}
		drivers := []storagev1.CSINodeDriver{{Name: f.Driver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}}
		objects = append(objects, home.Disk(claim, nil)...)
		objects = append(objects, node, &storagev1.CSINode{Name: node.Name, Spec: storagev1.CSINodeSpec{Drivers: drivers}},
			home.Pod(fmt.Sprint("mounter-", i), f.On(node.Name), f.Mounts(claim), f.PriorityValue(priority)))
	}
	requireOneVictimOfPriorityZero(t, objects, f.Mounts("wanted"))
}

func TestClaimsAreNotHiddenFromPodGroups(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.GenericWorkload, true)
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), home.Disk("usual", nil), home.Disk("next", nil)}, home.Pod("first", f.On("a1"), f.Mounts("usual")))
	require.Len(t, box.Schedule(home.Pod("next", f.Mounts("next"))).View().Nodes[0].GetPVCRefCounts(), 1)
}

func TestClaimForOnePodStaysInUseWhileOthersAreHidden(t *testing.T) {
	single := home.Disk("single", nil)
	for _, object := range single {
		if claim, ok := object.(*v1.PersistentVolumeClaim); ok {
			claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOncePod}
		}
	}
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), single, home.Disk("usual", nil), home.Disk("next", nil)}, home.Pod("first", f.On("a1"), f.Mounts("single", "usual")))
	require.NotEmpty(t, box.Schedule(home.Pod("next", f.Mounts("next"))).Node)
	nodes := box.Framework(sandbox.Ours).SnapshotSharedLister().NodeInfos()
	node, err := nodes.Get("a1")
	require.NoError(t, err)
	require.Equal(t, map[string]int{string(home) + "/single": 1}, node.GetPVCRefCounts())
	require.Empty(t, box.Schedule(home.Pod("second", f.Mounts("single"))).Node)
}
