// Package metrics defines what the scheduler exports beside upstream's metrics.
// No label holds the name of a user's object, so the number of series is fixed.
package metrics

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// Namespace starts the name of each metric.
const Namespace = "zonal_scheduler"

// The metrics that the plugins record.
var (
	PendingPods = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: Namespace, Name: "pending_pods", StabilityLevel: metrics.ALPHA,
		Help: "Pods that could not be placed, by cause.",
	}, []string{"cause"})

	ReturnsOverSkew = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "returns_over_skew_total", StabilityLevel: metrics.ALPHA,
		Help: "Members that were sent back to their volume although a spread constraint's maxSkew was exceeded.",
	})

	Panics = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "panics_total", StabilityLevel: metrics.ALPHA,
		Help: "Panics that were recovered. Each failed one pod's attempt or skipped one event.",
	})
)

// Register adds the metrics to the scheduler's endpoint. Until then they record nothing.
var Register = sync.OnceFunc(func() {
	legacyregistry.MustRegister(PendingPods, ReturnsOverSkew, Panics)
})
