package plugins_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

// accepted returns the nodes that a profile's filters accept as they are, and those that they accept once emptied by preemption.
func accepted(t *testing.T, box *sandboxtest.Box, pod *v1.Pod, profile string) (asIs, emptied []string) {
	nodes, err := box.Nodes()
	require.NoError(t, err)
	fw, state := box.Framework(profile), framework.NewCycleState()
	result, status := box.PreFilter(box.Ctx, state, pod, profile)
	require.False(t, status.IsError(), status.Message())
	for _, node := range nodes {
		name := node.Node().Name
		if !status.IsSuccess() || (!result.AllNodes() && !result.NodeNames.Has(name)) {
			continue
		}
		if fw.RunFilterPluginsWithNominatedPods(box.Ctx, state, pod, node).IsSuccess() {
			asIs = append(asIs, name)
		}
		empty, dryRun := node.Snapshot(), state.Clone()
		for _, victim := range node.GetPods() {
			require.NoError(t, empty.RemovePod(klog.Background(), victim.GetPod()))
			require.NoError(t, fw.RunPreFilterExtensionRemovePod(box.Ctx, dryRun, pod, victim, empty).AsError())
		}
		if fw.RunFilterPluginsWithNominatedPods(box.Ctx, dryRun, pod, empty).IsSuccess() {
			emptied = append(emptied, name)
		}
	}
	return asIs, emptied
}

func TestFiltersAcceptExactlyWhatStockAccepts(t *testing.T) {
	const clusters = 1500
	some, none := 0, 0
	for seed := range uint64(clusters) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			objects, pod := generate(seed)
			box := sandboxtest.New(t, objects...)
			want, wantEmptied := accepted(t, box, pod, sandbox.Stock)
			profiles := []string{sandbox.LikeStock}
			mayReturn := len(pod.Spec.Volumes) > 0 && slices.ContainsFunc(pod.Spec.TopologySpreadConstraints,
				func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule })
			if !mayReturn {
				profiles = append(profiles, sandbox.Ours)
			}
			for _, profile := range profiles {
				got, gotEmptied := accepted(t, box, pod, profile)
				require.Equal(t, want, got, profile)
				require.Equal(t, wantEmptied, gotEmptied, "%s, with preemption", profile)

				trial, err := box.Try(box.Ctx, pod, profile)
				require.NoError(t, err)
				if want != nil {
					require.Contains(t, want, trial.Node, "the search must find a feasible node")
					continue
				}
				require.Empty(t, trial.Node)
				finding := trial.Diagnose(box.Ctx)
				require.NotEmpty(t, finding.Remedy, finding.String())
				require.NotRegexp(t, `  |%|\( ?\)| [.,]`, finding.String(), "a part of the text is missing")
			}
			if nodes, _ := box.Nodes(); want == nil {
				none++
			} else if len(want) < len(nodes) {
				some++
			}
		})
	}
	require.Greater(t, min(some, none), clusters/10, "the generator no longer exercises the filters")
}
