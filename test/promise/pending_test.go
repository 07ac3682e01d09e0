package promise

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestPlaceableLeavesRoomOnlyForThoseWhoKeepIt(t *testing.T) {
	urgent := f.Priority(high)
	pod := func(options ...f.PodOption) []runtime.Object { return list(ns.Pod("pod", options...)) }
	withDisk := func(place f.Place, options ...f.PodOption) []runtime.Object {
		return slices.Concat(ns.Disk("own", place), pod(append(options, f.Mounts("own"))...))
	}
	nominated := func(options ...f.PodOption) []runtime.Object {
		other := ns.Pod("other", options...)
		other.Status.NominatedNodeName = "a1"
		return list(other)
	}
	neverPreempts := func(t *v1.PodTemplateSpec) { t.Spec.PreemptionPolicy = new(v1.PreemptNever) }
	absent, running := set("db", "a", on("-")), set("db", "a", on("a1"))
	broker := ns.Pod("brokers-0", f.On("b1"), f.Mounts("data-brokers-0"), f.With(f.ControlledBy("core.strimzi.io/v1", "StrimziPodSet", "brokers")))
	half := f.CPU("500m")

	// a1 has one CPU, which is what a pod asks for by default. b1 is cordoned.
	for name, test := range map[string]struct {
		pod, others []runtime.Object
		want        error
	}{
		"an absent member":                   {pod(), absent, nil},
		"one of higher priority":             {pod(), set("db", "a", on("-"), urgent), nil},
		"one of lower priority":              {pod(urgent), absent, ErrNotPlaced},
		"one of another zone":                {pod(), set("db", "b", on("-")), ErrNotPlaced},
		"one that leaves enough":             {pod(half), set("db", "a", on("-"), half), ErrNotPlaced},
		"one that is too big for the node":   {pod(), set("db", "a", on("-"), f.CPU("2")), ErrNotPlaced},
		"a dormant member":                   {pod(), set("db", "a", on()), ErrNotPlaced},
		"an operator's claim without a pod":  {pod(), append(ns.Disks("brokers", "ba"), broker), nil},
		"an operator's claim with a pod":     {pod(), append(ns.Disks("brokers", "b"), broker), ErrNotPlaced},
		"a seat, for a zonal volume":         {withDisk(f.InZone("a")), absent, nil},
		"a seat, for a local volume":         {withDisk(f.Where(f.Host, "a1")), absent, ErrNotPlaced},
		"a seat, for another scheduler":      {pod(f.Scheduler(v1.DefaultSchedulerName)), absent, ErrNotPlaced},
		"a sibling's rule, for a new member": {pod(pair, half), set("db", "a", on("-"), pair, half), nil},
		"a sibling's rule, for an old one":   {withDisk(f.InZone("a"), pair, half), set("db", "a", on("-"), pair, half), ErrNotPlaced},
		"a nominated pod":                    {pod(), nominated(), nil},
		"a nominated pod of lower priority":  {pod(urgent), nominated(), ErrNotPlaced},
		"a running pod":                      {pod(), running, nil},
		"a victim":                           {pod(urgent), running, ErrNotPlaced},
		"a victim that repels":               {pod(urgent, pair, half), set("db", "a", on("a1"), pair, half), ErrNotPlaced},
		"a pod that may not preempt":         {pod(urgent, neverPreempts), running, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := state(f.Nodes("a1", f.CPUs(1)), f.Nodes("b1", f.Cordoned), test.pod, test.others)
			require.ErrorIs(t, s.Placeable()["pod"], test.want)
		})
	}
}
