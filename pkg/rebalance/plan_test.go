package rebalance_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

// site is a cluster as plain facts, which a plan's steps change without the planner's help.
type site struct {
	set *appsv1.StatefulSet
	// load is the CPUs that others use on each node, and homes each ordinal's node.
	load  map[string]int
	homes []string
}

func generate(random *rand.Rand) site {
	s := site{load: map[string]int{}}
	for zone := range 3 + random.IntN(2) {
		for i := range 1 + random.IntN(3) {
			s.load[fmt.Sprintf("%c%d", 'a'+zone, i+1)] = []int{0, 0, 4, 8}[random.IntN(4)]
		}
	}
	nodes := slices.Sorted(maps.Keys(s.load))
	for range 3 + random.IntN(5) {
		node := nodes[min(random.IntN(len(nodes)), random.IntN(len(nodes)))]
		s.homes, s.load[node] = append(s.homes, node), 0
	}
	options := []f.PodOption{f.Scheduler([]string{sandbox.Ours, v1.DefaultSchedulerName}[random.IntN(2)])}
	if rule := []f.PodOption{nil, f.RatherApart("db", f.Host), f.Spread("db", f.Zone, v1.ScheduleAnyway)}[random.IntN(3)]; rule != nil {
		options = append(options, rule)
	}
	s.set = ns.StatefulSet("db", int32(len(s.homes)), f.Zonal, options...)
	return s
}

// box leaves out the pod of one ordinal, and its disk if that is rebuilt.
func (s site) box(t *testing.T, away int, rebuilt bool) *sandboxtest.Box {
	objects := []runtime.Object{s.set}
	for _, node := range slices.Sorted(maps.Keys(s.load)) {
		objects = append(objects, f.Node(node), sandbox.BoundTo(ns.Pod("on-"+node, f.CPU(fmt.Sprint(s.load[node]))), node))
	}
	for ordinal, node := range s.homes {
		if claim := "data-" + members.PodName(s.set, ordinal); ordinal == away && rebuilt {
			objects = append(objects, ns.Claim(claim, f.Zonal))
		} else {
			objects = append(objects, ns.Disk(claim, f.InZone(node[:1]))...)
		}
		if ordinal != away {
			objects = append(objects, sandbox.BoundTo(f.Replica(s.set, ordinal), node))
		}
	}
	return sandboxtest.With(t, nil, objects...)
}

func planOf(t *testing.T, box *sandboxtest.Box) *rebalance.Plan {
	survey, err := box.Survey()
	require.NoError(t, err)
	groups := survey.Groups("")
	plan, err := rebalance.NewPlanner(box.Sandbox, groups, rebalance.Limits{}).Plan(box.Ctx, groups[0], "")
	require.NoError(t, err)
	return plan
}

// fewestRebuilds counts the members above their zone's share, where the fullest zones get the larger shares.
func fewestRebuilds(layout map[string]int, size int) (excess int) {
	counts := slices.Sorted(maps.Values(layout))
	slices.Reverse(counts)
	for i, count := range counts {
		excess += max(0, count-(size+len(counts)-1-i)/len(counts))
	}
	return excess
}

func TestPlansLandAsSaidInTheFewestRebuilds(t *testing.T) {
	taken := map[rebalance.Action]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := generate(rand.New(rand.NewPCG(seed, 0)))
			box := s.box(t, -1, false)
			plan, rebuilds := planOf(t, box), 0
			require.Empty(t, plan.Obstacle)
			require.Equal(t, plan.Before, planOf(t, box).Before, "planning changed the sandbox")
			for _, step := range plan.Steps {
				switch taken[step.Action]++; step.Action {
				case rebalance.OptIn:
					s.set = s.set.DeepCopy()
					s.set.Spec.Template.Spec.SchedulerName = sandbox.Ours
				case rebalance.AddNode:
					s.load[fmt.Sprint(step.To[0][len("zone-"):], "-new", len(s.load))] = 0
				case rebalance.Rebuild, rebalance.Move:
					if step.Action == rebalance.Rebuild {
						rebuilds++
					}
					box, pod := s.box(t, step.Member.Ordinal, step.Action == rebalance.Rebuild), f.Replica(s.set, step.Member.Ordinal)
					box.Add(pod)
					trial, err := box.Try(box.Ctx, pod, map[string]string{sandbox.Ours: sandbox.Ours, v1.DefaultSchedulerName: sandbox.Stock}[pod.Spec.SchedulerName])
					require.NoError(t, err)
					require.NotEmpty(t, trial.Node)
					s.homes[step.Member.Ordinal] = trial.Node
				case rebalance.Confirm:
					t.Fatal("there is nothing to confirm")
				}
			}
			after := planOf(t, s.box(t, -1, false))
			require.Zero(t, fewestRebuilds(after.Before, len(s.homes)), "%v", after.Before)
			require.Equal(t, fewestRebuilds(plan.Before, len(s.homes)), rebuilds, "%v", plan.Before)
		})
	}
	for _, action := range []rebalance.Action{rebalance.OptIn, rebalance.AddNode, rebalance.Move, rebalance.Rebuild} {
		require.NotZero(t, taken[action], action)
	}
}
