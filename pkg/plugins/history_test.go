package plugins_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

// history is one sandbox whose nodes and pods keep changing, so that what is kept from cycle to cycle is put to the test.
type history struct {
	*generator
	*sandboxtest.Box
	t    *testing.T
	live []sandbox.Object
	made int
}

func newHistory(t *testing.T, seed uint64, nodes, pods int) *history {
	h := &history{generator: newGenerator(seed), t: t}
	h.mild, h.Box = true, sandboxtest.New(t, h.objects...)
	for range nodes {
		h.addNew(func(n int) { h.addNode(fmt.Sprint(h.pick("a", "b", "c"), n)) })
	}
	for range pods {
		h.addPod()
	}
	return h
}

func (h *history) addNew(generate func(serial int)) {
	h.made, h.objects = h.made+1, nil
	generate(h.made)
	h.AddAll(h.objects...)
	h.live = append(h.live, h.objects[0].(sandbox.Object))
}

func (h *history) addPod() {
	h.addNew(func(n int) {
		h.addNeighbour(fmt.Sprint("neighbour-", n))
		h.prefer(h.objects[0].(*v1.Pod), 8)
	})
}

func (h *history) prefer(pod *v1.Pod, rarity int) {
	affinity := pod.Spec.Affinity
	affinity.PodAffinity, affinity.PodAntiAffinity = cmp.Or(affinity.PodAffinity, &v1.PodAffinity{}), cmp.Or(affinity.PodAntiAffinity, &v1.PodAntiAffinity{})
	for _, terms := range []*[]v1.WeightedPodAffinityTerm{&affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, &affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution} {
		for h.oneIn(rarity) {
			*terms = append(*terms, v1.WeightedPodAffinityTerm{Weight: h.pick[int32](1, 10, 100), PodAffinityTerm: h.terms(1)[0]})
		}
	}
}

func (h *history) change() {
	i := h.IntN(len(h.live))
	switch node, isNode := h.live[i].(*v1.Node); {
	case h.oneIn(8):
		h.addNew(func(n int) { h.addNode(fmt.Sprint(h.pick("a", "b", "c", "d"), n)) })
	case h.oneIn(3):
		h.addPod()
	case isNode && h.oneIn(2):
		h.objects = nil
		h.addNode(node.Name)
		h.AddAll(h.objects...)
	default:
		h.Delete(h.live[i])
		h.live = slices.Delete(h.live, i, i+1)
	}
}

// play calls check with a new pod after each few changes.
func play(t *testing.T, seeds uint64, nodes, pods int, check func(*history, *v1.Pod)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			h := newHistory(t, seed, nodes, pods)
			for step := range 40 {
				for range h.IntN(4) {
					h.change()
				}
				pod := h.subject(fmt.Sprint("subject-", step))
				h.prefer(pod, 3)
				h.Add(pod)
				check(h, pod)
				h.Delete(pod)
			}
		})
	}
}

func TestFiltersFollowAChangingClusterAsStockDoes(t *testing.T) {
	some := 0
	play(t, 40, 20, 70, func(h *history, pod *v1.Pod) {
		want, wantEmptied := accepted(h.t, h.Box, pod, sandbox.Stock)
		got, gotEmptied := accepted(h.t, h.Box, pod, sandbox.Ours)
		require.Equal(h.t, want, got)
		require.Equal(h.t, wantEmptied, gotEmptied)
		some += min(1, len(want))
	})
	require.Greater(t, some, 400, "the generator no longer exercises the filters")
}

func TestPodWithoutAGroupGetsStocksScores(t *testing.T) {
	scored := 0
	play(t, 40, 20, 70, func(h *history, pod *v1.Pod) {
		// Upstream counts on any node that it scores, and it never scores one that the pod does not select or tolerate.
		view := h.View(pod)
		nodes := slices.DeleteFunc(slices.Clone(view.Nodes), func(node fwk.NodeInfo) bool { return !view.Admits(view.PositionOf(node)) })
		if len(nodes) == 0 {
			return
		}
		scores := func(profile string, plugins ...string) map[string]int64 {
			fw, state := h.Framework(profile), framework.NewCycleState()
			_, status := h.PreFilter(h.Ctx, state, pod, profile)
			require.NoError(h.t, errors.Join(status.AsError(), fw.RunPreScorePlugins(h.Ctx, state, pod, nodes).AsError()))
			all, status := fw.RunScorePlugins(h.Ctx, state, pod, nodes)
			require.NoError(h.t, status.AsError())
			byNode := map[string]int64{}
			for _, node := range all {
				for _, score := range node.Scores {
					if i := slices.Index(plugins, score.Name); i >= 0 && score.Score > 0 {
						byNode[fmt.Sprint(node.Name, "/", i)] = score.Score
					}
				}
			}
			return byNode
		}
		want := scores(sandbox.Stock, stock.PodTopologySpread, stock.InterPodAffinity)
		require.Equal(h.t, want, scores(sandbox.Ours, names.ZonalTopologySpread, names.ZonalPodAffinity))
		scored += min(1, len(want))
	})
	require.Greater(t, scored, 800, "the generator no longer exercises the scores")
}

func TestSharedRefusalsAreThoseOfEachNode(t *testing.T) {
	refused := 0
	play(t, 8, 150, 250, func(h *history, pod *v1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = resource.MustParse(h.pick("1", "7500m", "8", "9"))
		feasible, _ := accepted(h.t, h.Box, pod, sandbox.Stock)
		trial, err := h.Try(h.Ctx, pod, sandbox.Ours)
		require.NoError(h.t, err)
		if feasible != nil {
			require.Contains(h.t, feasible, trial.Node)
			return
		}
		require.Empty(h.t, trial.Node)
		require.NotEmpty(h.t, trial.Diagnose(h.Ctx).Remedy)
		refused++
		fw, state := h.Framework(sandbox.Ours), framework.NewCycleState()
		_, status := h.PreFilter(h.Ctx, state, pod, sandbox.Ours)
		require.True(h.t, status.IsSuccess())
		for _, node := range trial.View().Nodes {
			own := [][]string{fw.RunFilterPluginsWithNominatedPods(h.Ctx, state, pod, node).Reasons()}
			if alone := fw.RunFilterPlugins(h.Ctx, state, pod, node); alone != nil {
				own = append(own, alone.Reasons())
			}
			require.Contains(h.t, own, trial.Statuses.Get(node.Node().Name).Reasons(), node.Node().Name)
		}
	})
	require.Greater(t, refused, 80, "the generator no longer exercises refusals")
}
