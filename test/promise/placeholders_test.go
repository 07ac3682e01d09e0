package promise

import (
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func placeholder(purpose, pod, node string) *v1.Pod {
	p := f.Namespace(names.PlaceholderNamespace).Pod("placeholder", f.CPU("6"), f.With(f.Label(names.Prefix+"placeholder", purpose), f.Annotation(names.Prefix+"for", "shop/"+pod)))
	p.Status.NominatedNodeName = node
	return p
}

func TestPlaceholderNeedsAPurpose(t *testing.T) {
	for name, c := range map[string]struct {
		objects     []runtime.Object
		placeholder *v1.Pod
		purposeless bool
	}{
		"an absent member":         {set("db", "a", on("-")), placeholder("hold", "db-0", "a1"), false},
		"a Pending pod":            {set("db", "a", on("")), placeholder("ask", "db-0", ""), false},
		"a member that is back":    {set("db", "a", on("a1")), placeholder("hold", "db-0", "a1"), true},
		"a member scaled away":     {set("db", "a", on()), placeholder("hold", "db-0", "a1"), true},
		"an ask without a pod":     {set("db", "a", on("-")), placeholder("ask", "db-0", ""), true},
		"a pod beside a seat":      {set("db", "ab", on("a1", "-")), placeholder("keep", "db-0", ""), false},
		"a seat that is taken":     {set("db", "ab", on("a1", "b1")), placeholder("keep", "db-0", ""), true},
		"a node that is gone":      {set("db", "a", on("-")), placeholder("hold", "db-0", "a7"), true},
		"a node out of reach":      {set("db", "a", on("")), placeholder("hold", "db-0", "b1"), true},
		"room that is not a place": {append(set("db", "a", on("-")), ns.Pod("batch", f.On("a1"), f.CPU("4"))), placeholder("hold", "db-0", "a1"), true},
	} {
		found := state(f.Nodes("a1 b1"), c.objects, list(c.placeholder)).Purposeless()
		if require.Equal(t, c.purposeless, len(found) == 1, name); c.purposeless {
			require.ErrorIs(t, found["placeholder"], ErrPlaceholderLeft)
		}
	}
}

func TestDefaultSchedulersPodMayWaitForHeldRoom(t *testing.T) {
	waiting := list(ns.Pod("web", f.CPU("3"), f.Scheduler(v1.DefaultSchedulerName)))
	require.Len(t, state(f.Nodes("a1"), waiting).Placeable(), 1)
	require.Empty(t, state(f.Nodes("a1"), waiting, list(placeholder("hold", "db-0", "a1"))).Placeable())
}
