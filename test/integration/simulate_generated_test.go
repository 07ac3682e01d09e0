package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var (
	simulateSeeds = flag.Uint64("simulate-seeds", 4, "how many generated histories to hold simulate to")
	simulateFrom  = flag.Uint64("simulate-from", 1, "the first one's seed")
)

const changesPerSeed = 5

func TestSimulateMatchesGeneratedChanges(t *testing.T) {
	t.Parallel()
	for seed := *simulateFrom; seed < *simulateFrom+*simulateSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{scene: newScene(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			h.besideDefaultScheduler()
			h.Hardware.SetFaults(cluster.Faults{Admission: true, SlowToStop: cluster.StopsWithin(time.Second)})
			h.begin()
			changes := []func(){h.applyNew, h.applyAgain, h.applyAgain, h.rescale, h.drainNode, h.loseZone}
			h.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			for _, change := range changes[:changesPerSeed] {
				change()
			}
		})
	}
}

// history makes random changes to a small cluster that is nearly full.
type history struct {
	*scene
	*rand.Rand
	nodeNames []string
	sets      []*appsv1.StatefulSet
	web       *appsv1.Deployment
}

func (h *history) oneOf[T f.PodOption | string](options ...T) T { return options[h.IntN(len(options))] }

func (h *history) podOptions(app string) []f.PodOption {
	return []f.PodOption{
		f.CPU(h.oneOf("1", "2", "3")), h.oneOf(theirs, f.With(f.Annotation(names.ZoneWaitAnnotation, "0s"))),
		h.oneOf(f.With(), f.With(), f.Apart(app, f.Host), f.RatherApart(app, f.Zone), f.Spread(app, f.Zone, v1.DoNotSchedule)),
		// The API server fills in a second field for it.
		func(t *v1.PodTemplateSpec) { t.Spec.ServiceAccountName = app },
	}
}

func (h *history) newSet() *appsv1.StatefulSet {
	name := fmt.Sprint("db", len(h.sets))
	set := h.StatefulSet(name, 2+h.Int32N(2), h.oneOf(f.Zonal, f.Zonal, f.Local, ""), h.podOptions(name)...)
	if h.IntN(2) == 0 {
		f.Parallel(set)
	}
	h.sets = append(h.sets, set)
	return set
}

func (h *history) begin() {
	h.nodeNames = strings.Fields(f.Numbered("a", 1+h.IntN(2)) + f.Numbered("b", 1+h.IntN(2)) + f.Numbered("c", 1+h.IntN(2)))
	for _, name := range h.nodeNames {
		h.add(f.Node(name, f.CPUs(4+2*h.Int64N(3))))
	}
	h.web = h.Deployment("web", 2+h.Int32N(2), h.podOptions("web")...)
	h.start(h.newSet(), h.newSet(), h.web)
	h.atRest()
	// These often stay Pending, and then compete for what a change frees.
	h.add(h.Deployment("batch", 2, f.CPU("4"), h.oneOf(theirs, f.With())))
	h.atRest()
}

func (h *history) applyNew() {
	set := h.newSet()
	h.check(func() { h.add(set) }, "--apply", h.manifest(set))
}

// applyAgain applies all the workloads, as a chart does, with one changed or none.
func (h *history) applyAgain() {
	set, cpu := h.sets[h.IntN(len(h.sets))], f.CPU(h.oneOf("500m", "1500m", "2500m"))
	switch h.IntN(4) {
	case 0:
		cpu(&h.web.Spec.Template)
	case 1:
		cpu(&set.Spec.Template)
	case 2:
		cpu(&set.Spec.Template)
		set.Spec.Replicas = new(*set.Spec.Replicas + 1)
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(h.Int32N(*set.Spec.Replicas + 1))}
	}
	chart := []runtime.Object{h.web}
	for _, set := range h.sets {
		chart = append(chart, set)
	}
	h.check(func() {
		_, err := h.Client.AppsV1().StatefulSets(h.ns).Update(h.ctx, set, metav1.UpdateOptions{})
		h.must(err)
		_, err = h.Client.AppsV1().Deployments(h.ns).Update(h.ctx, h.web, metav1.UpdateOptions{})
		h.must(err)
	}, "--apply", h.manifest(chart...))
}

func (h *history) rescale() {
	set := h.sets[h.IntN(len(h.sets))]
	set.Spec.Replicas = new(1 + h.Int32N(5))
	h.check(func() { h.scale(set.Name, int(*set.Spec.Replicas)) }, "--scale", fmt.Sprintf("sts/%s=%d", set.Name, *set.Spec.Replicas))
}

func (h *history) drainNode() {
	node := h.oneOf(h.nodeNames...)
	h.check(func() { h.drain(node) }, "--drain", node)
}

func (h *history) loseZone() {
	zone := f.ZoneOf(h.oneOf(h.nodeNames...))
	lost := slices.DeleteFunc(slices.Clone(h.nodeNames), func(node string) bool { return f.ZoneOf(node) != zone })
	h.nodeNames = slices.DeleteFunc(h.nodeNames, func(node string) bool { return f.ZoneOf(node) == zone })
	h.check(func() { h.remove(f.Nodes(strings.Join(lost, " "))...); settle(); h.evictFrom(lost...) }, "--lose-zone", zone)
}

func appOf(pod string) string { return pod[:strings.Index(pod, "-")] }

// check holds each workload about which the report has no doubt to its prediction: how many of its pods run,
// how a StatefulSet's fall into zones, and which of those are restarted.
func (h *history) check(change func(), args ...string) {
	h.t.Helper()
	before := h.pods("")
	report, output := h.simulate(args...)
	h.t.Log(args)
	nodes, moved, open, race := before.Running(), sets.New[string](), sets.New[string](), false
	for _, move := range report.Pods {
		if move.Outcome != simulate.Waiting || !strings.Contains(move.Detail, "waits until") {
			moved.Insert(move.Name)
			delete(nodes, move.Name)
		}
		if move.To != "" {
			nodes[move.Name] = move.To
		}
		if move.Undetermined {
			open.Insert(appOf(move.Name))
			race = race || move.Outcome != simulate.Placed
		}
	}
	if race {
		// One that was Pending before has no row if it is expected to lose.
		for pod := range before.Unschedulable() {
			open.Insert(appOf(pod))
		}
	}
	h.t.Log("not determined:", sets.List(open))
	// Nor is it promised to stay Pending. If it harms others by running, that shows in theirs.
	excuseTheLucky := func(running map[string]string) {
		for pod := range before.Unschedulable() {
			if running[pod] != "" && !moved.Has(pod) {
				open.Insert(appOf(pod))
			}
		}
	}
	layouts := func(nodes map[string]string) map[string][]int {
		byApp, layouts := map[string]map[string]string{}, map[string][]int{}
		for pod, node := range nodes {
			if app := appOf(pod); !open.Has(app) {
				if byApp[app] == nil {
					byApp[app] = map[string]string{}
				}
				byApp[app][pod] = node
			}
		}
		for app, nodes := range byApp {
			if layouts[app] = []int{len(nodes)}; strings.HasPrefix(app, "db") {
				layouts[app] = counts(nodes, f.ZoneOf)
			}
		}
		return layouts
	}
	change()
	// A pod in backoff can look like rest.
	for deadline := time.Now().Add(patience / 3); time.Now().Before(deadline); {
		h.atRest()
		if excuseTheLucky(h.pods("").Running()); maps.EqualFunc(layouts(nodes), layouts(h.pods("").Running()), slices.Equal) {
			break
		}
	}
	after := h.pods("")
	story := fmt.Sprintf("%v\nbefore: %v\nafter: %v\n%s", args, describe(before), describe(after), output)
	require.Equal(h.t, layouts(nodes), layouts(after.Running()), story)
	for _, pod := range before {
		if strings.HasPrefix(pod.Name, "db") && pod.Spec.NodeName != "" && !open.Has(appOf(pod.Name)) && nodes[pod.Name] != "" {
			stayed := slices.ContainsFunc(after, func(p v1.Pod) bool { return p.UID == pod.UID })
			require.Equal(h.t, !moved.Has(pod.Name), stayed, "whether %s is left alone: %s", pod.Name, story)
		}
	}
}

func describe(pods cluster.Pods) (lines []string) {
	for _, pod := range pods {
		lines = append(lines, fmt.Sprintf("\n%s on %q by %s, cpu %s", pod.Name, pod.Spec.NodeName, pod.Spec.SchedulerName, pod.Spec.Containers[0].Resources.Requests.Cpu()))
	}
	return lines
}

// atRest waits until every pod runs or has been refused, and none has changed for a second.
func (s *scene) atRest() {
	s.t.Helper()
	last, since := "", time.Now()
	s.eventually("the pods to come to rest", func() bool {
		// A kubelet fails the second pod when both schedulers fill its node at once.
		pods := cluster.Pods(slices.DeleteFunc(s.allPods(), func(pod v1.Pod) bool { return pod.Status.Phase == v1.PodFailed && !strings.HasPrefix(pod.Name, "db") }))
		state := fmt.Sprint(pods.Running(), slices.Sorted(maps.Keys(pods.Unschedulable())))
		if state != last || len(pods.Running())+len(pods.Unschedulable()) < len(pods) || slices.ContainsFunc(pods, func(p v1.Pod) bool { return p.DeletionTimestamp != nil }) {
			last, since = state, time.Now()
		}
		return time.Since(since) > time.Second
	})
}

// drain does what kubectl drain does, and returns the pods that budgets keep on the node.
func (s *scene) drain(node string) (kept []string) {
	s.t.Helper()
	s.cordon(node, true)
	for evicted := true; evicted; {
		evicted, kept = false, nil
		for pod, on := range s.pods("").Running() {
			if on != node {
				continue
			}
			if err := s.Client.PolicyV1().Evictions(s.ns).Evict(s.ctx, &policyv1.Eviction{Namespace: s.ns, Name: pod}); apierrors.IsTooManyRequests(err) {
				kept = append(kept, pod)
			} else {
				s.must(err)
				evicted = true
			}
		}
		if evicted {
			s.atRest()
		}
	}
	return kept
}
