package neverworse

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// A history does not depend on where pods go, so any scheduler can play it.
type history struct {
	seed      uint64
	zones     []string
	nodes     []*v1.Node
	workloads []*workload
	steps     []step
}

type step struct {
	text  string
	apply func(*world)
}

// maxReplicas bounds a workload's ordinals.
const maxReplicas = 7

type generator struct {
	*rand.Rand
	*history
	replicas map[*workload]int
}

func (g *generator) pick[T any](choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func generate(seed uint64) *history {
	g := &generator{rand.New(rand.NewPCG(seed, 1)), &history{seed: seed}, map[*workload]int{}}
	g.addNodes()
	g.create()
	for range 6 + g.IntN(9) {
		g.pick(g.create, g.create, g.scale, g.scale, g.restart, g.restart, g.intrude, g.intrude, g.replaceDisk, g.wait, g.cordon)()
	}
	return g.history
}

func (g *generator) add(text string, apply func(*world)) {
	g.steps = append(g.steps, step{text, apply})
}

func (g *generator) addNodes() {
	letters := g.pick("ab", "abc", "abc", "abc")
	for _, letter := range letters {
		g.zones = append(g.zones, f.ZoneOf(string(letter)))
		for i := range max(1+g.IntN(3), 4-len(letters)) {
			node := f.Node(fmt.Sprintf("%c%d", letter, i), f.CPUs(g.pick[int64](4, 4, 6, 8, 12)))
			if g.oneIn(3) {
				node.Labels[fastLabel] = preferredValue(fastLabel)
			}
			g.nodes = append(g.nodes, node)
		}
	}
	if g.oneIn(12) {
		g.pick(g.nodes...).Labels[names.ZonePodCapacityLabel] = strconv.Itoa(2 + g.IntN(4))
	}
}

func (g *generator) newGroup(name string) *group {
	made := &group{name: name, cpus: g.pick(1, 1, 2, 3), priority: g.pick(0, 0, 0, 10, 20)}
	if g.oneIn(10) {
		made.maxPerNode = 1 + g.IntN(2)
	}
	if g.oneIn(8) {
		made.maxPerZone = 1 + g.IntN(2)
	}
	if g.oneIn(3) {
		made.required = g.pick(constraint{antiAffinity, f.Host}, constraint{antiAffinity, f.Zone}, constraint{spread, f.Host},
			constraint{spread, f.Zone}, constraint{spread, f.Zone})
	}
	if g.oneIn(3) {
		made.preferred = constraint{g.pick(antiAffinity, antiAffinity, spread, beside, nodeAffinity), g.pick(f.Host, f.Zone)}
	}
	switch {
	case made.preferred == constraint{nodeAffinity, f.Host}:
		made.preferred.key = fastLabel
	case made.preferred.term == beside && len(g.workloads) > 0:
		made.neighbour = g.pick(g.workloads...).group.name
	case made.preferred.term == beside:
		made.preferred = constraint{}
	}
	return made
}

func (g *generator) newWorkload(of kind) *workload {
	w := &workload{name: fmt.Sprintf("w%c", 'a'+len(g.workloads)), kind: of}
	w.group = g.newGroup(w.name)
	if w.kind != lonePod {
		w.labelled = g.oneIn(4)
		for _, other := range g.workloads {
			if other.labelled && g.oneIn(3) {
				w.group = other.group
			}
		}
	}
	if w.kind.isStatefulSet() || w.kind == operator || (w.kind == deployment && g.oneIn(2)) {
		w.class = g.pick(f.Zonal, f.Zonal, f.Zonal, f.Local, f.Local, regional, "")
	}
	g.workloads = append(g.workloads, w)
	return w
}

func (g *generator) create() {
	w := g.newWorkload(g.pick(orderedSet, parallelSet, parallelSet, operator, deployment, job, lonePod))
	if w.class != "" && w.kind != deployment && (g.oneIn(5) || (w.required.term == spread && g.oneIn(2))) {
		// Disks in one place are what a spread constraint keeps from returning.
		g.leaveDisks(w, g.pick(1, 1, 2, 3))
	}
	g.resize(w, g.pick(1, g.size(w), g.size(w), g.size(w), g.size(w)))
	if w.labelled && g.oneIn(3) {
		// A claim that only its label ties to the group: no pod says what its member looks like.
		stray := g.newWorkload(operator)
		stray.group, stray.class = w.group, g.pick(f.Zonal, f.Local)
		g.leaveDisks(stray, 1)
	}
}

func (g *generator) leaveDisks(w *workload, count int) {
	node := g.pick(g.nodes...).Name
	for _, ordinal := range g.Perm(maxReplicas)[:count] {
		g.add(fmt.Sprintf("leave a disk for %s/%d at %s", w.name, ordinal, node), func(in *world) { in.leaveDisk(in.member(w, ordinal), node) })
	}
}

func (g *generator) size(w *workload) int { return 1 + g.IntN(w.mostReplicas()) }

func (w *workload) mostReplicas() int {
	switch {
	case w.kind == lonePod, w.kind == deployment && w.class != "":
		return 1
	case w.kind == job:
		return 3
	}
	return maxReplicas
}

func (g *generator) resize(w *workload, replicas int) {
	g.replicas[w] = replicas
	g.add(fmt.Sprintf("scale %s to %d", w.name, replicas), func(in *world) { in.scale(w, replicas) })
}

func (g *generator) scale() {
	w := g.pick(g.workloads...)
	g.resize(w, g.IntN(w.mostReplicas()+1))
}

func (g *generator) replica() (*workload, int) {
	w := g.pick(g.workloads...)
	return w, g.IntN(max(1, g.replicas[w]))
}

func (g *generator) restart() {
	w, ordinal := g.replica()
	g.stop(w, ordinal, g.IntN(5))
}

// intrude brings new pods while a member with a disk is away, which is when its place can be taken.
func (g *generator) intrude() {
	w, ordinal := g.replica()
	if w.class == "" {
		return
	}
	g.stop(w, ordinal, 3+g.IntN(3))
	if g.oneIn(4) {
		g.wait()
	}
	if g.oneIn(3) {
		g.resize(w, min(g.replicas[w]+2, w.mostReplicas()))
		return
	}
	rival := g.newWorkload(g.pick(parallelSet, deployment, job, lonePod))
	if rival.group.name == rival.name {
		rival.cpus, rival.priority = 2+g.IntN(3), w.priority+g.pick(0, 10)
		if g.oneIn(3) {
			rival.required, rival.neighbour = constraint{avoids, g.pick(f.Host, f.Zone)}, w.group.name
		}
	}
	g.resize(rival, g.size(rival))
}

func (g *generator) stop(w *workload, ordinal, steps int) {
	graceful := g.oneIn(5)
	g.add(fmt.Sprintf("stop %s/%d for %d steps, graceful=%t", w.name, ordinal, steps, graceful),
		func(in *world) { in.stop(in.member(w, ordinal), steps, graceful) })
}

func (g *generator) replaceDisk() {
	w, ordinal := g.replica()
	if w.class == "" {
		return
	}
	if !g.oneIn(4) {
		g.add(fmt.Sprintf("discard the disk of %s/%d", w.name, ordinal), func(in *world) { in.discardDisk(in.member(w, ordinal)) })
		return
	}
	node := g.pick(g.nodes...).Name
	g.add(fmt.Sprintf("restore the disk of %s/%d at %s", w.name, ordinal, node), func(in *world) { in.restoreDisk(in.member(w, ordinal), node) })
}

// wait takes an even number of minutes, so no decision falls on the very end of a timeout.
func (g *generator) wait() {
	d := g.pick(2*time.Minute, 4*time.Minute, pastTimeout)
	g.add(fmt.Sprint("wait ", d), func(in *world) { in.wait(d) })
}

func (g *generator) cordon() {
	node := g.pick(g.nodes...).Name
	g.add("cordon or uncordon "+node, func(in *world) { in.toggleCordon(node) })
}
