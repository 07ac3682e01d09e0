package promise

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const ns f.Namespace = "shop"

// high is a PriorityClass in every state.
const high = "high"

// set returns a StatefulSet that wants a member for each node, its disks in the given zones, and its pods.
// A node of "" makes a Pending pod, and "-" none.
func set(name, disks string, nodes []string, options ...f.PodOption) []runtime.Object {
	owner := ns.StatefulSet(name, int32(len(nodes)), f.Zonal, options...)
	objects := append(ns.Disks(name, disks), owner)
	for ordinal, node := range nodes {
		if node != "-" {
			objects = append(objects, f.Replica(owner, ordinal, f.On(node)))
		}
	}
	return objects
}

func on(nodes ...string) []string { return nodes }

// database has nodes a1 and b1, and one set.
func database(disks string, rule f.PodOption, nodes ...string) *State {
	return state(f.Nodes("a1 b1"), set("db", disks, nodes, rule))
}

// state gives each object its name as a UID.
func state(parts ...[]runtime.Object) *State {
	objects := append(slices.Concat(parts...), &schedulingv1.PriorityClass{Name: high, Value: 1})
	for _, object := range objects {
		object.(metav1.Object).SetUID(types.UID(object.(metav1.Object).GetName()))
	}
	return NewState(objects...)
}

func list(objects ...runtime.Object) []runtime.Object { return objects }

// pair labels a pod as one of a group whose members keep apart, whichever set they are of.
func pair(t *v1.PodTemplateSpec) {
	f.With(f.Label(names.GroupLabel, "pair"))(t)
	f.Repels(v1.PodAffinityTerm{TopologyKey: f.Host, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{names.GroupLabel: "pair"}}})(t)
}

func TestEachValidatorCanFail(t *testing.T) {
	apart, capped := f.Apart("db", f.Host), f.With(f.Annotation(names.MaxPerZoneAnnotation, "1"))
	good := database("ab", apart, "a1", "b1")

	require.NoError(t, good.VolumesInReach())
	require.ErrorIs(t, database("ab", apart, "b1", "a1").VolumesInReach(), ErrVolumeOutOfReach)

	require.NoError(t, good.RulesHold())
	require.ErrorIs(t, database("aa", apart, "a1", "a1").RulesHold(), ErrRuleBroken)
	require.ErrorIs(t, database("aa", capped, "a1", "a1").RulesHold(), ErrRuleBroken)
	require.ErrorIs(t, state(f.Nodes("a1"), set("x", "a", on("a1"), pair), set("y", "a", on("a1"), pair)).RulesHold(), ErrRuleBroken)
	require.NoError(t, good.ZonesEven(string(ns), 0))
	require.ErrorIs(t, database("aa", capped, "a1", "a1").ZonesEven(string(ns), 1), ErrRuleBroken)

	stranded := database("aa", apart, "a1", "")
	require.NoError(t, good.NobodyStranded(Changes{}))
	require.ErrorIs(t, stranded.NobodyStranded(Changes{}), ErrStranded)

	restored := f.Volume("restored", f.Zonal, nil)
	restored.Spec.ClaimRef = &v1.ObjectReference{Namespace: string(ns), Name: "data-db-0"}
	require.NoError(t, good.ReservationsHonoured())
	require.ErrorIs(t, state(ns.Disks("db", "a"), list(restored)).ReservationsHonoured(), ErrReservationIgnored)

	require.Empty(t, stranded.Placeable())
	require.ErrorIs(t, database("ab", apart, "a1", "").Placeable()["db-1"], ErrNotPlaced)

	level := Footprint{Goroutines: 100, HeapBytes: 20 << 20}
	require.NoError(t, level.Returned(level))
	require.ErrorIs(t, level.Returned(Footprint{Goroutines: 200, HeapBytes: 20 << 20}), ErrLeak)
	require.ErrorIs(t, level.Returned(Footprint{Goroutines: 100, HeapBytes: 30 << 20}), ErrLeak)
}
