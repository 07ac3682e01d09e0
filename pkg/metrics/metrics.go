// Package metrics defines what the scheduler exports beside upstream's metrics.
// No label here holds the name of a user's object, so the number of series is fixed.
package metrics

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// Namespace starts the name of each metric.
const Namespace = "zonal_scheduler"

// The metrics that the plugins and the placeholder controller record.
var (
	PendingPods = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: Namespace, Name: "pending_pods", StabilityLevel: metrics.ALPHA,
		Help: "Pods that could not be placed, by cause.",
	}, []string{"cause"})

	ReturnsOverSkew = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "returns_over_skew_total", StabilityLevel: metrics.ALPHA,
		Help: "Members that were sent back to their volume although a spread constraint's maxSkew was exceeded.",
	})

	Placeholders = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: Namespace, Name: "placeholders", StabilityLevel: metrics.ALPHA,
		Help: "Placeholders that are in place, by purpose: to hold room, to ask for a node, or to keep one.",
	}, []string{"purpose"})

	PlaceholdersMissing = metrics.NewGauge(&metrics.GaugeOpts{
		Namespace: Namespace, Name: "placeholders_missing", StabilityLevel: metrics.ALPHA,
		Help: "Placeholders that are needed and are not in place.",
	})

	PlaceholderErrors = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "placeholder_errors_total", StabilityLevel: metrics.ALPHA,
		Help: "Attempts to create, update or delete a placeholder that failed.",
	})

	AutoscalerFound = metrics.NewGauge(&metrics.GaugeOpts{
		Namespace: Namespace, Name: "autoscaler_found", StabilityLevel: metrics.ALPHA,
		Help: "1 if the leader has an autoscaler to ask for nodes.",
	})

	PostponedRetries = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "postponed_retries_total", StabilityLevel: metrics.ALPHA,
		Help: "Retries that had to wait their turn, because failed retries were taking half of the scheduler's time.",
	})

	Panics = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: Namespace, Name: "panics_total", StabilityLevel: metrics.ALPHA,
		Help: "Panics that were recovered. Each failed one pod's attempt or skipped one event.",
	})
)

// Register adds the metrics to the scheduler's endpoint. Until then they record nothing.
var Register = sync.OnceFunc(func() {
	legacyregistry.MustRegister(PendingPods, ReturnsOverSkew, Placeholders, PlaceholdersMissing, PlaceholderErrors, AutoscalerFound, PostponedRetries, Panics)
})
