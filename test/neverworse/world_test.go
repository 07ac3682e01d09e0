package neverworse

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

// A world is one scheduler's cluster. It is also the model from which the oracle works.
type world struct {
	*history
	t   testing.TB
	box *sandboxtest.Box
	// arrivals shuffles the order in which pods reach the queue.
	arrivals *rand.Rand
	node     map[string]*v1.Node
	replicas map[*workload]int
	members  []*member
	// reshaped groups have been scaled down, or have taken back a disk that nobody was counting.
	reshaped map[*group]bool
	// restored groups have had a disk whose place the history chose.
	restored    map[*group]bool
	start       time.Time
	step        int
	serial      int
	preemptions []preemption
	journal     []string
}

// A preemption is the eviction of one pod.
type preemption struct {
	step int
	by   *group
}

// A member is one ordinal of a workload, whether or not it has a pod or a disk now.
type member struct {
	*workload
	ordinal int
	pod     *v1.Pod
	disk
	// awayUntil is the step from which its controller makes it a pod again.
	awayUntil int
	arrival   int
	// since is when its seat began, and refused when its present pod was first refused.
	since, refused time.Time
	// left is the last node that it left, at leftAt.
	left   string
	leftAt time.Time
	// seen is set once it has had a pod.
	seen bool
	// doubtedAt is when a scheduler last had reason to presume that it is restarting.
	doubtedAt time.Time
	// waitsAt is when its pod last waited for a zone, and waitsEnded how often it has done so for a full minute.
	waitsAt    time.Time
	waitsEnded int
}

func newWorld(t testing.TB, h *history) *world {
	w := &world{
		history: h, t: t, arrivals: rand.New(rand.NewPCG(h.seed, 2)),
		node: map[string]*v1.Node{}, replicas: map[*workload]int{}, reshaped: map[*group]bool{}, restored: map[*group]bool{},
	}
	objects := append(storageClasses(), namespace.Object())
	for _, node := range h.nodes {
		w.node[node.Name] = node.DeepCopy()
		objects = append(objects, w.node[node.Name])
	}
	w.box = sandboxtest.New(t, objects...)
	w.start = w.now()
	return w
}

func (w *world) now() time.Time { return w.box.Clock.Now() }

func (w *world) remove(object sandbox.Object) { require.NoError(w.t, w.box.Remove(object)) }

func (w *world) member(of *workload, ordinal int) *member {
	for _, m := range w.members {
		if m.workload == of && m.ordinal == ordinal {
			return m
		}
	}
	m := &member{workload: of, ordinal: ordinal}
	w.members = append(w.members, m)
	return m
}

func (m *member) String() string { return fmt.Sprintf("%s/%d", m.name, m.ordinal) }

// on returns the node that the member's pod takes room on, or "".
func (m *member) on() string {
	if m.pod == nil {
		return ""
	}
	return m.pod.Spec.NodeName
}

func (m *member) pending() bool     { return m.pod != nil && m.on() == "" }
func (m *member) terminating() bool { return m.pod != nil && m.pod.DeletionTimestamp != nil }
func (m *member) running() bool     { return m.on() != "" && !m.terminating() }

func (w *world) wanted(m *member) bool { return m.ordinal < w.replicas[m.workload] }

func (w *world) stop(m *member, steps int, graceful bool) {
	m.awayUntil = w.step + steps
	if !graceful || !m.running() {
		w.deletePod(m)
		return
	}
	w.leave(m)
	w.update(m, func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.now())) })
}

func (w *world) leave(m *member) { m.left, m.leftAt, m.since = m.on(), w.now(), w.now() }

func (w *world) update(m *member, change func(*v1.Pod)) {
	m.pod = m.pod.DeepCopy()
	change(m.pod)
	w.box.Add(m.pod)
}

func (w *world) deletePod(m *member) {
	if m.pod == nil {
		return
	}
	if m.on() != "" {
		w.leave(m)
	}
	w.remove(m.pod)
	m.pod, m.doubtedAt = nil, w.now()
	w.rediscover(m.workload)
}

// wait first lets terminating pods go, so that there is one moment at which each left its node.
func (w *world) wait(d time.Duration) {
	for _, m := range w.members {
		if m.terminating() {
			w.deletePod(m)
		}
	}
	w.box.Clock.Step(d)
}

func (w *world) toggleCordon(name string) {
	w.node[name] = w.node[name].DeepCopy()
	w.node[name].Spec.Unschedulable = !w.node[name].Spec.Unschedulable
	w.box.Add(w.node[name])
}

func (w *world) refuse(m *member) {
	if !m.refused.IsZero() {
		return
	}
	m.refused = w.now()
	w.update(m, func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(m.refused),
		}}
	})
}

func (w *world) bind(m *member, node string) {
	if m.class != "" {
		w.provision(m, node)
	}
	w.serial++
	m.pod = sandbox.BoundTo(m.pod, node)
	// Preemption breaks its ties by start time, so distinct ones leave it nothing to chance.
	m.pod.Status.StartTime = new(metav1.NewTime(w.start.Add(time.Duration(w.serial-1e6) * time.Second)))
	w.box.Add(m.pod)
}

// domain returns a node's value for the zone or the hostname key.
func domain(key, node string) string {
	if key == f.Zone {
		return f.ZoneOf(node)
	}
	return node
}
