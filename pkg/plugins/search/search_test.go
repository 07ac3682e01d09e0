package search_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

const rack = "example.org/rack"

// crowd is far more nodes than a sample takes.
func crowd(options ...f.NodeOption) []runtime.Object {
	return f.Nodes(f.Numbered("a", 1000), append(options, f.CPUs(64))...)
}

func busy() []runtime.Object {
	objects := crowd()
	for _, node := range crowd() {
		name := node.(*v1.Node).Name
		objects = append(objects, ns.Pod("on-"+name, f.On(name), f.CPU("32")))
	}
	return objects
}

func TestTheOneRightNodeOfALargeClusterIsFound(t *testing.T) {
	set := ns.StatefulSet("db", 2, "")
	withImage := func(node *v1.Node) {
		node.Status.Images = []v1.ContainerImage{{Names: []string{"example.org/app:1"}, SizeBytes: 1 << 40}}
	}
	for name, c := range map[string]struct {
		objects []runtime.Object
		right   *v1.Node
		pod     *v1.Pod
	}{
		"the only feasible one":      {crowd(), f.Node("a0", f.CPUs(128)), ns.Pod("web", f.CPU("100"))},
		"no soft taint":              {crowd(f.Tainted("DeletionCandidate", v1.TaintEffectPreferNoSchedule)), f.Node("a0"), ns.Pod("web")},
		"the only empty one":         {busy(), f.Node("a0", f.CPUs(64)), ns.Pod("web")},
		"beside a pod that likes it": {append(crowd(), ns.Pod("fan", f.On("a0"), f.RatherBeside("web", f.Host))), f.Node("a0"), ns.Pod("web")},
		"the image":                  {crowd(), f.Node("a0", withImage), ns.Pod("web")},
		"the preferred one":          {crowd(), f.Node("a0"), ns.Pod("web", f.Prefers(f.OnNode("a0")))},
		"the empty zone":             {append(crowd(), set, f.Replica(set, 0, f.On("a1"))), f.Node("b0"), f.Replica(set, 1)},
		"the empty rack": {append(crowd(f.NodeLabel(rack, "used")), ns.Pod("db", f.On("a1"))), f.Node("a0", f.NodeLabel(rack, "empty")),
			ns.Pod("db-2", f.With(f.Label(f.App, "db")), f.Spread("db", rack, v1.ScheduleAnyway))},
	} {
		require.Equal(t, c.right.Name, sandboxtest.New(t, append(c.objects, c.right)...).Schedule(c.pod).Node, name)
	}
}

func TestSmallClusterIsScoredWhole(t *testing.T) {
	box := sandboxtest.New(t, append(f.Nodes(f.Numbered("a", 99)), f.Node("a0", f.CPUs(256)), ns.Deployment("web", 5))...)
	for i := range 5 {
		require.Equal(t, "a0", box.Schedule(ns.Pod(fmt.Sprint("lone-", i))).Node)
	}
	require.Equal(t, "a0", box.Schedule(ns.Pod("web-1-x", f.Revision("web", "1"))).Node)
}

func TestMemberGoesBackToItsNodeOnlySoonAfterLeavingIt(t *testing.T) {
	set := ns.StatefulSet("db", 1, f.Zonal)
	box := sandboxtest.With(t, [][]runtime.Object{crowd(), ns.Disks("db", "a")}, f.Node("a0", f.CPUs(2)), set)
	restart := func(away func()) string {
		old := f.Replica(set, 0, f.On("a0"))
		box.Add(old)
		box.Delete(old)
		away()
		return box.Schedule(f.Replica(set, 0)).Node
	}
	require.Equal(t, "a0", restart(func() {}))
	require.NotEqual(t, "a0", restart(func() { box.Clock.Step(box.Settings.SeatTimeout) }))
	require.NotEqual(t, "a0", restart(func() { box.Add(f.Node("a0", f.Tainted("DeletionCandidate", v1.TaintEffectPreferNoSchedule))) }))
}

func TestOnlyNodesWithAVictimAreLeftToPreemption(t *testing.T) {
	box := sandboxtest.New(t, append(f.Nodes("a1 a2", f.CPUs(1)), ns.Pod("low", f.On("a1"), f.PriorityValue(-1)), ns.Pod("equal", f.On("a2")))...)
	trial := box.Schedule(ns.Pod("web"))
	require.Equal(t, diagnosis.NodesFull, trial.Diagnose(box.Ctx).Cause)
	require.Equal(t, fwk.Unschedulable, trial.Statuses.Get("a1").Code())
	require.Equal(t, fwk.UnschedulableAndUnresolvable, trial.Statuses.Get("a2").Code())
}

func TestTheOneFreeVolumeOfALargeClusterIsFound(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{crowd()}, ns.Claim("data", f.Static))
	pod := ns.Pod("db", f.Mounts("data"))
	box.Refuses(pod, diagnosis.NoVolumeAvailable)
	volume := f.Volume("free", f.Static, f.OnNode("a777"))
	volume.Status.Phase = v1.VolumeAvailable
	box.Add(volume)
	require.Equal(t, "a777", box.Schedule(pod).Node)
}

func TestRoomThatIsPromisedToNominatedPodsIsLeftAlone(t *testing.T) {
	objects := crowd()
	for _, node := range crowd() {
		nominee := ns.Pod("for-"+node.(*v1.Node).Name, f.CPU("64"))
		nominee.Status.NominatedNodeName = node.(*v1.Node).Name
		objects = append(objects, nominee)
	}
	box := sandboxtest.New(t, objects...)
	box.Refuses(ns.Pod("web"), diagnosis.NodesFull)
	box.Delete(ns.Pod("for-a777"))
	require.Equal(t, "a777", box.Schedule(ns.Pod("web")).Node)
}

func TestRemedyOnALargeClusterNamesANodeThatHasAVolume(t *testing.T) {
	objects := append(f.Nodes(f.Numbered("a", 300), f.CPUs(1)), ns.Claim("data", f.Static))
	for i := 1; i <= 300; i++ {
		node := fmt.Sprint("a", i)
		if objects = append(objects, ns.Pod("on-"+node, f.On(node))); i <= 10 {
			volume := f.Volume("disk-"+node, f.Static, f.OnNode(node))
			volume.Status.Phase = v1.VolumeAvailable
			objects = append(objects, volume)
		}
	}
	finding := sandboxtest.With(t, [][]runtime.Object{objects}).Refuses(ns.Pod("db", f.Mounts("data")), diagnosis.NodesFull)
	require.Contains(t, finding.Evidence, "and 7 others are short of cpu")
}
