package integration

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var inPool = f.NodeLabel("pool", "db")

// startPool runs three members, under a budget that lets one be down.
func (s *scene) startPool(nodes, class string) {
	s.nodes(nodes, inPool)
	budget := &policyv1.PodDisruptionBudget{Namespace: s.ns, Name: "db", Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects("db"), MaxUnavailable: new(intstr.FromInt32(1))}}
	s.start(s.StatefulSet("db", 3, class, f.CPU("5")), budget)
	s.running("db", 3)
	s.atRest()
}

func TestUpgradeNeedsExactlyTheSurgeNodesPredicted(t *testing.T) {
	s := newScene(t)
	s.startPool("a1 a2 b1 c1", f.Zonal)
	report, output := s.simulate("--upgrade", "pool=db")
	require.False(t, report.HasFindings(), output)
	require.Len(t, report.Upgrade.Zones, 3)
	for i, nodes := range [][]string{{"a1", "a2"}, {"b1"}, {"c1"}} {
		// Each node is drained with no surge, and gets its replacement early only if a pod has no place.
		surge := 0
		for _, node := range nodes {
			require.Empty(t, s.drain(node))
			if len(s.pods("").Unschedulable()) > 0 {
				surge = 1
			}
			s.nodes(node+"-new", inPool)
			s.running("db", 3)
			s.remove(f.Node(node))
			settle()
		}
		require.Equal(t, simulate.Surge{Zone: f.ZoneOf(nodes[0]), Nodes: len(nodes), SurgeNodes: surge}, report.Upgrade.Zones[i])
	}
	for _, move := range report.Pods {
		require.Equal(t, move.Zone, f.ZoneOf(s.pods("").Running()[move.Name]))
	}
}

func TestUpgradeStrandsAndBlocksAsPredicted(t *testing.T) {
	s := newScene(t)
	s.startPool("a1 b1 c1", f.Local)
	report, output := s.simulate("--upgrade", "pool=db")
	require.Len(t, report.Upgrade.Stranded, 3, output)
	var blocked []string
	for _, blocker := range report.Blockers {
		blocked = append(blocked, blocker.Pod)
	}
	first := report.Upgrade.Stranded[0]
	require.Equal(t, diagnosis.VolumeNodeGone, first.Cause)

	require.Empty(t, s.drain(first.Node))
	s.remove(f.Node(first.Node))
	s.nodes(first.Node+"-new", inPool)
	s.told(first.Name, first.Cause)
	var kept []string
	for _, node := range slices.Sorted(maps.Values(s.running("db", 2))) {
		kept = append(kept, s.drain(node)...)
	}
	require.Equal(t, blocked, kept)
}
