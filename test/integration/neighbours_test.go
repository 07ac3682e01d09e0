package integration

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var theirs = f.Scheduler(v1.DefaultSchedulerName)

// besideDefaultScheduler runs the stock scheduler too, with kubelets that reject what does not fit and pods that take a moment to stop.
func (s *scene) besideDefaultScheduler() *cluster.Scheduler {
	stock, err := s.StartStock(s.ctx, v1.DefaultSchedulerName)
	s.must(err)
	s.t.Cleanup(func() { stock.Stop(syscall.SIGKILL) })
	s.realKubelets()
	return stock
}

func (s *scene) realKubelets() {
	s.Hardware.SetFaults(cluster.Faults{Admission: true, SlowToStop: cluster.StopsWithin(3 * time.Second)})
}

func (s *scene) placeholders() cluster.Pods {
	s.t.Helper()
	pods, err := s.Pods(s.ctx, names.PlaceholderNamespace, "")
	s.must(err)
	return pods
}

// heldOn waits for holds on exactly these nodes.
func (s *scene) heldOn(nodes ...string) {
	s.t.Helper()
	s.eventually(fmt.Sprint("holds on ", nodes), func() bool {
		var held []string
		for _, pod := range s.placeholders() {
			held = append(held, pod.Status.NominatedNodeName)
		}
		return slices.Equal(slices.Sorted(slices.Values(held)), nodes)
	})
}

func (s *scene) endsCleanly() {
	s.t.Helper()
	s.heldOn()
	require.Empty(s.t, s.Hardware.Rejected(s.ns))
}

// startOnAFullNode runs db-0, whose next pod will be gated. It returns once the hold for its new volume has gone.
func (s *scene) startOnAFullNode(options ...f.PodOption) {
	s.t.Helper()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, append(options, f.CPU("6"), f.Gated)...))
	s.ungate("db-0")
	s.running("db", 1)
	s.heldOn()
}

// restartInAFullNode leaves db-0 between two pods, while a pod of the default scheduler's waits for its room.
func (s *scene) restartInAFullNode(options ...f.PodOption) {
	s.t.Helper()
	s.startOnAFullNode(options...)
	s.start(s.Pod("web", f.CPU("3"), theirs))
	s.refused("web", 1)
	old := s.pods("db")[0].UID
	s.deletePods("db-0")
	s.eventually("the next pod", func() bool { pods := s.pods("db"); return len(pods) == 1 && pods[0].UID != old })
}

func (s *scene) refused(prefix string, n int) {
	s.t.Helper()
	s.eventually(prefix+" to be refused", func() bool { return len(s.pods(prefix).Unschedulable()) == n })
}

func (s *scene) memberGetsItsRoomBack() {
	s.t.Helper()
	time.Sleep(time.Second)
	require.Empty(s.t, s.pods("web").Running())
	s.ungate("db-0")
	s.runsOn("db-0", "a1")
	s.endsCleanly()
}
