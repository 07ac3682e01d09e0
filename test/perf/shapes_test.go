//go:build linux

package perf

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const (
	deployment, job, statefulSet, bare = members.KindDeployment, members.KindJob, members.KindStatefulSet, members.KindPod

	timedPods = 150
)

func returning(timed int) herd {
	return herd{kind: statefulSet, groups: timed / 3, size: 3, timed: timed, disks: BoundZonal, rules: hard}
}

func ordinary(timed int, options ...f.PodOption) herd {
	return herd{kind: bare, groups: timed, size: 1, timed: timed, rules: always(options...)}
}

// BenchmarkShapes times the whole scheduling loop on stock and on us, shape by shape.
func BenchmarkShapes(b *testing.B) {
	on := func(base func() *scene, h herd) func() *scene { return func() *scene { return base().with(h) } }
	large := func(kind string, size int, rules func(string) []f.PodOption) func() *scene {
		return on(usualScene, herd{kind: kind, size: size, timed: timedPods, rules: rules})
	}
	full := func() *scene {
		return firstCycles(newScene(5000).filled(2, f.CPU("15")))
	}
	for _, shape := range []struct {
		name  string
		scene func() *scene
	}{
		{"returning", on(usualScene, returning(timedPods))},
		{"returning-local", on(usualScene, herd{kind: statefulSet, groups: 50, size: 3, timed: timedPods, disks: BoundLocal, rules: hard})},
		{"new-volumes", func() *scene { return newVolumes(usualScene()) }},
		{"new-volumes-one-zone-full", func() *scene {
			s := usualScene()
			for i := 0; i < s.nodes; i += 3 {
				s.objects = append(s.objects, Others.Pod(fmt.Sprint("large-", i), f.On(nodeName(i)), f.CPU("31800m")))
			}
			return newVolumes(s)
		}},
		{"beside-1000-preemptors", besidePreemptors},
		{"beside-1000-job-pods", besideJobPods},
		{"deployment-zone-spread", large(deployment, 10000, spreadOn(v1.DoNotSchedule, f.Zone))},
		{"deployment-zone-and-host-spread", large(deployment, 9000, spreadOn(v1.DoNotSchedule, f.Zone, f.Host))},
		{"job", large(job, 10000, nil)},
		{"statefulset-on-its-pool", statefulSetOnItsPool},
		{"shared-claim", sharedClaim},
		{"shared-claim-start", func() *scene { return sharedClaim().where(func(s *scene) { s.fromStart = true }) }},
		{"node-change-each-cycle", func() *scene {
			return usualScene().with(returning(timedPods)).where(func(s *scene) { s.beforeCycle = changeANode })
		}},
		{"100-node-preferences", nodePreferences},
		{"too-large", on(full, ordinary(timedPods, f.CPU("33")))},
		{"cluster-full", on(full, ordinary(timedPods, f.CPU("3")))},
		{"returning-to-full-zones", on(full, herd{kind: statefulSet, groups: 20, size: 3, timed: 60, disks: BoundZonal, rules: always(f.CPU("3"))})},
		{"no-node-left-apart", on(full, herd{kind: deployment, size: 5005, timed: 5, rules: apart})},
		{"no-static-volume", noStaticVolume},
		{"attach-limit", attachLimit},
		{"claim-missing", func() *scene { return firstCycles(usualScene().with(ordinary(5*timedPods, f.Mounts("missing")))) }},
		{"named-node", namedNodes},
		{"beside-3000-away-local", func() *scene {
			return usualScene().with(herd{kind: statefulSet, groups: 1000, size: 3, disks: BoundLocal, away: true}).with(ordinary(timedPods))
		}},
		{"beside-3000-away-zonal", func() *scene {
			return usualScene().with(herd{kind: statefulSet, groups: 1000, size: 3, disks: BoundZonal, away: true, rules: hard}).with(ordinary(timedPods))
		}},
		{"preemption-against-budgets", func() *scene { return underABudget(full()).with(ordinary(30, f.CPU("3"), f.PriorityValue(10))) }},
		{"preemption-for-a-port", func() *scene { return portTaken(0) }},
		{"preemption-in-vain", func() *scene { return portTaken(20) }},
		{"seats-fill-the-cluster", func() *scene {
			away := herd{kind: statefulSet, groups: 1666, size: 3, away: true, disks: BoundZonal, rules: always(f.CPU("20"))}
			return firstCycles(newScene(5000)).with(away).with(ordinary(10, f.CPU("15")))
		}},
		{"SchedulingBasic", on(usualScene, ordinary(10*timedPods))},
		{"SchedulingCSIPVs", volumesFromAnywhere},
		{"TopologySpreading", large(bare, 1000, spreadOn(v1.DoNotSchedule, f.Zone))},
		{"SchedulingPodAntiAffinity", large(bare, 2000, apart)},
		{"PreemptionBasic", func() *scene {
			return newScene(1000, f.CPUs(4)).filled(4, f.CPU("900m")).with(ordinary(500, f.CPU("3"), f.PriorityValue(10)))
		}},
	} {
		b.Run(shape.name, func(b *testing.B) { compare(b, shape.scene()) })
	}
}

func apart(app string) []f.PodOption { return []f.PodOption{f.Apart(app, f.Host)} }

// newVolumes is timed up to the choice of a node, as nothing makes the volumes. 3,000 others exist.
func newVolumes(s *scene) *scene {
	return firstCycles(s).with(herd{kind: statefulSet, groups: 1000, size: 3, disks: BoundZonal}).with(herd{kind: statefulSet, groups: 10, size: 3, timed: 30, disks: ToProvision, rules: apart})
}

func noStaticVolume() *scene {
	s := firstCycles(usualScene())
	for i := range 30 {
		name := fmt.Sprint("db-", i)
		s.objects, s.pods = append(s.objects, Measured.Claim(name, f.Static)), append(s.pods, Measured.Pod(name, f.Mounts(name)))
	}
	for i := range 300 {
		name := fmt.Sprint("taken-", i)
		s.objects = append(s.objects, Measured.Bind(Measured.Reserved(name, f.Static, f.OnNode(nodeName(i))))...)
	}
	return s
}

func attachLimit() *scene {
	s := firstCycles(newScene(5000)).with(herd{kind: statefulSet, groups: 1700, size: 3, timed: 30, disks: BoundZonal})
	for i := range s.nodes {
		drivers := []storagev1.CSINodeDriver{{Name: f.Driver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(0))}}}
		s.objects = append(s.objects, &storagev1.CSINode{Name: nodeName(i), Spec: storagev1.CSINodeSpec{Drivers: drivers}})
	}
	return s
}

// portTaken has pods of priority 10 that want a port, which on every node is held at some priority.
func portTaken(priority int32) *scene {
	s := firstCycles(usualScene()).filled(1, hostPort, f.PriorityValue(priority))
	return s.with(ordinary(30, hostPort, f.PriorityValue(10)))
}

func hostPort(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}} }

// namedNodes has a DaemonSet's pods.
func namedNodes() *scene {
	s := usualScene().with(ordinary(10 * timedPods))
	for i, pod := range s.pods {
		named := v1.NodeSelectorTerm{MatchFields: f.Where(metav1.ObjectNameField, nodeName(i))[0].MatchExpressions}
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: f.Place{named}}}}
	}
	return s
}

// besideWaiting makes the scene's pods wait, and then has ordinary ones arrive for longer than any backoff.
func besideWaiting(s *scene) *scene {
	s.waiting, s.pods, s.interval = s.pods, nil, 10*time.Millisecond
	return s.with(ordinary(1000))
}

func besidePreemptors() *scene {
	s := newScene(5000).filled(2, f.CPU("15")).with(ordinary(1000, f.CPU("16"), f.PriorityValue(10)))
	s.graceful = true
	return besideWaiting(s)
}

// jobSelectingNoNode has pods that wait, and that no sibling's end can help.
func jobSelectingNoNode(waiting, running int) herd {
	return herd{kind: job, size: waiting + running, timed: waiting, rules: func(app string) []f.PodOption {
		return []f.PodOption{f.Spread(app, f.Zone, v1.ScheduleAnyway), f.NodeSelector(poolLabel, "gone"), f.PriorityValue(10)}
	}}
}

// besideJobPods has a sibling end each second.
func besideJobPods() *scene {
	s := usualScene().with(jobSelectingNoNode(1000, 100))
	siblings := s.objects[len(s.objects)-100:]
	s.tick, s.onTick = time.Second, func(l *loop, count int) { l.delete(string(Measured), siblings[count%100].(*v1.Pod).Name) }
	return besideWaiting(s)
}

func statefulSetOnItsPool() *scene {
	s := usualScene()
	for _, object := range s.objects {
		if node, ok := object.(*v1.Node); ok && len(node.Name) < len("a1000") {
			node.Labels["example.org/dedicated"] = "db"
		}
	}
	return s.with(herd{kind: statefulSet, size: 999, timed: 500, disks: BoundZonal, rules: func(app string) []f.PodOption {
		return append(hard(app), f.NodeSelector("example.org/dedicated", "db"))
	}})
}

func sharedClaim() *scene {
	s := newScene(5000).with(herd{kind: job, size: 20000, timed: timedPods, rules: always(f.Mounts("shared"))})
	s.objects = append(s.objects, Measured.Disk("shared", nil)...)
	return s
}

// changeANode adds a node, relabels it and removes it, in turn.
func changeANode(l *loop, count int) {
	node := sceneNode(100_000+count/3, f.Cordoned, f.NodeLabel("example.org/step", fmt.Sprint(count%3)))
	node.ResourceVersion = fmt.Sprint(count)
	l.nodeEvents <- watch.Event{Type: [...]watch.EventType{watch.Added, watch.Modified, watch.Deleted}[count%3], Object: node}
	// Without a pause the cycle would start before the scheduler has heard of it.
	time.Sleep(time.Millisecond)
}

func nodePreferences() *scene {
	s := usualScene().with(ordinary(500))
	for i, pod := range s.pods {
		preferring := Measured.Pod(pod.Name, f.Prefers(f.Where(poolLabel, fmt.Sprint(i%100%pools), fmt.Sprint("none-", i%100))))
		pod.Spec.Affinity = preferring.Spec.Affinity
	}
	return s
}

// volumesFromAnywhere gives each pod a bound volume that every node can use.
func volumesFromAnywhere() *scene {
	s := newScene(5000)
	for i := range 5000 + timedPods {
		name := fmt.Sprint("pod-", i)
		s.objects = append(s.objects, Measured.Disk(name, nil)...)
		if i < timedPods {
			s.pods = append(s.pods, Measured.Pod(name, f.Mounts(name)))
		} else {
			s.objects = append(s.objects, Measured.Pod(name, f.Mounts(name), f.On(nodeName(i%5000))))
		}
	}
	return s
}

// BenchmarkGrowth times us alone, on two scenes that differ in one thing.
func BenchmarkGrowth(b *testing.B) {
	const all, timed = 10020, 1002
	growth := func(name string, less, more func() *scene) {
		b.Run(name, func(b *testing.B) {
			before, after := measure(b, less(), Zonal), measure(b, more(), Zonal)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(before.cpu.Seconds()*1000, "less-cpu-ms")
			b.ReportMetric(after.cpu.Seconds()*1000, "more-cpu-ms")
			b.ReportMetric(float64(after.cpu)/float64(before.cpu), "growth")
		})
	}
	groupSize := func(name string, h herd) {
		in := func(groups int) func() *scene {
			return func() *scene {
				h.groups, h.size, h.timed = groups, all/groups, timed
				return newScene(5001).with(h)
			}
		}
		growth("groups-of-30-and-10000/"+name, in(all/30), in(1))
	}
	groupSize("deployment", herd{kind: deployment})
	groupSize("deployment-hard", herd{kind: deployment, rules: spreadOn(v1.DoNotSchedule, f.Zone, f.Host)})
	groupSize("deployment-soft", herd{kind: deployment, rules: soft})
	groupSize("deployment-capped", herd{kind: deployment, rules: always(f.With(f.Annotation(names.MaxPerNodeAnnotation, "3")))})
	groupSize("job", herd{kind: job})
	groupSize("statefulset", herd{kind: statefulSet})
	groupSize("returning", herd{kind: statefulSet, disks: BoundZonal, rules: spreadOn(v1.DoNotSchedule, f.Zone)})
	groupSize("returning-all-away", herd{kind: statefulSet, disks: BoundZonal, away: true, rules: soft})

	beside := func(pods, volumes int) func() *scene {
		return func() *scene {
			return newScene(5000).filled(pods/5000, f.CPU("100m")).with(herd{kind: statefulSet, groups: volumes / 3, size: 3, disks: BoundZonal}).with(returning(600))
		}
	}
	growth("ten-times-the-pods", beside(10_000, 1200), beside(100_000, 1200))
	growth("ten-times-the-volumes", beside(10_000, 1200), beside(10_000, 12_000))

	// Pods arrive at about the rate that an API server allows.
	steady := func() *scene {
		return usualScene().with(returning(1200)).where(func(s *scene) { s.interval = 3 * time.Millisecond })
	}
	growth("ten-node-changes-a-second", steady, func() *scene {
		return steady().where(func(s *scene) { s.tick, s.onTick = 100*time.Millisecond, changeANode })
	})
}
