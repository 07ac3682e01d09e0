package room_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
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

func TestDrainedMembersDoNotWaitForEachOther(t *testing.T) {
	box := sandboxtest.With(t, nil, f.Node("a1", f.Cordoned), f.Node("a2", f.CPUs(2)))
	var next []*v1.Pod
	for _, name := range []string{"x", "y", "z"} {
		set := ns.StatefulSet(name, 1, f.Zonal)
		old := f.Replica(set, 0, f.On("a1"))
		box.AddAll(append(ns.Disks(name, "a"), set, old)...)
		box.Delete(old)
		next = append(next, f.Replica(set, 0))
	}
	require.Equal(t, "a2", box.Schedule(next[2]).Node)
	require.Equal(t, "a2", box.Schedule(next[1]).Node)
	box.Refuses(next[0], diagnosis.NodesFull)
}

func TestMemberThatCanNeverRunRepelsOnlyItsSiblings(t *testing.T) {
	set := f.Parallel(ns.StatefulSet("db", 2, f.Zonal, f.CPU("1000"), f.Repels(v1.PodAffinityTerm{TopologyKey: f.Zone, LabelSelector: &metav1.LabelSelector{}})))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, set, ns.Claim("data-db-1", f.Zonal))
	box.Refuses(f.Replica(set, 1, f.CPU("1")), diagnosis.SeatKept)
	require.Equal(t, "a1", box.Schedule(ns.Pod("web")).Node)
}

func TestPodThatNamesItsNodeHasNoChoiceAndIsNotBlocked(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("db", "a")}, ns.StatefulSet("db", 1, f.Zonal, f.CPU("6")))
	require.Equal(t, "a1", box.Schedule(ns.Pod("agent", f.CPU("3"), f.NodeSelector(f.Host, "a1"))).Node)
}

func TestSeatIsPlannedOnlyWhereItsAffinityHolds(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{ns.Disks("db", "a")}, f.Node("a1"), f.Node("a2", f.NodeLabel("pool", "web")),
		ns.StatefulSet("db", 1, f.Zonal, f.CPU("6"), f.Beside("agent", f.Host)), ns.Pod("agent", f.On("a2")))
	box.Refuses(ns.Pod("web", f.CPU("3"), f.NodeSelector("pool", "web")), diagnosis.SeatKept)
}

func TestMassRestartHeedsAntiAffinityAcrossStatefulSets(t *testing.T) {
	const members = 40
	shard := []f.PodOption{f.With(f.Label(f.App, "shard")), f.Apart("shard", f.Host)}
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes(f.Numbered("a", members), f.CPUs(64))})
	for i := range members {
		box.AddAll(append(ns.Disks(fmt.Sprint("db", i), "a"), ns.StatefulSet(fmt.Sprint("db", i), 1, f.Zonal, shard...))...)
	}
	box.Refuses(ns.Pod("new", shard...), diagnosis.SeatKept)
}

func TestPodWaitsForEverySeatWhoseGoingWouldLetItIn(t *testing.T) {
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), ns.Disks("x", "a"), ns.Disks("y", "a")},
		ns.StatefulSet("x", 1, f.Zonal, f.CPU("3")), ns.StatefulSet("y", 1, f.Zonal, f.CPU("3")))
	keeper := room.NewKeeper(box.View(ns.Pod("web", f.CPU("3"))))
	nodes, err := box.Nodes()
	require.NoError(t, err)
	require.True(t, keeper.Crowded(nodes[0]))
	var waitsFor []string
	for _, rule := range keeper.Rules() {
		for _, seat := range rule.Seats() {
			waitsFor = append(waitsFor, seat.Member.Name)
		}
	}
	require.ElementsMatch(t, []string{"x-0", "y-0"}, waitsFor)
}

func TestSeatIsNotPlannedWhereAnotherPodIsNominated(t *testing.T) {
	for name, rule := range map[string]f.PodOption{"room": f.CPU("6"), "anti-affinity": f.Apart("db", f.Host)} {
		t.Run(name, func(t *testing.T) {
			set := f.Parallel(ns.StatefulSet("db", 3, f.Zonal, rule))
			nominated := f.Replica(set, 0)
			nominated.Status.NominatedNodeName = "a1"
			box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2"), ns.Disks("db", "aa")}, set, nominated, ns.Claim("data-db-2", f.Zonal))
			box.Refuses(f.Replica(set, 2), diagnosis.SeatKept)
		})
	}
}

func TestNewDiskDoesNotPreemptInTheOnlyNodeLeftToASibling(t *testing.T) {
	set := f.Parallel(ns.StatefulSet("db", 3, f.Zonal, f.PriorityValue(10), f.Apart("db", f.Host)))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 a2"), ns.Disks("db", "aa")}, set, ns.Claim("data-db-2", f.Zonal),
		f.Replica(set, 0, f.On("a1")), ns.Pod("low", f.With(f.Label(f.App, "db")), f.On("a2")))
	trial := box.Schedule(f.Replica(set, 2))
	require.Equal(t, diagnosis.AntiAffinity, trial.Diagnose(box.Ctx).Cause)
	node, _, err := trial.Preempt(box.Ctx)
	require.NoError(t, err)
	require.Empty(t, node)
}

func TestRoomIsKeptForEachOfManyAbsentMembersOnLocalDisks(t *testing.T) {
	const away = 200
	set := f.Parallel(ns.StatefulSet("db", away, f.Local))
	objects := append(f.Nodes(f.Numbered("a", away), f.CPUs(1)), set)
	for i := range away {
		objects = append(objects, ns.Disk(fmt.Sprint("data-db-", i), f.OnNode(fmt.Sprint("a", i+1)))...)
	}
	box := sandboxtest.With(t, [][]runtime.Object{objects})
	box.Refuses(ns.Pod("web"), diagnosis.SeatKept)
	box.Add(f.Node("a77", f.CPUs(2)))
	require.Equal(t, "a77", box.Schedule(ns.Pod("web")).Node)
}
