package patience_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

// database is a StatefulSet whose members come one by one.
type database struct {
	*sandboxtest.Box
	set *appsv1.StatefulSet
}

func newDatabase(t *testing.T, class string, options []f.PodOption, objects ...runtime.Object) database {
	set := ns.StatefulSet("db", 9, class, options...)
	return database{sandboxtest.With(t, nil, append(objects, set)...), set}
}

func (d database) pod(ordinal int) *v1.Pod {
	d.Add(ns.Claim(fmt.Sprint("data-db-", ordinal), *d.set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName))
	pod := f.Replica(d.set, ordinal)
	pod.CreationTimestamp = metav1.NewTime(d.Clock.Now())
	return pod
}

// run puts the first members on nodes.
func (d database) run(nodes ...string) {
	for ordinal, node := range nodes {
		d.Add(sandbox.BoundTo(d.pod(ordinal), node))
	}
}

func onlyIn(zones ...string) *storagev1.StorageClass {
	class := f.Classes()[0].(*storagev1.StorageClass)
	class.Name, class.AllowedTopologies = "limited", []v1.TopologySelectorTerm{{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: f.DriverZone, Values: zones}}}}
	return class
}

func TestVolumeWaitsOnlyForWhatCanPass(t *testing.T) {
	taint := func(key string) f.NodeOption { return f.Tainted(key, v1.TaintEffectNoSchedule) }
	filler := func(options ...f.PodOption) runtime.Object {
		return ns.Pod("filler", append(options, f.On("b1"), f.CPU("8"))...)
	}
	free := f.Volume("free", f.Static, f.OnNode("a1"))
	free.Status.Phase = v1.VolumeAvailable
	justBooted := func(node *v1.Node) { node.CreationTimestamp = metav1.Now(); delete(node.Labels, f.DriverZone) }
	for name, c := range map[string]struct {
		class   string
		options []f.PodOption
		zoneB   []runtime.Object
		// alone is whether it waits without an autoscaler, and asks whether it asks one.
		alone, asks bool
	}{
		"full":                     {zoneB: []runtime.Object{f.Node("b1"), filler()}, alone: true, asks: true},
		"cordoned":                 {zoneB: f.Nodes("b1", f.Cordoned), alone: true, asks: true},
		"starting":                 {zoneB: f.Nodes("b1", taint(v1.TaintNodeNotReady)), alone: true, asks: true},
		"awaiting its driver":      {class: "limited", zoneB: append(f.Nodes("b1", justBooted), onlyIn("zone-a", "zone-b")), alone: true, asks: true},
		"unreachable":              {zoneB: f.Nodes("b1", taint(v1.TaintNodeUnreachable)), asks: true},
		"dedicated":                {zoneB: f.Nodes("b1", taint("gpu")), asks: true},
		"too small":                {options: []f.PodOption{f.CPU("3")}, zoneB: f.Nodes("b1", f.CPUs(2)), asks: true},
		"full of daemons":          {zoneB: []runtime.Object{f.Node("b1"), filler(f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent")))}, asks: true},
		"repelled on the node":     {options: []f.PodOption{f.Apart("filler", f.Host)}, zoneB: []runtime.Object{f.Node("b1"), filler()}, asks: true},
		"repelled from the zone":   {options: []f.PodOption{f.Apart("filler", f.Zone), inZones("zone-a", "zone-b")}, zoneB: []runtime.Object{f.Node("b1"), filler()}},
		"forbidden by the class":   {class: "limited", zoneB: append(f.Nodes("b1", f.Cordoned), onlyIn("zone-a"))},
		"not selected":             {options: []f.PodOption{f.NodeSelector(f.Zone, "zone-a")}, zoneB: f.Nodes("b1", f.Cordoned)},
		"not preferred":            {options: []f.PodOption{f.Prefers(f.InZone("a"))}, zoneB: f.Nodes("b1", f.Cordoned)},
		"without a static volume":  {class: f.Static, zoneB: append(f.Nodes("b1", f.Cordoned), free)},
		"no wait is wanted":        {options: []f.PodOption{f.With(f.Annotation(names.ZoneWaitAnnotation, "0s"))}, zoneB: f.Nodes("b1", f.Cordoned)},
		"an unreadable annotation": {options: []f.PodOption{f.With(f.Annotation(names.ZoneWaitAnnotation, "-1m"))}, zoneB: f.Nodes("b1", f.Cordoned), alone: true, asks: true},
		"not spread":               {options: []f.PodOption{f.With(f.Annotation(names.SpreadAnnotation, names.SpreadNone))}, zoneB: f.Nodes("b1", f.Cordoned)},
	} {
		for autoscaler, waits := range map[bool]bool{false: c.alone, true: c.asks} {
			t.Run(fmt.Sprint(name, "/autoscaler=", autoscaler), func(t *testing.T) {
				if c.class == "" {
					c.class = f.Zonal
				}
				d := newDatabase(t, c.class, c.options, append(c.zoneB, f.Node("a1"))...)
				d.Backlog.SetAutoscaler(autoscaler)
				d.run("a1")
				trial := d.Schedule(d.pod(1))
				require.Equal(t, waits, trial.WaitsForZone())
				require.Equal(t, waits, trial.Node == "")
				require.Equal(t, waits && autoscaler, trial.Ask() != nil && slices.Contains(trial.Ask().Zones, "zone-b"))
			})
		}
	}
}

func inZones(zones ...string) f.PodOption {
	return func(pod *v1.PodTemplateSpec) {
		pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: f.Where(f.Zone, zones...)}}
	}
}

func TestZonesWithoutANodeCountUpToThree(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []string
		class *storagev1.StorageClass
		want  *backlog.OtherZones
	}{
		"one zone":              {nodes: []string{"a1"}, want: &backlog.OtherZones{NotIn: []string{"zone-a"}}},
		"two zones":             {nodes: []string{"a1", "b1"}, want: &backlog.OtherZones{NotIn: []string{"zone-a", "zone-b"}}},
		"three zones":           {nodes: []string{"a1", "b1", "c1"}},
		"the class names more":  {nodes: []string{"a1"}, class: onlyIn("zone-a", "zone-d"), want: &backlog.OtherZones{In: []string{"zone-d"}}},
		"the class names these": {nodes: []string{"a1", "b1"}, class: onlyIn("zone-a", "zone-b")},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, f.Zonal, nil)
			if c.class != nil {
				d = newDatabase(t, c.class.Name, nil, c.class)
			}
			for _, node := range c.nodes {
				d.Add(f.Node(node))
			}
			d.Backlog.SetAutoscaler(true)
			d.run(c.nodes...)
			if trial := d.Schedule(d.pod(len(c.nodes))); c.want == nil {
				require.NotEmpty(t, trial.Node)
			} else {
				require.Equal(t, *c.want, trial.Ask().OtherZones)
			}
		})
	}
}

func TestWaitLastsOneMinuteOrFive(t *testing.T) {
	for autoscaler, length := range map[bool]time.Duration{false: time.Minute, true: 5 * time.Minute} {
		d := newDatabase(t, f.Zonal, nil, append(f.Nodes("a1 b1"), f.Node("c1", f.Cordoned))...)
		d.Backlog.SetAutoscaler(autoscaler)
		d.run("a1", "b1")
		pod := d.pod(2)
		require.Contains(t, d.Refuses(pod, diagnosis.WaitingForZone).Evidence, d.Clock.Now().Add(length).UTC().Format(time.RFC3339))
		d.Clock.Step(length - time.Second)
		d.Refuses(pod, diagnosis.WaitingForZone)
		d.Clock.Step(time.Second)
		require.NotEmpty(t, d.Schedule(pod).Node)

		d.Clock.Step(50 * time.Minute)
		require.NotEmpty(t, d.Schedule(d.pod(3)).Node, "the group has had its wait")
		d.Clock.Step(2 * time.Hour)
		d.Refuses(d.pod(4), diagnosis.WaitingForZone)
	}
}

func TestFullClusterDoesNotUseUpTheWait(t *testing.T) {
	d := newDatabase(t, f.Zonal, []f.PodOption{f.CPU("8")}, f.Node("a1"), f.Node("b1"), ns.Pod("filler", f.On("b1")))
	d.Backlog.SetAutoscaler(true)
	d.run("a1")
	pod := d.pod(1)
	require.Nil(t, d.Schedule(pod).Ask(), "an autoscaler adds a node for the pod itself")
	d.Refuses(pod, diagnosis.NodesFull)
	d.Clock.Step(time.Hour)
	d.Add(f.Node("a2"))
	d.Refuses(pod, diagnosis.WaitingForZone)
}

func TestPodWithoutANewVolumeNeverWaits(t *testing.T) {
	box := sandboxtest.With(t, nil, f.Node("a1"), f.Node("b1", f.Cordoned))
	box.Backlog.SetAutoscaler(true)
	for i := range 3 {
		require.Equal(t, "a1", box.Schedule(ns.Pod(fmt.Sprint("web-", i), f.Revision("web", "1"))).Node)
	}
}

// Whichever zones are cordoned when, and in whatever order the pods come, a set whose pods outwait each cordon ends even.
func TestPassingCordonsLeaveNoTrace(t *testing.T) {
	nodes := []string{"a1", "b1", "c1"}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		d, counts := newDatabase(t, f.Zonal, []f.PodOption{f.CPU("100m")}), map[string]int{}
		for _, ordinal := range random.Perm(9) {
			for pod, node := d.pod(ordinal), ""; node == ""; counts[node]++ {
				for _, name := range nodes {
					d.Add(f.Node(name, func(node *v1.Node) { node.Spec.Unschedulable = random.IntN(2) == 0 }))
				}
				node = d.Schedule(pod).Node
			}
		}
		require.Equal(t, []int{3, 3, 3}, []int{counts["a1"], counts["b1"], counts["c1"]}, "seed %d", seed)
	}
}

func TestWaitsForSeveralZonesDoNotAddUp(t *testing.T) {
	d := newDatabase(t, f.Zonal, nil, append(f.Nodes("b1 c1 d1", f.Cordoned), f.Node("a1"))...)
	d.run("a1", "a1", "a1", "b1", "b1", "c1")
	pod := d.pod(6)
	d.Refuses(pod, diagnosis.WaitingForZone)
	d.Clock.Step(time.Minute)
	require.Equal(t, "a1", d.Schedule(pod).Node)
}

func TestZoneIsNotWorthAStrandedVictimOrABrokenBudget(t *testing.T) {
	victim := func(options ...f.PodOption) *v1.Pod {
		return ns.Pod("victim", append(options, f.On("b1"), f.CPU("8"))...)
	}
	budget := &policyv1.PodDisruptionBudget{Namespace: string(ns), Name: "victim", Spec: policyv1.PodDisruptionBudgetSpec{Selector: f.Selects("victim")}}
	tied := append(ns.Disk("data", f.InZone("b")), victim(f.Mounts("data")))
	for name, c := range map[string]struct {
		objects []runtime.Object
		want    string
	}{
		"a victim that can move":         {[]runtime.Object{f.Node("a1"), victim()}, "b1"},
		"one with a volume there":        {append(f.Nodes("a1"), tied...), ""},
		"one that a budget protects":     {[]runtime.Object{f.Node("a1"), victim(), budget}, ""},
		"no room elsewhere, as in stock": {append(f.Nodes("a1", f.CPUs(1)), tied...), "b1"},
	} {
		d := newDatabase(t, f.Zonal, []f.PodOption{f.PriorityValue(10)}, append(c.objects, f.Node("b1"))...)
		d.run("a1")
		node, _, err := d.Schedule(d.pod(1)).Preempt(d.Ctx)
		require.NoError(t, err)
		require.Equal(t, c.want, node, name)
	}
}

func TestHeldNodeChoosesTheNodeButNotTheZone(t *testing.T) {
	for held, want := range map[string]string{"b2": "b2", "a2": "b1"} {
		d := newDatabase(t, f.Zonal, nil, append(f.Nodes("a1 a2 b1", f.CPUs(64)), f.Node("b2", f.CPUs(2)))...)
		d.run("a1")
		d.Backlog.SetHeld(map[cache.ObjectName]string{cache.NewObjectName(string(ns), "data-db-1"): held}, false)
		d.Settings.ZoneWait = 0
		require.Equal(t, want, d.Schedule(d.pod(1)).Node)
	}
}
