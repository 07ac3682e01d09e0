package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var hardSpread = f.Spread("db", f.Zone, v1.DoNotSchedule)

// absent makes a StatefulSet whose members have these disks and do not run.
func (s *scene) absent(zones string, options ...f.PodOption) {
	s.add(s.Disks("db", zones)...)
	s.start(s.StatefulSet("db", int32(len(zones)), f.Zonal, append(options, f.Gated)...))
}

func TestSeatRepelsPodsOfAnyGroupInBothDirections(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1")
	s.absent("a", f.Apart("noisy", f.Zone))
	s.start(s.Pod("noisy"), s.Pod("shy", f.Apart("db", f.Zone)), s.Pod("unrelated"))
	s.runsOn("noisy", "b1")
	s.runsOn("shy", "b1")
	s.runsOn("unrelated", "a1")
	s.exports(`zonal_scheduler_seats_kept\{profile="zonal-scheduler"\} 1`)
}

func TestSeatNeverSatisfiesAnAffinity(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.absent("a")
	s.start(s.Pod("client", f.Beside("db", f.Zone), f.Apart("db", "example.org/rack")))
	s.told("client", diagnosis.PodAffinityUnmatched)
	s.ungate("db-0")
	s.runsOn("client", "a1")
}

func TestMembersOfAOneNodeZoneDoNotBlockEachOther(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.add(s.Disks("db", "aa")...)
	s.start(s.StatefulSet("db", 2, f.Zonal, f.Apart("db", f.Host)))
	s.runsOn("db-0", "a1")
	s.told("db-1", diagnosis.AntiAffinity, "1 more node in zone-a")
}

func TestRestartingMemberKeepsTheLastFreeNodeOfItsZone(t *testing.T) {
	for name, rule := range map[string]f.PodOption{"anti-affinity": f.Apart("db", f.Host), "cap": f.With(f.Annotation(names.MaxPerNodeAnnotation, "1"))} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.nodes("a1 a2")
			s.add(s.Disks("db", "aa")...)
			s.start(f.Parallel(s.StatefulSet("db", 3, f.Zonal, rule, f.Gated)))
			s.ungate("db-0")
			s.running("db", 1)
			s.ungate("db-2")
			s.told("db-2", diagnosis.SeatKept, "db-1", "1 more node")
			s.nodes("a3")
			s.running("db", 2)
			s.ungate("db-1")
			s.perNode("db", 1, 1, 1)
		})
	}
}

func TestSeatGivesWayUnlessItsStatefulSetWouldBeStranded(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"seatTimeout": "3s"}`))
	s.nodes("a1")
	s.add(s.Disks("db", "a")...)
	s.start(f.Parallel(s.StatefulSet("db", 2, f.Zonal, f.Apart("db", f.Host), f.Gated)))
	s.ungate("db-1")
	apart := repelsLabel("strimzi.io/name", "events-kafka", f.Host)
	s.brokerDisks(0, f.OnNode("a1"))
	s.brokerDisks(1, nil)
	s.start(s.broker(1, apart))
	s.told("events-brokers-1", diagnosis.SeatKept, "gives way after 3s")
	s.runsOn("events-brokers-1", "a1")
	s.warned("SeatGaveWay", "events-brokers-0")
	s.told("db-1", diagnosis.SeatKept, "db-0", "1 more node")
	s.remove(s.Claim("data-db-0", ""), s.Pod("db-0"))
	s.runsOn("db-1", "a1")
}

func TestSeatGivesWayWhereOrderedReadyWouldNeverMakeItsMember(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"seatTimeout": "2s"}`))
	s.nodes("a1 b1")
	s.add(s.Disks("db", "-ab")...)
	s.start(s.StatefulSet("db", 3, f.Zonal, f.Apart("db", f.Host)))
	s.runsOn("db-0", "b1")
	s.runsOn("db-1", "a1")
	s.warned("SeatGaveWay", "db-2")
}

func TestPodThatWaitsForASeatsRoomRunsWhenTheSeatLapsesOrItsMemberIsScaledAway(t *testing.T) {
	for _, timeout := range []string{"6s", "5m"} {
		t.Run(timeout, func(t *testing.T) {
			s := newScene(t)
			s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"seatTimeout": "`+timeout+`"}`))
			s.nodes("a1")
			s.absent("a", f.CPU("6"))
			s.start(s.Pod("web", f.CPU("3")))
			s.told("web", diagnosis.SeatKept, "db-0")
			if timeout == "5m" {
				s.scale("db", 0)
			}
			s.runsOn("web", "a1")
		})
	}
}

func TestWaitingPodDoesNotTakeTheRoomOfAMemberThatIsDeletedAtOnce(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Zonal, f.CPU("6")))
	s.runsOn("db-0", "a1")
	s.start(s.Pod("web", f.CPU("3")))
	s.told("web", diagnosis.NodesFull)
	for range 5 {
		old := s.pods("db")[0].UID
		s.must(s.Client.CoreV1().Pods(s.ns).Delete(s.ctx, "db-0", metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
		s.eventually("db-0 to be back", func() bool { pods := s.pods("db"); return len(pods.Running()) == 1 && pods[0].UID != old })
	}
}

func TestLongPendingPodDoesNotTakeTheSeatOfAMemberThatJustLeft(t *testing.T) {
	s := newScene(t)
	apart := repelsLabel("strimzi.io/name", "events-kafka", f.Host)
	s.nodes("a1")
	s.brokerDisks(0, f.OnNode("a1"))
	s.brokerDisks(1, nil)
	s.start(s.broker(0, apart), s.broker(1, apart))
	s.told("events-brokers-1", diagnosis.AntiAffinity)
	pod := &s.pods("events-brokers-1")[0]
	pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
	_, err := s.Client.CoreV1().Pods(s.ns).UpdateStatus(s.ctx, pod, metav1.UpdateOptions{})
	s.must(err)
	s.deletePods("events-brokers-0")
	s.told("events-brokers-1", diagnosis.SeatKept)
}

func TestMemberWithoutAPodGoesDormant(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"dormantAfter": "3s"}`))
	s.nodes("a1")
	s.brokerDisks(0, f.OnNode("a1"))
	s.brokerDisks(1, nil)
	s.start(s.broker(1, repelsLabel("strimzi.io/name", "events-kafka", f.Host)))
	s.told("events-brokers-1", diagnosis.SeatKept)
	s.runsOn("events-brokers-1", "a1")
}

func TestDormantMembersOnlyBreakTies(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.add(s.Disks("db", "-bc")...)
	s.start(s.StatefulSet("db", 1, f.Zonal, f.Apart("db", f.Zone)))
	s.runsOn("db-0", "a1")
	s.start(s.Pod("shy", f.Apart("db", f.Zone)))
	s.running("shy", 1)
}

func TestHigherPriorityPreemptsAMemberAndPassesItsSeat(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.add(s.Disk("data-db-0", f.OnNode("a1"))...)
	s.start(s.StatefulSet("db", 1, f.Zonal))
	s.runsOn("db-0", "a1")
	s.start(s.Pod("shy", f.Apart("db", f.Host), s.urgent()))
	s.runsOn("shy", "a1")
	s.told("db-0", diagnosis.AntiAffinity, "shy")
}

func TestPodThatMatchedOneOfTwoTermsWakesTheWaiter(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.start(s.Pod("one", f.On("a1")))
	s.start(s.Pod("shy", f.Apart("one", f.Host), f.Apart("two", f.Host)))
	s.told("shy", diagnosis.AntiAffinity)
	s.deletePods("one")
	s.runsOn("shy", "a1")
}

func TestScaleUpCountsRestartingMembersUnderAHardSpread(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.add(s.Disks("db", "abcabc")...)
	s.start(f.Parallel(s.StatefulSet("db", 6, f.Zonal, hardSpread)))
	s.running("db", 6)
	finish := s.stopSlowly("db-0", "db-3")
	s.scale("db", 9)
	s.running("db", 7)
	finish()
	s.perZone("db", 3, 3, 3)
	require.Empty(t, s.events(s.ns, "ReturnedOverSkew"))
}

func TestMemberReturnsOverSkewAndThatIsRecorded(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1 c1")
	s.add(s.Disks("db", "aab")...)
	s.start(s.StatefulSet("db", 3, f.Zonal, hardSpread))
	s.perZone("db", 2, 1)
	s.warned("ReturnedOverSkew", "zone-a has a skew of 2, over maxSkew 1")
	s.exports(`zonal_scheduler_returns_over_skew_total [1-9]\d*`)
}

func TestArgumentRestoresTheStockVerdictOnReturns(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"enforceSpreadOnReturn": true}`))
	s.nodes("a1 b1 c1")
	s.add(s.Disks("db", "aab")...)
	s.start(s.StatefulSet("db", 3, f.Zonal, hardSpread))
	s.told("db-1", diagnosis.TopologySpread, "db-0")
}

func TestOnlyALocalVolumeLiftsAHostnameSpread(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.add(s.Disks("zonal", "aa")...)
	s.add(append(s.Disk("data-local-0", f.OnNode("a1")), s.Disk("data-local-1", f.OnNode("a1"))...)...)
	for _, name := range []string{"zonal", "local"} {
		s.start(s.StatefulSet(name, 2, f.Zonal, f.Spread(name, f.Host, v1.DoNotSchedule)))
	}
	s.perNode("local", 2)
	s.told("zonal-1", diagnosis.TopologySpread, "1 more node in zone-a")
}

func TestNominatedMemberCountsOnceAfterARestart(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.Hardware.SetFaults(cluster.Faults{Slow: func(claim *v1.PersistentVolumeClaim) bool { return claim.Name < "data-db-2" }})
	s.start(f.Parallel(s.StatefulSet("db", 3, f.Zonal, hardSpread, f.Gated)))
	s.ungate("db-0")
	s.ungate("db-1")
	s.eventually("nominations", func() bool {
		pods := s.pods("db")
		return pods[0].Status.NominatedNodeName != "" && pods[1].Status.NominatedNodeName != ""
	})
	s.restartScheduler()
	s.ungate("db-2")
	s.running("db-2", 1)
	s.Hardware.SetFaults(cluster.Faults{})
	s.perZone("db", 2, 1)
}

func TestPodThatLeftTheLastRoomRunsWhenAStrangerMakesMore(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2", f.CPUs(1))
	s.add(append(s.Disks("db", "-a"), s.Pod("batch", f.On("a2")))...)
	s.start(s.StatefulSet("db", 2, f.Zonal, f.Apart("db", f.Host)))
	s.told("db-0", diagnosis.SeatKept)
	time.Sleep(2 * time.Second) // past the retries that the claim's creation brings
	s.deletePods("batch")
	s.perNode("db", 1, 1)
}
