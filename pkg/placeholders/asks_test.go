package placeholders

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestWaitingPodsAskForEachZoneAndNoMoreThanItsShare(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		zones := []string{backlog.OtherZone, "a", "b", "c"}[random.IntN(2) : 2+random.IntN(3)]
		request, pods := &backlog.Request{Zones: zones, ZonesInAll: len(zones) + 1 + random.IntN(2), Most: 1 + random.IntN(40)}, 1+random.IntN(30)
		asks, total := map[string]int{}, 0
		for i := range pods {
			if named, ok := shareOf(request, i, pods); ok {
				total++
				for _, zone := range named {
					asks[zone]++
				}
			}
		}
		require.LessOrEqual(t, total, min(pods, request.Most), "seed %d", seed)
		require.LessOrEqual(t, asks[backlog.OtherZone], 1, "seed %d", seed)
		for _, zone := range zones {
			require.Positive(t, asks[zone], "seed %d", seed)
			require.LessOrEqual(t, asks[zone], (pods+request.ZonesInAll-1)/request.ZonesInAll, "seed %d", seed)
		}
	}
}

func newAsker(karpenter bool) asker {
	return asker{&holder{Profile: &plugins.Profile{Settings: config.DefaultSettings()}}, karpenter}
}

func TestAskIsReplacedOnlyWhenASiblingTakesANode(t *testing.T) {
	pod := f.Namespace("shop").Pod("db-2")
	name := func(avoid, taken []string) string {
		return newAsker(false).podFor(backlog.Entry{Pod: pod, Request: &backlog.Request{Avoid: avoid, TakenBySiblings: taken}}, []string{"a"}).Name
	}
	require.Equal(t, name([]string{"a1"}, nil), name([]string{"a1", "a2"}, nil))
	require.NotEqual(t, name([]string{"a1"}, nil), name([]string{"a1", "a2"}, []string{"a2"}))
}

func TestEachAutoscalerIsToldOfAvoidedNodesInItsOwnWay(t *testing.T) {
	entry := backlog.Entry{Pod: f.Namespace("shop").Pod("db-2"), Request: &backlog.Request{Avoid: []string{"a1"}}}
	for _, karpenter := range []bool{false, true} {
		affinity := newAsker(karpenter).podFor(entry, []string{"a"}).Spec.Affinity.NodeAffinity
		required := slices.ContainsFunc(affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions,
			func(r v1.NodeSelectorRequirement) bool { return r.Key == v1.LabelHostname })
		require.Equal(t, []bool{!karpenter, karpenter}, []bool{required, len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 1})
	}
}

func TestNoTenantUsesUpThePlaceholders(t *testing.T) {
	var all []*wanted
	for tenant := range 7 {
		for i := range 300 {
			all = append(all, &wanted{pod: newPod(Hold, "", f.Namespace(fmt.Sprint("tenant-", tenant)).Pod(fmt.Sprint("db-", i)))})
		}
	}
	perTenant := map[string]int{}
	for _, w := range withinBounds(all) {
		perTenant[w.tenant()]++
	}
	require.Equal(t, map[string]int{"tenant-0": 100, "tenant-1": 100, "tenant-2": 100, "tenant-3": 100, "tenant-4": 100}, perTenant)
}
