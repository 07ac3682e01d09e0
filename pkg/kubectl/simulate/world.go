package simulate

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// world is one play of a change. Its first error stops all further change.
type world struct {
	ctx      context.Context
	box      *sandbox.Sandbox
	pods     corelisters.PodLister
	progress func(done, all int)
	err      error
	*outset
	state

	// chance is nil except in a replay.
	chance *rand.Rand
	// hadChoice is true once there has been a tie or a race for chance to decide.
	hadChoice bool
	trials    int

	refused []Refusal
	// outgoing holds StatefulSets as they were before their template changed.
	outgoing map[members.Ref]*appsv1.StatefulSet
	// storageApplied is true if the claims of pods that were Pending before may now be bound.
	storageApplied bool
	rescaled       []rescaling
	// budgets is nil until the first drain.
	budgets *catalog.Catalog[string, *budget]
	// upgraded is nil without an upgrade.
	upgraded *Upgrade
}

// outset is the cluster before the change, which all plays share.
type outset struct {
	before []quorum.Group
	// judgedAs gives the group, or else the family, that a group's members count towards.
	judgedAs map[members.Ref]countedGroup
	// pending is in order of age.
	pending    []*v1.Pod
	podsBefore []*v1.Pod
	nodeCount  int
}

type countedGroup struct {
	quorum.Group
	count quorum.Count
}

// state is what a world has to put back when the sandbox's changes are undone.
type state struct {
	moves       map[cache.ObjectName]*Move
	blockers    []Blocker
	blocked     sets.Set[obstacle]
	stranded    []Stranded
	assumptions sets.Set[string]
	deleted     map[cache.ObjectName]DeletedClaim
	// interrupted holds the groups that have had no majority during a drain or a rollout.
	interrupted map[members.Ref]Majority
	// evicted holds StatefulSets' pods, which show what admission adds to the template.
	evicted map[cache.ObjectName]*v1.Pod

	// queue holds the pods to schedule, and stuck those that found no node. waited has all that have ever been stuck.
	queue, stuck streaks[likeness]
	waited       sets.Set[types.UID]
	// freed and placed say that room has come free, or that a pod has been placed, since the stuck pods were last tried.
	freed, placed bool

	// A controller reports whether it did anything. It is awake until it has not, and again when one of its pods changes.
	controllers map[members.Ref]func() bool
	awake       sets.Set[members.Ref]
	// managed holds the StatefulSets whose controller also scales down and rolls out.
	managed sets.Set[members.Ref]
	// waitsFor names the pod that an OrderedReady StatefulSet last waited for.
	waitsFor map[members.Ref]string

	tallies
}

func (s state) clone() state {
	s.moves = maps.Clone(s.moves)
	for name, move := range s.moves {
		s.moves[name] = new(*move)
	}
	s.blockers, s.stranded, s.queue, s.stuck = slices.Clone(s.blockers), slices.Clone(s.stranded), s.queue.clone(), s.stuck.clone()
	s.interrupted, s.evicted, s.controllers = maps.Clone(s.interrupted), maps.Clone(s.evicted), maps.Clone(s.controllers)
	s.assumptions, s.waited, s.awake, s.deleted = s.assumptions.Clone(), s.waited.Clone(), s.awake.Clone(), maps.Clone(s.deleted)
	s.blocked, s.managed, s.waitsFor, s.tallies = s.blocked.Clone(), s.managed.Clone(), maps.Clone(s.waitsFor), newTallies()
	return s
}

func newWorld(ctx context.Context, box *sandbox.Sandbox, progress func(done, all int)) *world {
	return &world{
		ctx: ctx, box: box, pods: box.Informers.Core().V1().Pods().Lister(), progress: progress, outgoing: map[members.Ref]*appsv1.StatefulSet{},
		state: state{
			moves: map[cache.ObjectName]*Move{}, interrupted: map[members.Ref]Majority{}, evicted: map[cache.ObjectName]*v1.Pod{},
			controllers: map[members.Ref]func() bool{}, awake: sets.New[members.Ref](), waited: sets.New[types.UID](),
			deleted: map[cache.ObjectName]DeletedClaim{}, assumptions: sets.New("No nodes are added, as an autoscaler might."),
			blocked: sets.New[obstacle](), managed: sets.New[members.Ref](), waitsFor: map[members.Ref]string{}, tallies: newTallies(),
		},
	}
}

func (w *world) survey() *outset {
	pods, _ := w.pods.List(labels.Everything()) // listing a store cannot fail
	nodes, err := w.box.Nodes()
	w.check(err)
	o := &outset{before: w.groups(), judgedAs: map[members.Ref]countedGroup{}, podsBefore: pods, nodeCount: len(nodes)}
	for _, g := range o.before {
		o.judgedAs[g.Ref] = countedGroup{g, g.Count()}
		for _, part := range g.Parts {
			o.judgedAs[part] = o.judgedAs[g.Ref]
		}
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 && pod.Namespace != names.PlaceholderNamespace {
			o.pending = append(o.pending, pod)
		}
	}
	slices.SortFunc(o.pending, func(a, b *v1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byName(a, b))
	})
	return o
}

func byName(a, b *v1.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (w *world) check(err error) bool {
	w.err = cmp.Or(w.err, err, w.ctx.Err())
	return w.err == nil
}

func (w *world) put(object sandbox.Object) { w.check(w.box.Put(w.ctx, object)) }

func (w *world) assume(assumption string) { w.assumptions.Insert(assumption) }

// rehearse runs a function, and undoes its changes to the sandbox. Those to the world stay.
func (w *world) rehearse(play func()) {
	w.check(w.box.WhatIf(w.ctx, func() (bool, error) {
		play()
		return false, nil
	}))
}

func (w *world) pod(namespace, name string) *v1.Pod {
	pod, _ := w.pods.Pods(namespace).Get(name) // nil if there is none
	return pod
}

// exists is false of a pod that has been removed, even if another has its name.
func (w *world) exists(pod *v1.Pod) bool {
	current := w.pod(pod.Namespace, pod.Name)
	return current != nil && current.UID == pod.UID
}

func (w *world) isGone(pod *v1.Pod) bool { return !w.exists(pod) }

// shuffle does nothing but in a replay.
func (w *world) shuffle(pods []*v1.Pod) {
	if w.hadChoice = w.hadChoice || len(pods) > 1; w.chance != nil {
		w.chance.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	}
}
