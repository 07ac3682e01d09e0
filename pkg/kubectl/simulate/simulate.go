// Package simulate plays a change on a copy of the cluster. It stands in for the workload
// controllers and the provisioner; the scheduler is the real one.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Change is what to play. Its parts take effect together, in this order.
type Change struct {
	Apply     []sandbox.Object
	Scale     []Scale
	LoseZones []string
	Drain     []string
}

// Outcome is what becomes of a pod.
type Outcome string

// The outcomes.
const (
	Placed  Outcome = "Placed"
	Pending Outcome = "Pending"
	// Waiting pods are not made or updated, because their StatefulSet waits for a pod to be ready.
	Waiting Outcome = "Waiting"
	// Removed pods are not made again.
	Removed Outcome = "Removed"
)

// Report is the answer of simulate.
type Report struct {
	Pods         []Move     `json:"pods"`
	LostMajority []Majority `json:"lostMajority"`
	Blockers     []Blocker  `json:"blockers"`
	Assumptions  []string   `json:"assumptions"`
}

// Move is one pod's fate. A pod that a ReplicaSet makes again is listed under its old name.
type Move struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Outcome   Outcome `json:"outcome"`
	From      string  `json:"from,omitempty"`
	To        string  `json:"to,omitempty"`
	Zone      string  `json:"zone,omitempty"`
	Detail    string  `json:"detail,omitempty"`
	*diagnosis.Finding
}

// Blocker keeps a pod on a node that is being drained.
type Blocker struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node"`
	Reason    string `json:"reason"`
}

// world is a simulation in progress. Its first error stops all further change.
type world struct {
	ctx      context.Context
	box      *sandbox.Sandbox
	pods     corelisters.PodLister
	progress func(done, all int)
	err      error

	moves       map[cache.ObjectName]*Move
	blockers    []Blocker
	assumptions sets.Set[string]
	// evicted holds StatefulSets' pods, which show what admission adds to the template.
	evicted map[cache.ObjectName]*v1.Pod
	// queue holds the pods to schedule, and stuck those that found no node.
	queue, stuck []*v1.Pod
	// controllers are run whenever the queue is empty, until none of them does anything.
	controllers map[members.Ref]func() bool
	serial      int
}

// Simulate changes the sandbox.
func Simulate(ctx context.Context, box *sandbox.Sandbox, change Change, progress func(done, all int)) (*Report, error) {
	w := &world{
		ctx: ctx, box: box, pods: box.Informers.Core().V1().Pods().Lister(), progress: progress,
		moves: map[cache.ObjectName]*Move{}, evicted: map[cache.ObjectName]*v1.Pod{}, controllers: map[members.Ref]func() bool{},
		assumptions: sets.New("No nodes are added, as an autoscaler might."),
	}
	before := w.groups()
	w.stuck = slices.DeleteFunc(w.allPods(), func(pod *v1.Pod) bool {
		return pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || pod.Namespace == names.PlaceholderNamespace
	})
	w.apply(change.Apply)
	for _, scale := range change.Scale {
		w.scale(scale)
	}
	w.loseZones(change.LoseZones)
	w.drain(change.Drain)
	w.settle()

	r := &Report{Pods: []Move{}, LostMajority: lostMajorities(before, w.groups()), Blockers: append([]Blocker{}, w.blockers...), Assumptions: sets.List(w.assumptions)}
	for _, move := range w.moves {
		r.Pods = append(r.Pods, *move)
	}
	slices.SortFunc(r.Pods, func(a, b Move) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return r, w.err
}

func (w *world) check(err error) bool {
	w.err = cmp.Or(w.err, err)
	return w.err == nil
}

func (w *world) put(object sandbox.Object) { w.check(w.box.Put(w.ctx, object)) }

func (w *world) allPods() []*v1.Pod {
	pods, _ := w.pods.List(labels.Everything()) // listing a store cannot fail
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// HasFindings reports whether the change leaves a pod without a node, or cannot be made.
func (r *Report) HasFindings() bool {
	return len(r.Blockers)+len(r.LostMajority) > 0 || slices.ContainsFunc(r.Pods, func(m Move) bool { return m.Outcome == Pending || m.Outcome == Waiting })
}

var errEndless = errors.New("the simulation does not settle")
