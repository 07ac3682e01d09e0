package plugins_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func TestEveryPrefixOfOrdinalsIsEven(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			zones, replicas := 2+random.IntN(4), 2+random.IntN(20)
			set := home.StatefulSet("db", int32(replicas), "", f.CPU("10m"))
			objects, counts := []runtime.Object{set}, map[string]int{}
			for _, letter := range "abcde"[:zones] {
				counts[f.ZoneOf(string(letter))] = 0
				for i := range []int{1, 2, 5, 130}[random.IntN(4)] {
					objects = append(objects, f.Node(fmt.Sprintf("%c%d", letter, i), f.CPUs(1+random.Int64N(64))))
				}
			}
			box, zoneOf := sandboxtest.New(t, objects...), make([]string, replicas)
			for _, ordinal := range random.Perm(replicas) {
				zoneOf[ordinal] = f.ZoneOf(box.Schedule(f.Replica(set, ordinal)).Node)
			}
			for _, zone := range zoneOf {
				counts[zone]++
				all := slices.Collect(maps.Values(counts))
				require.LessOrEqual(t, slices.Max(all)-slices.Min(all), 1, "%v", zoneOf)
			}
		})
	}
}

// zonesOf places a StatefulSet's ordinals in turn, and returns their zones' letters.
func zonesOf(t *testing.T, box *sandboxtest.Box, set *appsv1.StatefulSet) (letters string) {
	box.Add(set)
	for ordinal := range int(*set.Spec.Replicas) {
		if name := fmt.Sprintf("data-%s-%d", set.Name, ordinal); set.Spec.VolumeClaimTemplates != nil {
			if _, err := box.Informers.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(set.Namespace).Get(name); err != nil {
				box.Add(home.Claim(name, f.Zonal))
			}
		}
		node := box.Schedule(f.Replica(set, ordinal)).Node
		require.NotEmpty(t, node)
		letters += node[:1]
	}
	return letters
}

func sorted(letters string) string { return string(slices.Sorted(slices.Values([]byte(letters)))) }

// lopsided has stock's scores favour zone-a, whose nodes are also the only fast ones.
func lopsided(t *testing.T, lists ...[]runtime.Object) *sandboxtest.Box {
	return sandboxtest.With(t, append(lists, f.Nodes("a1 a2 a3", f.CPUs(64), f.NodeLabel("disk", "fast")), f.Nodes("b1 c1")))
}

func TestWhatDecidesANewVolumesZone(t *testing.T) {
	for name, c := range map[string]struct {
		disks, class string
		option       f.PodOption
		want         string
	}{
		"evenness, before ordinals":                {"-abcc", f.Zonal, f.CPU("1"), "^(aabcc|abbcc)$"},
		"evenness, before a node type":             {"", f.Zonal, f.Prefers(f.Where("disk", "fast")), "^aab+c+$|^abbcc$"},
		"evenness, before soft host anti-affinity": {"", f.Zonal, f.RatherApart("db", f.Host), "^aab+c+$"},
		"evenness, before a soft host spread":      {"", f.Zonal, f.Spread("db", f.Host, v1.ScheduleAnyway), "^aab+c+$"},
		"evenness, despite stale anti-affinity":    {"", f.Zonal, f.Apart("database", f.Zone), "^aab+c+$"},
		"a preferred zone, by the driver's key":    {"", f.Zonal, f.Prefers(f.InZone("b")), "^bbbbb$"},
		"any preference, without a volume":         {"", "", f.Prefers(f.Where("disk", "fast")), "^aaaaa$"},
		"the zone that siblings must share":        {"-cccc", f.Zonal, f.Beside("db", f.Zone), "^ccccc$"},
	} {
		require.Regexp(t, c.want, sorted(zonesOf(t, lopsided(t, home.Disks("db", c.disks)), home.StatefulSet("db", 5, c.class, c.option))), name)
	}
}

func TestPreferenceForANodeTypeStillChoosesTheNode(t *testing.T) {
	set := home.StatefulSet("db", 2, f.Zonal, f.Prefers(f.Where("disk", "fast")))
	box := lopsided(t, f.Nodes("b2", f.CPUs(2), f.NodeLabel("disk", "fast")), home.Disks("db", "-a"), []runtime.Object{set, home.Claim("data-db-0", f.Zonal)})
	require.Equal(t, "b2", box.Schedule(f.Replica(set, 0)).Node)
}

func TestPresumedMembersOnlyBreakTies(t *testing.T) {
	box := lopsided(t, home.Disks("kafka", "---aac"))
	letters := ""
	for id := range 3 {
		box.Add(home.Claim(fmt.Sprint("data-kafka-", id), f.Zonal))
		letters += box.Schedule(home.Broker(id)).Node[:1]
	}
	require.Equal(t, "bca", letters)
}

func TestStatefulSetsOfOneReplicaAreKeptApart(t *testing.T) {
	shard := f.With(f.Label("clickhouse.altinity.com/chi", "logs"), f.Label("clickhouse.altinity.com/cluster", "main"), f.Label("clickhouse.altinity.com/shard", "0"))
	release := f.With(f.Label("app.kubernetes.io/name", "mongodb"), f.Label("app.kubernetes.io/instance", "shop"))
	for name, relate := range map[string]func(*appsv1.StatefulSet){
		"operator's labels": func(set *appsv1.StatefulSet) { shard(&set.Spec.Template) },
		"release":           func(set *appsv1.StatefulSet) { release(&set.Spec.Template) },
		"owner":             func(set *appsv1.StatefulSet) { f.ControlledBy("example.org/v1", "Quorum", "q")(&set.ObjectMeta) },
	} {
		box, letters := lopsided(t), ""
		for i := range 3 {
			set := home.StatefulSet(fmt.Sprint("copy", i), 1, f.Zonal)
			relate(set)
			letters += zonesOf(t, box, set)
		}
		require.Equal(t, "abc", sorted(letters), name)
	}
}

func TestFollowerAvoidsItsLeadersZone(t *testing.T) {
	for range 20 {
		box, group := lopsided(t), f.With(f.Label(names.GroupLabel, "redis"))
		leaders, followers := zonesOf(t, box, home.StatefulSet("leader", 3, f.Zonal, group)), zonesOf(t, box, home.StatefulSet("follower", 3, f.Zonal, group))
		require.Equal(t, "abc", sorted(followers))
		for i := range leaders {
			require.NotEqual(t, leaders[i], followers[i], "%s and %s", leaders, followers)
		}
	}
}

func TestHugeReplicaCountCostsNothing(t *testing.T) {
	set := home.StatefulSet("db", math.MaxInt32, "")
	box := lopsided(t, []runtime.Object{set, f.Replica(set, 0, f.On("a1"))})
	require.Regexp(t, "^[bc]", box.Schedule(f.Replica(set, 1)).Node)
}

func TestWorkflowsStepsAreNotSpread(t *testing.T) {
	owner, box := f.ControlledBy("argoproj.io/v1alpha1", "Workflow", "build"), lopsided(t)
	for _, name := range []string{"first", "second"} {
		box.Add(home.Claim(name, f.Zonal, owner))
		step := home.Pod(name, f.With(owner), f.Mounts(name))
		step.Spec.RestartPolicy = v1.RestartPolicyNever
		require.Regexp(t, "^a", box.Schedule(step).Node)
	}
}

func TestTheOnlyNodeWithAZoneIsJustAnotherNode(t *testing.T) {
	set, used := home.StatefulSet("db", 4, ""), sets.New[string]()
	box := sandboxtest.New(t, append(f.Nodes("x1 x2 x3", f.OnlyLabels(nil)), f.Node("a1"), set)...)
	for ordinal := range 4 {
		used.Insert(box.Schedule(f.Replica(set, ordinal)).Node)
	}
	require.Len(t, used, 4)
}

func TestServicesTellAnOperatorsRolesApart(t *testing.T) {
	for range 10 {
		box, letters := lopsided(t, []runtime.Object{service("meta"), service("data")}), map[string]string{}
		for i := range 6 {
			role := []string{"meta", "data"}[i%2]
			pod := home.Pod(fmt.Sprint(role, i), f.With(f.Label(f.App, role), f.ControlledBy("example.org/v1", "Cluster", "db")))
			letters[role] += box.Schedule(pod).Node[:1]
		}
		require.Equal(t, "abc abc", sorted(letters["meta"])+" "+sorted(letters["data"]))
	}
}
