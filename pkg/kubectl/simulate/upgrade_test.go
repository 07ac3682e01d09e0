package simulate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// cluster has, on each node, one member of a StatefulSet of three under a budget and nine stateless pods, all in one namespace.
// Every tenth node is in the pool, and none has room for a second member.
func cluster(nodes int) (objects []sandbox.Object) {
	const ns f.Namespace = "shop"
	all := f.Classes()
	for i := range nodes {
		zone, name := string(rune('a'+i%3)), fmt.Sprint("db", i/3)
		node := fmt.Sprint(zone, i/3)
		set := ns.StatefulSet(name, 3, f.Zonal, f.CPU("4"))
		all = append(all, f.Node(node, f.NodeLabel("pool", fmt.Sprint(i%10))), sandbox.BoundTo(f.Replica(set, i%3), node))
		all = append(all, ns.Disk(fmt.Sprintf("data-%s-%d", name, i%3), f.InZone(zone))...)
		if i%3 == 0 {
			all = append(all, set, &policyv1.PodDisruptionBudget{
				Namespace: string(ns), Name: name, Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects(name), MaxUnavailable: new(intstr.FromInt32(1))},
				Status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DesiredHealthy: 2},
			})
		}
		for j := range 9 {
			web := fmt.Sprint("web", i/10*9+j)
			all = append(all, sandbox.BoundTo(ns.Pod(web+"-1-"+node, f.CPU("200m"), f.Revision(web, "1")), node))
		}
	}
	for _, object := range all {
		objects = append(objects, object.(sandbox.Object))
		objects[len(objects)-1].SetUID(sandbox.NewUID())
	}
	return objects
}

func BenchmarkUpgrade(b *testing.B) {
	for _, nodes := range []int{1002, 10_002} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				box, err := sandbox.New(b.Context(), cluster(nodes), sandbox.Options{})
				require.NoError(b, err)
				b.StartTimer()
				report, err := Simulate(b.Context(), box, Change{Upgrade: labels.SelectorFromSet(labels.Set{"pool": "0"})}, func(int, int) {})
				require.NoError(b, err)
				_, verdict := report.verdict()
				require.Equal(b, "Verdict: surge nodes are needed: 1 in zone-a, 1 in zone-b, 1 in zone-c.", verdict)
			}
		})
	}
}
