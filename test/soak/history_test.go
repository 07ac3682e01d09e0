package soak

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/promise"
)

const (
	stepsInAHistory = 10
	// placedWithin is the deadline of promises 5 and 7.
	placedWithin = 15 * time.Second
	// stillFor is longer than the scheduler takes to notice a new volume.
	stillFor = 1500 * time.Millisecond
	// calmWithin ends a history in which pods preempt each other for ever.
	calmWithin = 2 * time.Minute
)

// history is one seed's run. The seed fixes the steps; the timing is the machine's.
type history struct {
	*rig
	*rand.Rand
	f.Namespace
	ns       string
	faults   cluster.Faults
	podSet   podSet
	changes  promise.Changes
	restored sets.Set[string]
	serial   int
}

// play reports whether the promises held.
func (r *rig) play(seed uint64, played *tally) bool {
	ns := fmt.Sprint("seed-", seed)
	h := &history{rig: r, Rand: rand.New(rand.NewPCG(seed, 0)), Namespace: f.Namespace(ns), ns: ns, restored: sets.New[string]()}
	h.heal()
	h.begin()
	var story []string
	var err error
	for i := 0; i < stepsInAHistory && err == nil; i++ {
		time.Sleep(time.Duration(h.IntN(600)) * time.Millisecond)
		h.revive()
		h.operate()
		step := h.pickStep()
		story = append(story, strings.TrimSpace(step.name+" "+step.do(h)))
		played.add(step.name, 1)
		var s *promise.State
		s, err = h.safeState()
		played.add("placeholders seen after a step", s.Placeholders())
	}
	if err == nil {
		err = h.calmDown()
	}
	played.add("pods preempted", h.preempted())
	played.add("pods that a kubelet had no room for", len(h.Hardware.Rejected(ns)))
	if played.add("histories", 1); err != nil {
		pods, _ := r.Pods(r.ctx, ns, "")
		r.t.Errorf("seed %d: %v\nsteps: %s\nrunning: %v\nunschedulable: %v", seed, err, strings.Join(story, "; "), pods.Running(), pods.Unschedulable())
	}
	require.NoError(r.t, r.Wipe(r.ctx, ns))
	return err == nil && r.sweeps(seed)
}

// sweeps checks promise 7 once a history's workloads have been deleted.
func (r *rig) sweeps(seed uint64) bool {
	return assert.Eventually(r.t, func() bool {
		left, err := r.Pods(r.ctx, names.PlaceholderNamespace, "")
		return err == nil && len(left) == 0
	}, placedWithin, 100*time.Millisecond, "seed %d: %v", seed, promise.ErrPlaceholderLeft)
}

func (h *history) begin() {
	objects := append(f.Classes(), h.Object())
	for _, zone := range "abc" {
		for range 1 + h.IntN(2) {
			objects = append(objects, h.newNode(string(zone)))
		}
	}
	require.NoError(h.t, h.Create(h.ctx, append(objects, h.workloads()...)...))
	h.podSet = podSet{replicas: 2 + h.IntN(3), priority: h.highOrNot()}
	h.operate()
}

func (h *history) preempted() int {
	events, err := h.Client.CoreV1().Events(h.ns).List(h.ctx, metav1.ListOptions{FieldSelector: "reason=Preempted"})
	require.NoError(h.t, err)
	return len(events.Items)
}

func (h *history) newNode(zone string) *v1.Node {
	h.serial++
	return f.Node(fmt.Sprintf("%s%d-%s", zone, h.serial, h.ns), f.CPUs(int64(3+h.IntN(4))))
}

// state reads pods last, so that a pod is never older than the claims that it is judged by.
func (h *history) state() *promise.State {
	core, all := h.Client.CoreV1(), metav1.ListOptions{}
	var objects []runtime.Object
	add := func(list runtime.Object, err error) {
		require.NoError(h.t, err)
		items, err := meta.ExtractList(list)
		require.NoError(h.t, err)
		objects = append(objects, items...)
	}
	add(h.Client.SchedulingV1().PriorityClasses().List(h.ctx, all))
	add(h.Client.AppsV1().StatefulSets(h.ns).List(h.ctx, all))
	add(core.Pods(names.PlaceholderNamespace).List(h.ctx, all))
	add(core.Nodes().List(h.ctx, all))
	add(core.PersistentVolumeClaims(h.ns).List(h.ctx, all))
	add(core.PersistentVolumes().List(h.ctx, all))
	add(core.Pods(h.ns).List(h.ctx, all))
	return promise.NewState(objects...)
}

// safeState checks the promises that must hold at every moment.
func (h *history) safeState() (*promise.State, error) {
	s := h.state()
	return s, errors.Join(s.VolumesInReach(), s.RulesHold(), s.ReservationsHonoured())
}

// calmDown ends the faults, and waits until nothing changes any more, no pod could be placed, and no placeholder is left without a purpose.
func (h *history) calmDown() error {
	h.heal()
	h.leader()
	overdueSince := map[types.UID]time.Time{}
	last, changed := "", time.Now()
	for start := time.Now(); time.Since(start) < calmWithin; time.Sleep(200 * time.Millisecond) {
		h.revive()
		h.collectOrphans()
		h.operate()
		s, err := h.safeState()
		if err != nil {
			return err
		}
		overdue := s.Placeable()
		maps.Copy(overdue, s.Purposeless())
		maps.DeleteFunc(overdueSince, func(uid types.UID, _ time.Time) bool { return overdue[uid] == nil })
		for uid, err := range overdue {
			if overdueSince[uid] = cmp.Or(overdueSince[uid], time.Now()); time.Since(overdueSince[uid]) > placedWithin {
				return err
			}
		}
		if now := fingerprint(s); now != last {
			last, changed = now, time.Now()
		}
		if len(overdue) == 0 && time.Since(changed) > stillFor {
			return s.NobodyStranded(h.changes)
		}
	}
	return fmt.Errorf("pods or claims still change after %v of quiet", calmWithin)
}

func fingerprint(s *promise.State) string {
	var parts []string
	for _, pod := range s.Pods {
		parts = append(parts, string(pod.UID)+pod.Spec.NodeName+string(pod.Status.Phase))
	}
	for _, claim := range s.Claims {
		parts = append(parts, claim.ResourceVersion)
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
