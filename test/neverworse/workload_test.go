package neverworse

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const (
	namespace f.Namespace = "test"

	workloadLabel = "workload"
	fastLabel     = "example.org/fast"
	revision      = "5d8f7"
	// regional is a StorageClass whose disks reach two zones.
	regional      = "regional"
	preferredZone = "zone-a"
)

type kind string

const (
	orderedSet  kind = "OrderedReady"
	parallelSet kind = "Parallel"
	operator    kind = "StrimziPodSet"
	deployment  kind = "Deployment"
	job         kind = "Job"
	lonePod     kind = "Pod"
)

func (k kind) isStatefulSet() bool { return k == orderedSet || k == parallelSet }

// A term keeps a group's pods apart, or away from or near another group's.
type term string

const (
	antiAffinity term = "anti-affinity"
	avoids       term = "avoids"
	spread       term = "spread"
	beside       term = "beside"
	nodeAffinity term = "node-affinity"
)

// A constraint is a term on a node label. The zero value is none.
type constraint struct {
	term term
	key  string
}

// A group holds what its pods have in common, whichever workload makes them.
type group struct {
	name                   string
	labelled               bool
	cpus, priority         int
	maxPerNode, maxPerZone int
	required, preferred    constraint
	// neighbour is the group that an avoids or a beside term selects.
	neighbour string
}

type workload struct {
	*group
	name string
	kind kind
	// class is empty for a workload without disks.
	class string
}

func (w *workload) podOptions() []f.PodOption {
	options := []f.PodOption{
		f.CPU(strconv.Itoa(w.cpus)),
		f.With(f.Label(f.App, w.group.name), f.Label(workloadLabel, w.name)), f.With(w.groupLabel()...),
		f.PriorityValue(int32(w.priority)),
	}
	for annotation, limit := range map[string]int{names.MaxPerNodeAnnotation: w.maxPerNode, names.MaxPerZoneAnnotation: w.maxPerZone} {
		if limit > 0 {
			options = append(options, f.With(f.Annotation(annotation, strconv.Itoa(limit))))
		}
	}
	switch w.required.term {
	case antiAffinity:
		options = append(options, f.Apart(w.group.name, w.required.key))
	case avoids:
		options = append(options, f.Apart(w.neighbour, w.required.key))
	case spread:
		options = append(options, f.Spread(w.group.name, w.required.key, v1.DoNotSchedule))
	}
	switch w.preferred.term {
	case antiAffinity:
		options = append(options, f.RatherApart(w.group.name, w.preferred.key))
	case spread:
		options = append(options, f.Spread(w.group.name, w.preferred.key, v1.ScheduleAnyway))
	case beside:
		options = append(options, f.RatherBeside(w.neighbour, w.preferred.key))
	case nodeAffinity:
		options = append(options, f.Prefers(f.Where(w.preferred.key, preferredValue(w.preferred.key))))
	}
	return options
}

func preferredValue(key string) string {
	if key == f.Zone {
		return preferredZone
	}
	return "true"
}

// avoids reports whether the group has required anti-affinity against another.
func (g *group) avoids(other *group) bool {
	return g.required.term == avoids && g.neighbour == other.name
}

func (g *group) groupLabel() []f.Meta {
	if !g.labelled {
		return nil
	}
	return []f.Meta{f.Label(names.GroupLabel, g.name)}
}

// controllers returns the objects from which the schedulers learn what the workload wants.
func (w *workload) controllers(replicas int) []sandbox.Object {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: w.name}}
	switch {
	case w.kind.isStatefulSet():
		set := namespace.StatefulSet(w.name, int32(replicas), w.class, w.podOptions()...)
		set.UID, set.Spec.Selector = types.UID("StatefulSet-"+w.name), selector
		if w.kind == parallelSet {
			f.Parallel(set)
		}
		return []sandbox.Object{set}
	case w.kind == deployment:
		d := namespace.Deployment(w.name, int32(replicas), append(w.podOptions(), w.mounts(0))...)
		d.UID, d.Spec.Selector = types.UID("Deployment-"+w.name), selector
		set := &appsv1.ReplicaSet{
			Namespace: d.Namespace, Name: w.replicaSet(), UID: types.UID("ReplicaSet-" + w.replicaSet()),
			Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: selector, Template: d.Spec.Template},
		}
		f.ControlledBy("apps/v1", "Deployment", w.name)(&set.ObjectMeta)
		return []sandbox.Object{d, set}
	}
	return nil
}

func (w *workload) replicaSet() string { return w.name + "-" + revision }

func (w *workload) claimName(ordinal int) string {
	if w.kind == deployment {
		return w.name + "-data"
	}
	return fmt.Sprintf("data-%s-%d", w.name, ordinal)
}

func (w *workload) mounts(ordinal int) f.PodOption {
	if w.class == "" {
		return f.Mounts()
	}
	return f.Mounts(w.claimName(ordinal))
}

// pod takes a serial number for the controllers that never reuse a name.
func (w *workload) pod(ordinal, serial int) *v1.Pod {
	name, meta := fmt.Sprintf("%s-%d", w.name, ordinal), []f.Meta(nil)
	switch w.kind {
	case orderedSet, parallelSet:
		meta = append(meta, f.ControlledBy("apps/v1", "StatefulSet", w.name))
	case operator:
		meta = append(meta, f.ControlledBy("core.strimzi.io/v1beta2", string(operator), w.name))
	case deployment:
		name = fmt.Sprintf("%s-x%d", w.replicaSet(), serial)
		meta = append(meta, f.ControlledBy("apps/v1", "ReplicaSet", w.replicaSet()), f.Label(appsv1.DefaultDeploymentUniqueLabelKey, revision))
	case job:
		name = fmt.Sprintf("%s-x%d", w.name, serial)
		meta = append(meta, f.ControlledBy("batch/v1", "Job", w.name))
	}
	pod := namespace.Pod(name, append(w.podOptions(), w.mounts(ordinal), f.With(meta...))...)
	pod.Spec.RestartPolicy = v1.RestartPolicyAlways
	if w.kind == job {
		pod.Spec.RestartPolicy = v1.RestartPolicyNever
	}
	return pod
}
