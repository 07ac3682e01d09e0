package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// lopsided makes the resource scores favour zone-b.
func (s *scene) lopsided() {
	s.nodes("a1 c1")
	s.nodes("b1 b2", f.CPUs(64))
}

func TestLostDiskIsRebuiltInTheZoneWithoutACopy(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.add(s.Disks("db", "-bc")...)
	s.start(s.StatefulSet("db", 3, f.Zonal))
	s.runsOn("db-0", "a1")
	require.Empty(t, s.events(s.ns, "UnevenVolumePlacement"))
}

func TestVolumesReservedForLaterOrdinalsCount(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.add(s.Reserved("data-db-1", f.Zonal, f.InZone("b")), s.Reserved("data-db-2", f.Zonal, f.InZone("a")))
	s.start(s.StatefulSet("db", 3, f.Zonal))
	s.perZone("db", 1, 1, 1)
}

func TestEveryPrefixOfOrdinalsIsEvenInAnyOrder(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.nodes("d1", f.Tainted("dedicated", v1.TaintEffectNoSchedule))
	s.start(startingAt(10, f.Parallel(s.StatefulSet("db", 9, "", f.Gated))))
	for i, ordinal := range []int{18, 12, 15, 10, 13, 17, 16, 11, 14} {
		s.ungate(fmt.Sprint("db-", ordinal))
		s.running("db", i+1)
	}
	for replicas, want := range [][]int{{3, 3, 3}, {3, 3, 2}, {3, 2, 2}, {2, 2, 2}, {2, 2, 1}, {2, 1, 1}, {1, 1, 1}, {1, 1}} {
		s.scale("db", 9-replicas)
		s.perZone("db", want...)
	}
}

func TestScaleUpMakesUpForAnUnevenPast(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.add(s.Disks("db", "bba")...)
	s.start(s.StatefulSet("db", 6, f.Zonal))
	s.perZone("db", 2, 2, 2)
}

func TestBurstStaysEvenThroughFailedBindsAndProvisioning(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	allow := s.refuseBindings()
	s.Hardware.SetFaults(cluster.Faults{Failed: func(claim *v1.PersistentVolumeClaim) bool { return claim.Name < "data-db-4" }})
	s.start(f.Parallel(s.StatefulSet("db", 9, f.Zonal, f.CPU("100m"))), s.Deployment("web", 12, f.CPU("100m")))
	s.warned("FailedScheduling", "denied")
	s.warned("FailedScheduling", "provisioning failed|annotation reset")
	s.Hardware.SetFaults(cluster.Faults{})
	allow()
	s.perZone("db", 3, 3, 3)
	s.perZone("web", 4, 4, 4)
}

func TestSmallZonesAndPreferredNodesAreFoundInALargeCluster(t *testing.T) {
	s := newScene(t)
	s.nodes(f.Numbered("a", 400))
	s.nodes("b1 c1")
	s.start(s.Deployment("web", 9), s.Pod("cache", f.On("a77")))
	s.perZone("web", 3, 3, 3)
	s.start(s.Deployment("picky", 2, f.Prefers(f.OnNode("a123"))), s.Pod("client", f.RatherBeside("cache", f.Host)))
	s.perNode("picky", 2)
	require.Equal(t, "a123", s.pods("picky")[0].Spec.NodeName)
	s.runsOn("client", "a77")
}

func TestTheOnlyFeasibleNodeOfALargeClusterIsFound(t *testing.T) {
	s := newScene(t)
	s.nodes(f.Numbered("a", 150)+f.Numbered("b", 150), f.CPUs(1))
	s.nodes("b999")
	s.start(s.Deployment("large", 3, f.CPU("2"), s.urgent()))
	s.perNode("large", 3)
}

func TestMembersTakeDifferentNodesOfAZone(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("a2 a3", f.CPUs(2))
	s.add(s.Disks("db", "aaa")...)
	s.start(s.StatefulSet("db", 3, f.Zonal))
	s.perNode("db", 1, 1, 1)
}

func TestNodesWithoutAZoneTakePodsLast(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.nodes("x1", f.OnlyLabels(nil), f.CPUs(64))
	s.start(s.StatefulSet("db", 3, ""))
	s.runsOn("db-2", "x1")
}

func TestVolumeThatMissesItsZoneIsWarnedAbout(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.nodes("c1", f.Cordoned)
	s.start(s.StatefulSet("db", 3, f.Zonal, zoneWait("2s")))
	s.perZone("db", 2, 1)
	s.warned("UnevenVolumePlacement", "data-db-2.*not in zone-c.*1 node.s. were unschedulable")
	require.Len(t, s.events(s.ns, "UnevenVolumePlacement"), 1)
	s.exports(`zonal_scheduler_groups_with_majority_in_one_zone\{profile="zonal-scheduler"\} 1`)
	exported, err := s.scheduler.Get("/metrics")
	s.must(err)
	require.NotContains(t, exported, s.ns, "groups are named only on request")
}

func TestWarningNamesThePodsOwnPreference(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.start(s.StatefulSet("db", 2, f.Zonal, f.Prefers(f.InZone("a"))))
	s.perZone("db", 2)
	s.warned("UnevenVolumePlacement", "data-db-1.*not in zone-b.*own preferences")
}

func TestSpreadCanBeTurnedOff(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.start(s.Deployment("web", 4, f.With(f.Annotation(names.SpreadAnnotation, names.SpreadNone))))
	s.perZone("web", 4)
}

func TestOtherPodsAffinityDoesNotOutrankSpread(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2 b1 c1")
	s.add(s.Pod("client", f.On("a2"), f.RatherBeside("db", f.Host)))
	s.start(s.StatefulSet("db", 3, ""))
	s.perZone("db", 1, 1, 1)
	nodes := s.running("db", 3)
	require.True(t, slices.Contains([]string{nodes["db-0"], nodes["db-1"], nodes["db-2"]}, "a2"), "but it picks the node: %v", nodes)
}

func TestSoftConstraintsCountAbsentMembers(t *testing.T) {
	for name, option := range map[string]f.PodOption{"spread": f.Spread("db", f.Zone, v1.ScheduleAnyway), "anti-affinity": f.RatherApart("db", f.Zone)} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.lopsided()
			s.add(s.Disks("db", "-bc")...)
			s.start(s.StatefulSet("db", 3, f.Zonal, option, f.With(f.Annotation(names.SpreadAnnotation, names.SpreadNone))))
			s.runsOn("db-0", "a1")
		})
	}
}

func TestEachRevisionSpreadsOnItsOwn(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	s.start(s.Deployment("web", 6, f.With(f.Label(names.GroupLabel, "site"))))
	s.perZone("web", 2, 2, 2)
	s.roll("web")
	s.rolledOut("web", 6)
	s.perZone("web", 2, 2, 2)
}

func TestVolumeGoesElsewhereWhenItsZoneHasNoDisksLeft(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1 c1")
	s.add(s.Disks("db", "-bc")...)
	s.Hardware.SetFaults(cluster.Faults{Failed: func(claim *v1.PersistentVolumeClaim) bool { return claim.Annotations[storage.AnnSelectedNode] == "a1" }})
	s.start(s.StatefulSet("db", 3, f.Zonal, zoneWait("2s")))
	s.perZone("db", 2, 1)
	s.warned("UnevenVolumePlacement", "data-db-0.*not in zone-a.*provisioner refused")
}

func TestReplicasThatShareANewClaimAreNotToldToDeleteIt(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1 c1")
	s.start(s.Deployment("web", 3, f.Mounts("shared")))
	s.eventually("all replicas to wait", func() bool { return len(s.pods("web").Unschedulable()) == 3 })
	s.add(s.Claim("shared", f.Zonal))
	s.running("web", 3)
	require.Empty(t, s.events(s.ns, "UnevenVolumePlacement"))
}
