package integration

import (
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func zoneWait(duration string) f.PodOption {
	return f.With(f.Annotation(names.ZoneWaitAnnotation, duration))
}

func TestAnnotatingAWaitingPodEndsItsWaitAtOnce(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.nodes("c1", f.Cordoned)
	s.start(s.StatefulSet("db", 3, f.Zonal, zoneWait("1h")))
	s.told("db-2", diagnosis.WaitingForZone, "annotate --overwrite pod db-2 zonal-scheduler/zone-wait=0s")
	require.Regexp(t, `WaitingForZone: Pod db-2 in \S+\n  The new volume of claim data-db-2 waits until \S+ for zone-c`, s.printed("status"))
	s.patch(s.Client.CoreV1().Pods(s.ns), "db-2", `{"metadata":{"annotations":{%q:"0s"}}}`, names.ZoneWaitAnnotation)
	s.perZone("db", 2, 1)
}

func TestVolumeOutwaitsAProvisionerThatRefusesEverywhere(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2 b1 b2 c1 c2")
	s.add(s.Disks("db", "ab")...)
	var overQuota atomic.Bool
	overQuota.Store(true)
	s.Hardware.SetFaults(cluster.Faults{Failed: func(*v1.PersistentVolumeClaim) bool { return overQuota.Load() }})
	s.start(s.StatefulSet("db", 3, f.Zonal))
	s.eventually("the wait to be in the message", func() bool {
		return slices.ContainsFunc(s.pods("db-2"), func(pod v1.Pod) bool {
			_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
			return condition != nil && strings.Contains(condition.Message, "for zone-c, where StatefulSet db has the fewest members, and the provisioner has refused")
		})
	})
	overQuota.Store(false)
	s.perZone("db", 1, 1, 1)
}

func TestNewLeaderDoesNotStartAWaitAgain(t *testing.T) {
	const wait = 12 * time.Second
	s := newScene(t)
	s.nodes("a1")
	s.nodes("b1", f.Cordoned)
	s.start(s.StatefulSet("db", 2, f.Zonal, zoneWait(wait.String())))
	until := func() time.Time {
		at, err := time.Parse(time.RFC3339, strings.Fields(strings.SplitAfter(s.told("db-1", diagnosis.WaitingForZone), "until ")[1])[0])
		s.must(err)
		return at
	}
	end := until()
	s.scheduler.Stop(syscall.SIGTERM)
	time.Sleep(time.Until(end.Add(time.Second)))
	s.must(s.scheduler.Start())
	s.perZone("db", 2)
	require.Len(t, s.events(s.ns, string(diagnosis.WaitingForZone)), 1)

	// Nor does it for the group's later members.
	s.restartScheduler()
	s.scale("db", 3)
	s.perZone("db", 3)
	require.Len(t, s.events(s.ns, string(diagnosis.WaitingForZone)), 1)
}
