package diagnosis_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const (
	rack = "example.org/rack"
	gpu  = "example.org/gpu"
)

// world is a small cluster with one pod to place. The same seed gives the same world.
type world struct {
	*sandboxtest.Box
	t     *testing.T
	dice  *rand.Rand
	nodes []string
	// calm makes trouble on a node that much rarer, so that the rules get their turn.
	calm int
	pod  *v1.Pod
	// set is nil if the pod is a Deployment's.
	set *appsv1.StatefulSet
}

func (w *world) oneIn(n int) bool { return w.dice.IntN(n) == 0 }

func (w *world) pick[T ~string](options ...T) T { return options[w.dice.IntN(len(options))] }

func newWorld(t *testing.T, seed int) *world {
	w := &world{Box: sandboxtest.With(t, nil), t: t, dice: rand.New(rand.NewPCG(uint64(seed), 0))}
	w.calm = 1 + 2*w.dice.IntN(2)
	for _, zone := range "abc"[:1+w.dice.IntN(3)] {
		for i := range 1 + w.dice.IntN(3)/2 {
			w.addNode(fmt.Sprintf("%c%d", zone, i+1))
		}
	}
	if options := w.rules(); w.oneIn(8) {
		w.addRollout(options)
	} else {
		w.addStatefulSet(options)
	}
	w.Add(w.pod)
	return w
}

func hostPort(t *v1.PodTemplateSpec) {
	t.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

func (w *world) addNode(name string) {
	w.nodes = append(w.nodes, name)
	node := f.Node(name, f.NodeLabel("pool", w.pick("db", "db", "web")), f.NodeLabel(rack, name[:1]+w.pick("-left", "-right")))
	switch w.dice.IntN(22 * w.calm) {
	case 0, 1, 2:
		f.Cordoned(node)
		f.Tainted(v1.TaintNodeUnschedulable, v1.TaintEffectNoSchedule)(node)
	case 3:
		f.Tainted("reserved", v1.TaintEffectNoSchedule)(node)
	case 4:
		f.Tainted(v1.TaintNodeUnreachable, v1.TaintEffectNoSchedule)(node)
	case 5:
		f.CPUs(1)(node)
	case 6, 8, 9:
		delete(node.Labels, f.DriverZone)
	case 7:
		node.Labels[names.ZonePodCapacityLabel] = "1"
	}
	neighbour := ns.Pod("neighbour-"+name, f.On(name), f.CPU("100m"))
	switch w.dice.IntN(14 * w.calm) {
	case 0, 1, 2:
		neighbour = ns.Pod(neighbour.Name, f.On(name), f.CPU("7500m"))
	case 3, 4:
		neighbour = ns.Pod(neighbour.Name, f.On(name), hostPort)
	case 5:
		f.MaxPods(1)(node)
	case 6:
		neighbour = ns.Pod(neighbour.Name, f.On(name), f.Apart("db", f.Host))
	case 7:
		driver := storagev1.CSINodeDriver{Name: f.Driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}
		w.AddAll(append(ns.Disk(neighbour.Name, nil), &storagev1.CSINode{Name: name, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}})...)
		neighbour = ns.Pod(neighbour.Name, f.On(name), f.Mounts(neighbour.Name))
	}
	if w.oneIn(6) {
		f.Terminating(neighbour)
	}
	w.AddAll(node, neighbour)
}

// rules returns up to three things that the workload asks for.
func (w *world) rules() (options []f.PodOption) {
	key := func() string { return w.pick(f.Host, f.Host, f.Zone, f.Zone, rack) }
	spreadKey := key()
	all := []f.PodOption{
		f.Apart("db", key()), f.Apart("db", f.Host), f.Spread("db", spreadKey, v1.DoNotSchedule), f.Spread("db", spreadKey, v1.DoNotSchedule),
		func(t *v1.PodTemplateSpec) {
			f.Spread("db", spreadKey, v1.DoNotSchedule)(t)
			t.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(3))
		},
		f.NodeSelector("pool", w.pick("db", "db", "none")), f.NodeSelector(f.Zone, w.pick("zone-a", "zone-b")), f.Beside("cache", key()),
		f.CPU(w.pick("2", "5", "20")), hostPort,
		f.With(f.Annotation(names.MaxPerNodeAnnotation, w.pick("1", "1", "1", "many"))), f.With(f.Annotation(names.MaxPerZoneAnnotation, "1")),
		func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1") },
	}
	for _, i := range w.dice.Perm(len(all))[:w.dice.IntN(4)] {
		options = append(options, all[i])
	}
	// A pod takes one hard constraint on a key.
	return append(options, func(t *v1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = t.Spec.TopologySpreadConstraints[:min(1, len(t.Spec.TopologySpreadConstraints))]
	})
}

func (w *world) addRollout(options []f.PodOption) {
	options = append(options, f.Apart("db", f.Host))
	deployment := ns.Deployment("db", int32(len(w.nodes)), options...)
	deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt(0)), MaxSurge: new(intstr.FromInt(1))}}
	w.Add(deployment)
	for _, node := range w.nodes {
		old := ns.Pod("db-old-"+node, append(options, f.Revision("db", "old"), f.On(node))...)
		if w.oneIn(6) {
			f.Terminating(old)
		}
		w.Add(old)
	}
	w.pod = ns.Pod("db-new-1", append(options, f.Revision("db", "new"))...)
}

func (w *world) addStatefulSet(options []f.PodOption) {
	last, class := w.dice.IntN(4), w.pick(f.Zonal, f.Zonal, f.Zonal, f.Local, f.Static, "")
	if class == "" && w.oneIn(2) {
		w.AddAll(ns.Disk("shared", f.InZone("a"))...)
		options = append(options, f.Mounts("shared"), f.Apart("db", f.Host))
	}
	w.set = f.Parallel(ns.StatefulSet("db", int32(last+1), class, options...))
	w.Add(w.set)
	for ordinal := range last {
		node := w.pick(w.nodes...)
		if place := f.InZone(node[:1]); class != "" {
			if class != f.Zonal {
				place = f.OnNode(node)
			}
			w.AddAll(ns.Disk(fmt.Sprint("data-db-", ordinal), place)...)
		}
		if !w.oneIn(3) {
			w.Add(sandbox.BoundTo(f.Replica(w.set, ordinal), node))
		}
	}
	if w.pod = f.Replica(w.set, last); class != "" {
		w.AddAll(w.ownClaim(fmt.Sprint("data-db-", last), class)...)
	}
}

// ownClaim returns the pod's claim, in one of the states that a claim can be in, and any volumes.
func (w *world) ownClaim(name, class string) []runtime.Object {
	node := w.pick(w.nodes...)
	here := f.InZone(node[:1])
	if class != f.Zonal {
		here = f.OnNode(node)
	}
	switch w.dice.IntN(40) {
	case 0:
		return nil
	case 1:
		w.pod = f.Replica(w.set, int(*w.set.Spec.Replicas-1), f.Mounts("scratch"))
		return append(ns.Disk(name, here), ns.Claim("scratch", "fast"))
	case 2:
		small := ns.Reserved(name, class, here)
		small.Spec.Capacity[v1.ResourceStorage] = resource.MustParse("1G")
		return []runtime.Object{small, ns.Claim(name, class)}
	case 3:
		return []runtime.Object{ns.Reserved(name, class, here), ns.Claim(name, class)}
	case 4:
		return []runtime.Object{ns.Claim(name, f.Zonal, f.Annotation(storage.AnnSelectedNode, "z1"))}
	case 5:
		volume := ns.Reserved(name, class, here)
		volume.Spec.PersistentVolumeReclaimPolicy = v1.PersistentVolumeReclaimDelete
		return ns.Bind(volume, func(m *metav1.ObjectMeta) { m.DeletionTimestamp = new(metav1.Now()) })
	case 6:
		return ns.Disk(name, f.InZone("z"))
	case 7:
		return ns.Disk(name, f.OnNode("z1"))
	case 8:
		return ns.Disk(name, f.Where(f.Host, "z1", "z2"))
	case 9:
		return ns.Bind(ns.Reserved(name, f.Immediate, here))
	case 10:
		w.pod = f.Replica(w.set, int(*w.set.Spec.Replicas-1), f.Mounts("journal"))
		return append(ns.Disk(name, here), ns.Disk("journal", f.InZone(w.pick(w.nodes...)[:1]))...)
	case 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22:
		return ns.Disk(name, here)
	}
	free := f.Volume("free", f.Static, f.OnNode(node))
	free.Status.Phase, free.Spec.Capacity[v1.ResourceStorage] = v1.VolumeAvailable, resource.MustParse(w.pick("1Gi", "1G"))
	return []runtime.Object{free, ns.Claim(name, class)}
}
