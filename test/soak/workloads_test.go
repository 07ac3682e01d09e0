package soak

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// The workloads of every history.
const (
	zonalApart = "zonal"
	localApart = "local"
	spreadHard = "spread"
	capped     = "capped"
	// leaders and followers are one labelled group.
	leaders   = "leaders"
	followers = "followers"

	// brokers are the operator's.
	brokers = "brokers"

	web    = "web"
	urgent = "urgent"
	rival  = "rival"
)

var (
	statefulSets = []string{zonalApart, localApart, spreadHard, capped, leaders, followers}
	deployments  = []string{web, urgent, rival}
)

// high is the PriorityClass.
const high = "high"

// memberCPU is the same for all, so that where a sibling fits, an absent member could have.
var memberCPU = f.CPU("500m")

// highOrNot draws a workload's priority.
func (h *history) highOrNot() f.PodOption { return f.Priority([]string{"", high}[h.IntN(2)]) }

// workloads returns the StatefulSets and Deployments.
func (h *history) workloads() []runtime.Object {
	set := func(name string, atLeast int, class string, options ...f.PodOption) runtime.Object {
		set := h.StatefulSet(name, int32(atLeast+h.IntN(2*atLeast)), class, append(options, memberCPU)...)
		if h.IntN(3) > 0 {
			f.Parallel(set)
		}
		return set
	}
	const group = "cache"
	inGroup := f.With(f.Label(names.GroupLabel, group))
	groupApart := f.Repels(v1.PodAffinityTerm{TopologyKey: f.Host, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{names.GroupLabel: group}}})
	return []runtime.Object{
		set(zonalApart, 2, f.Zonal, f.Apart(zonalApart, f.Host)),
		set(localApart, 2, f.Local, f.Apart(localApart, f.Host)),
		set(spreadHard, 2, f.Zonal, f.Spread(spreadHard, f.Zone, v1.DoNotSchedule)),
		set(capped, 2, f.Zonal, f.With(f.Annotation(names.MaxPerZoneAnnotation, "2"), f.Annotation(names.MaxPerNodeAnnotation, "1"))),
		set(leaders, 1, f.Zonal, inGroup, groupApart, h.highOrNot()),
		set(followers, 2, f.Zonal, inGroup, groupApart),
		h.Deployment(web, 3, f.CPU("250m"), f.With(f.Annotation(names.MaxPerNodeAnnotation, "2"))),
		// Its pods are big, so that one for each node seldom fits without preempting.
		h.Deployment(urgent, 1, f.CPU("2"), f.Priority(high)),
		h.Deployment(rival, 3, f.CPU("1"), f.Scheduler(v1.DefaultSchedulerName), h.highOrNot()),
	}
}
