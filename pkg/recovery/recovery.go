// Package recovery keeps a panic in our code from stopping the scheduler, which would meet the same
// object again after every restart. Upstream calls plugins from goroutines of its own, so each entry
// point defers one of these functions itself.
package recovery

import (
	"context"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
)

// AsStatus turns a panic into an Error status, which fails the pod's attempt.
func AsStatus(ctx context.Context, status **fwk.Status) {
	if cause := recover(); cause != nil {
		*status = fwk.AsStatus(report(ctx, cause))
	}
}

// AsError turns a panic into an error.
func AsError(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		*err = report(ctx, cause)
	}
}

// Log is for code that has no caller to tell.
func Log(ctx context.Context) {
	if cause := recover(); cause != nil {
		_ = report(ctx, cause)
	}
}

func report(ctx context.Context, cause any) error {
	err := fmt.Errorf("internal error in zonal-scheduler, please report it: %v", cause)
	metrics.Panics.Inc()
	klog.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
	return err
}
