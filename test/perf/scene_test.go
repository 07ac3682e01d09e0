//go:build linux

package perf

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// scene is a cluster, and the pods whose scheduling is timed on it.
type scene struct {
	objects []runtime.Object
	nodes   int
	// waiting pods have each been refused before the timing starts.
	waiting, pods []*v1.Pod
	// With firstCycleOnly, a pod is done once it has been tried. graceful victims never go.
	firstCycleOnly, graceful bool
	// fromStart times the scheduler from its start to its first binding.
	fromStart bool
	// interval is the time between two pods' arrivals.
	interval time.Duration

	beforeCycle, onTick func(l *loop, count int)
	tick                time.Duration
}

// newScene has nodes of 32 CPUs in three zones, and 40 pools.
func newScene(nodes int, options ...f.NodeOption) *scene {
	s := &scene{nodes: nodes, objects: append(f.Classes(), Measured.Object(), Others.Object())}
	for i := range nodes {
		s.objects = append(s.objects, sceneNode(i, options...))
	}
	return s
}

const poolLabel, pools = "example.org/pool", 40

func sceneNode(i int, options ...f.NodeOption) *v1.Node {
	return f.Node(nodeName(i), append([]f.NodeOption{f.CPUs(32), f.NodeLabel(poolLabel, fmt.Sprint(i%pools))}, options...)...)
}

// usualScene has 5,000 nodes with two pods each.
func usualScene() *scene { return newScene(5000).filled(2, f.CPU("100m")) }

// filled puts so many unrelated pods on each node.
func (s *scene) filled(perNode int, options ...f.PodOption) *scene {
	for i := range perNode * s.nodes {
		pod := Others.Pod(fmt.Sprint("other-", len(s.objects)), options...)
		pod.Labels[f.App], pod.Spec.NodeName = fmt.Sprint("other-", i/10), nodeName(i%s.nodes)
		pod.Status.StartTime = new(metav1.Unix(int64(len(s.objects)), 0))
		s.objects = append(s.objects, pod)
	}
	return s
}

// herd is one or more groups that are alike.
type herd struct {
	// kind is that of their controller, or members.KindPod.
	kind         string
	groups, size int
	// timed pods are taken evenly from the groups. The rest run, unless they are away.
	timed int
	away  bool
	disks Disks
	rules func(app string) []f.PodOption
	// stride places the i-th member on every so many nodes.
	stride int
}

func (s *scene) with(h herd) *scene {
	groups, first := max(1, h.groups), len(s.objects)+len(s.waiting)+len(s.pods)
	for g := range groups {
		app := fmt.Sprint("app-", first, "-g", g)
		podOf := s.addController(h, app)
		for ordinal := range h.size {
			pod, node := podOf(ordinal), nodeName((g*h.size+ordinal)*max(1, h.stride)%s.nodes)
			timed := (h.size-1-ordinal)*groups+g < h.timed
			switch claim := "data-" + pod.Name; {
			case h.disks == Stateless:
			case h.disks == ToProvision && timed:
				s.objects = append(s.objects, Measured.Claim(claim, f.Zonal))
			case h.disks == BoundLocal:
				s.objects = append(s.objects, Measured.Disk(claim, f.Where(f.Host, node))...)
			default:
				s.objects = append(s.objects, Measured.Disk(claim, f.InZone(node))...)
			}
			if timed {
				s.pods = append(s.pods, pod)
			} else if !h.away {
				pod.Spec.NodeName = node
				s.objects = append(s.objects, pod)
			}
		}
	}
	return s
}

func (s *scene) addController(h herd, app string) (podOf func(ordinal int) *v1.Pod) {
	options := []f.PodOption{f.CPU("100m"), f.With(f.Label(f.App, app))}
	if h.rules != nil {
		options = append(options, h.rules(app)...)
	}
	switch h.kind {
	case members.KindStatefulSet:
		class := f.Zonal
		if h.disks == Stateless {
			class = ""
		}
		set := f.Parallel(Measured.StatefulSet(app, int32(h.size), class, options...))
		s.objects = append(s.objects, set)
		return func(ordinal int) *v1.Pod { return f.Replica(set, ordinal) }
	case members.KindDeployment:
		d := Measured.Deployment(app, int32(h.size), options...)
		s.objects = append(s.objects, d, &appsv1.ReplicaSet{Namespace: d.Namespace, Name: app + "-1", Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector}})
		options = append(options, f.Revision(app, "1"))
	case members.KindJob:
		options = append(options, f.With(f.ControlledBy("batch/v1", members.KindJob, app)))
	}
	return func(ordinal int) *v1.Pod { return Measured.Pod(fmt.Sprint(app, "-1-x", ordinal), options...) }
}

func (s *scene) where(change func(*scene)) *scene {
	change(s)
	return s
}

func firstCycles(s *scene) *scene {
	s.firstCycleOnly = true
	return s
}

// underABudget lets none of the unrelated pods be disrupted.
func underABudget(s *scene) *scene {
	all := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: f.App, Operator: metav1.LabelSelectorOpExists}}}
	s.objects = append(s.objects, &policyv1.PodDisruptionBudget{Namespace: string(Others), Name: "all", Spec: policyv1.PodDisruptionBudgetSpec{Selector: all}})
	return s
}

// always gives all groups the same options.
func always(options ...f.PodOption) func(string) []f.PodOption {
	return func(string) []f.PodOption { return options }
}

// spreadOn gives each group a constraint on each key.
func spreadOn(when v1.UnsatisfiableConstraintAction, keys ...string) func(string) []f.PodOption {
	return func(app string) (options []f.PodOption) {
		for _, key := range keys {
			options = append(options, f.Spread(app, key, when))
		}
		return options
	}
}
