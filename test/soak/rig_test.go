// Package soak plays seeded random histories of changes and faults against the real binaries, and checks the promises.
package soak

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/promise"
)

// refuseLabel on a namespace makes its bindings fail.
const refuseLabel = "refuse"

// rig is a cluster with two replicas of our scheduler beside the stock one.
type rig struct {
	*cluster.Cluster
	t        testing.TB
	ctx      context.Context
	replicas [2]*cluster.Scheduler
}

func newRig(t testing.TB, config *cluster.Config) *rig {
	require.NoError(t, cluster.Build())
	c, err := cluster.Start(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(func() {
		if c.Stop(t.Failed()); t.Failed() {
			t.Logf("logs are in %s", c.Dir)
		}
	})
	r := &rig{Cluster: c, t: t, ctx: t.Context()}
	policy := fixture.BindingPolicy("refuse-bindings", fmt.Sprintf("!(%q in namespaceObject.metadata.labels)", refuseLabel))
	require.NoError(t, c.Create(r.ctx, policy, fixture.Enforce(policy)))
	require.NoError(t, c.Create(r.ctx, &schedulingv1.PriorityClass{Name: high, Value: 1000}))
	require.NoError(t, c.Install(r.ctx))
	for i := range r.replicas {
		r.replicas[i], err = c.StartScheduler(r.ctx, fmt.Sprint("replica-", i), cluster.Ours(), config)
		require.NoError(t, err)
	}
	_, err = c.StartStock(r.ctx, v1.DefaultSchedulerName)
	require.NoError(t, err)
	return r
}

// revive restarts the replicas that have exited, as their kubelets would. A crash of their own making fails the test.
func (r *rig) revive() {
	for _, replica := range r.replicas {
		if replica.Exited() {
			r.noCrash(replica)
			require.NoError(r.t, replica.Start())
		}
	}
}

func (r *rig) noCrash(replica *cluster.Scheduler) {
	log := replica.Output()
	for _, sign := range []string{"panic: ", "fatal error: ", "WARNING: DATA RACE"} {
		if i := strings.Index(log, sign); i >= 0 {
			r.t.Fatalf("%s:\n%s", replica.Log, log[i:min(len(log), i+4000)])
		}
	}
}

func (r *rig) leader() (leader *cluster.Scheduler) {
	require.NoError(r.t, wait.PollUntilContextTimeout(r.ctx, 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		r.revive()
		for _, replica := range r.replicas {
			if gauge(replica, "leader_election_master_status") == 1 {
				leader = replica
			}
		}
		return leader != nil, nil
	}), "no replica leads")
	return leader
}

// gauge returns 0 if the replica does not answer.
func gauge(replica *cluster.Scheduler, name string) float64 {
	text, _ := replica.Get("/metrics")
	match := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func (r *rig) footprint(replica *cluster.Scheduler) promise.Footprint {
	// The first collection only moves pooled buffers aside, and the heap profile reports what the second leaves.
	var profile string
	for range 2 {
		var err error
		profile, err = replica.Get("/debug/pprof/heap?gc=1&debug=1")
		require.NoError(r.t, err)
	}
	heap, err := strconv.ParseFloat(regexp.MustCompile(`# HeapAlloc = (\d+)`).FindStringSubmatch(profile)[1], 64)
	require.NoError(r.t, err)
	return promise.Footprint{Goroutines: gauge(replica, "go_goroutines"), HeapBytes: heap}
}
