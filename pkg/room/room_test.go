package room_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

func gpu(t *v1.PodTemplateSpec) {
	t.Spec.Containers[0].Resources.Requests["example.org/gpu"] = resource.MustParse("1")
}

func hostPort(t *v1.PodTemplateSpec) {
	t.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 7000, ContainerPort: 7000}}
}

func TestNewcomerLeavesWhatAnAbsentMemberNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		node f.NodeOption
		both f.PodOption
	}{
		"cpu":       {f.CPUs(8), f.CPU("5")},
		"host port": {f.CPUs(8), hostPort},
		"pod count": {f.MaxPods(1), f.CPU("1")},
		"device":    {func(n *v1.Node) { n.Status.Allocatable["example.org/gpu"] = resource.MustParse("1") }, gpu},
	} {
		t.Run(name, func(t *testing.T) {
			set := ns.StatefulSet("db", 1, f.Zonal, c.both)
			box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2", c.node), ns.Disks("db", "a")}, set)
			require.NotEmpty(t, box.Schedule(ns.Pod("first", c.both)).Node)
			box.Refuses(ns.Pod("second", c.both), diagnosis.SeatKept)
			require.NotEmpty(t, box.Schedule(f.Replica(set, 0)).Node)
		})
	}
}

func TestRoomThatTheMemberCouldNotUseIsNotKept(t *testing.T) {
	for name, option := range map[string]f.PodOption{"too large": f.CPU("8"), "another pool": f.NodeSelector("pool", "db"), "repelled": f.Apart("batch", f.Host)} {
		box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, ns.StatefulSet("db", 1, f.Zonal, f.CPU("6"), option), ns.Pod("batch", f.On("a1")))
		require.Equal(t, "a1", box.Schedule(ns.Pod("web", f.CPU("3"))).Node, name)
	}
}

func TestTerminatingMemberCountsOnce(t *testing.T) {
	set := ns.StatefulSet("db", 1, f.Zonal, f.CPU("4"))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, set, f.Terminating(f.Replica(set, 0, f.On("a1"))))
	require.Equal(t, "a1", box.Schedule(ns.Pod("web", f.CPU("4"))).Node)
}

func TestHigherPriorityTakesASeatOnlyIfItMust(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{ns.Disks("db", "a")}, f.Node("a1", f.CPUs(16)), f.Node("b1"), ns.StatefulSet("db", 1, f.Zonal, f.CPU("12")))
	require.Equal(t, "b1", box.Schedule(ns.Pod("first", f.CPU("6"), f.PriorityValue(1))).Node)
	require.Equal(t, "a1", box.Schedule(ns.Pod("second", f.CPU("6"), f.PriorityValue(1))).Node)
}

func TestPreemptorGetsTheRoomThatItFreed(t *testing.T) {
	high := f.PriorityValue(10)
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, ns.StatefulSet("db", 1, f.Zonal, f.CPU("4"), high), ns.Pod("low", f.CPU("4"), f.On("a1")))
	pod := ns.Pod("web", f.CPU("4"), high)
	pod.Status.NominatedNodeName = "a1"
	require.Equal(t, "a1", box.Schedule(pod).Node)
}

func TestMassRestartKeepsExactlyTheRoomThatIsNeeded(t *testing.T) {
	const members, nodes = 100, 300
	objects := f.Nodes(f.Numbered("a", nodes), f.CPUs(1))
	for i := range members {
		objects = slices.Concat(objects, ns.Disks(fmt.Sprint("db", i), "a"), []runtime.Object{ns.StatefulSet(fmt.Sprint("db", i), 1, f.Zonal)})
	}
	box := sandboxtest.With(t, nil, objects...)
	for i := range nodes - members {
		require.NotEmpty(t, box.Schedule(ns.Pod(fmt.Sprint("web-", i))).Node)
	}
	box.Refuses(ns.Pod("one-too-many"), diagnosis.SeatKept)
}

// Each member's volume reaches its own domain of a hidden assignment, and some others.
func TestOverlappingHomesStrandNobodyInAnyOrder(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		size, key := 3+random.IntN(5), []string{f.Host, f.Zone}[seed%2]
		set := f.Parallel(ns.StatefulSet("db", int32(size), f.Zonal, f.Apart("db", key)))
		objects, domains := []runtime.Object{set}, make([]string, size)
		for i := range domains {
			node := f.Node(fmt.Sprintf("%c1", 'a'+i), f.CPUs(1+random.Int64N(64)))
			objects, domains[i] = append(objects, node), node.Labels[key]
		}
		for ordinal, own := range domains {
			place := f.Where(key, own, domains[random.IntN(size)], domains[random.IntN(size)])
			objects = append(objects, ns.Disk(fmt.Sprint("data-db-", ordinal), place)...)
		}
		box := sandboxtest.With(t, nil, objects...)
		for _, ordinal := range random.Perm(size) {
			require.NotEmpty(t, box.Schedule(f.Replica(set, ordinal)).Node, "seed %d: db-%d is stranded", seed, ordinal)
		}
	}
}
