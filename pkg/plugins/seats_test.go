package plugins_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func onePerNodeRules() map[string]f.PodOption {
	return map[string]f.PodOption{"anti-affinity": f.Apart("db", f.Host), "cap": f.With(f.Annotation(names.MaxPerNodeAnnotation, "1"))}
}

var urgent = f.PriorityValue(1000)

func TestTerminatingMemberKeepsItsPlace(t *testing.T) {
	for name, rule := range onePerNodeRules() {
		for where, nodes := range map[string][]runtime.Object{
			"on its node":            f.Nodes("a1"),
			"beside a cordoned node": {f.Node("a1", f.Cordoned), f.Node("a2")},
		} {
			set := home.StatefulSet("db", 2, f.Zonal, rule)
			t.Run(name+", "+where, func(t *testing.T) {
				box := sandboxtest.With(t, [][]runtime.Object{append(nodes, f.Node("a9", f.Cordoned)), home.Disks("db", "a")},
					set, f.Terminating(f.Replica(set, 0, f.On("a1"))), home.Claim("data-db-1", f.Zonal))
				cause := diagnosis.SeatKept
				if name == "anti-affinity" && len(nodes) == 1 {
					cause = diagnosis.NodesCordoned // the terminating pod itself repels it from a1
				}
				box.Refuses(f.Replica(set, 1), cause)
			})
		}
	}
}

func TestRoomThatPreemptionCanMakeCountsForAbsentMembers(t *testing.T) {
	for name, rule := range onePerNodeRules() {
		for nodes, preempts := range map[string]bool{"a1 a2": true, "a1": false} {
			set := home.StatefulSet("db", 2, f.Zonal, rule, urgent)
			box := sandboxtest.With(t, [][]runtime.Object{f.Nodes(nodes, f.CPUs(1)), home.Disks("db", "-a")}, set, home.Claim("data-db-0", f.Zonal),
				f.Node("a9", f.Cordoned), home.Pod("batch-1", f.On("a1")), home.Pod("batch-2", f.On("a2")))
			node, _, err := box.Schedule(f.Replica(set, 0)).Preempt(box.Ctx)
			require.NoError(t, err)
			require.Equal(t, preempts, node != "", "%s on %s", name, nodes)
		}
	}
}

func TestMemberCountsInAZoneWhoseNewNodeAwaitsItsDriver(t *testing.T) {
	set := home.StatefulSet("db", 3, f.Zonal, f.Apart("db", f.Zone))
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), home.Disks("db", "ab")}, set, home.Claim("data-db-2", f.Zonal),
		f.Node("b1", f.OnlyLabels(map[string]string{f.Zone: "zone-b"})))
	box.Refuses(f.Replica(set, 2), diagnosis.SeatKept)
	box.Refuses(f.Replica(set, 1), diagnosis.TopologyLabelMissing)
}

func TestJobThatPlacesAVolumeIsHeldToItsReplicasConstraint(t *testing.T) {
	owner, spread := f.ControlledBy("postgresql.cnpg.io/v1", "Cluster", "pg"), f.Spread("instance", f.Zone, v1.DoNotSchedule)
	instance := func(n int) f.Meta { return f.Label("cnpg.io/instanceName", fmt.Sprint("pg-", n)) }
	box := sandboxtest.With(t, [][]runtime.Object{home.Disk("pg-1", f.InZone("a"), owner, instance(1))}, f.Node("a1"), f.Node("b1", f.Cordoned),
		home.Pod("pg-1", f.On("a1"), f.Mounts("pg-1"), f.With(owner, f.Label(f.App, "instance"))), home.Claim("pg-2", f.Zonal, owner, instance(2)))
	job := home.Pod("pg-2-join", spread, f.Mounts("pg-2"), f.With(f.ControlledBy("batch/v1", "Job", "pg-2-join")))
	delete(job.Labels, f.App)
	box.Refuses(job, diagnosis.NodesCordoned)
	box.Add(f.Node("b1"))
	require.Equal(t, "b1", box.Schedule(job).Node)
}

func TestBackupJobDoesNotMoveItsMember(t *testing.T) {
	set := home.StatefulSet("db", 2, f.Zonal, onePerNodeRules()["cap"])
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), home.Disk("data-db-0", nil)}, set, home.Claim("data-db-1", f.Zonal),
		home.Pod("backup", f.On("b1"), f.Mounts("data-db-0"), f.With(f.ControlledBy("batch/v1", "Job", "backup"))))
	box.Add(f.Replica(set, 0, f.On("a1")))
	require.Equal(t, "b1", box.Schedule(f.Replica(set, 1)).Node)
}

func TestNodeChosenForASharedClaimDoesNotPinItsOtherPods(t *testing.T) {
	replica := func(name string) *v1.Pod {
		return home.Pod(name, f.Mounts("shared"), f.With(f.ControlledBy("apps/v1", "ReplicaSet", "web")))
	}
	first, nfs := replica("web-1"), f.Volume("nfs", f.Static, nil)
	nfs.Status.Phase = v1.VolumeAvailable
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1")}, home.Claim("shared", f.Static), nfs, first)
	box.Index.Choose(first, "a1")
	box.Add(sandbox.BoundTo(first, "a1"))
	require.Equal(t, "b1", box.Schedule(replica("web-2")).Node)
}

func TestLabelledClaimWithoutAPodKeepsASeatThatGivesWay(t *testing.T) {
	group := f.Label(names.GroupLabel, "g")
	box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1 b1"), home.Disk("old", f.InZone("a"), group)})
	pod := home.Pod("new", f.With(group, f.Annotation(names.MaxPerZoneAnnotation, "1")), f.NodeSelector(f.Zone, "zone-a"))
	require.Contains(t, box.Refuses(pod, diagnosis.SeatKept).Evidence, "absent member old")
	box.Clock.Step(box.Settings.DormantAfter)
	require.Equal(t, "a1", box.Schedule(pod).Node)
}

func TestDeploymentsSeatLastsFromItsPodsDepartureAndOnlyWhileItIsWanted(t *testing.T) {
	for name, end := range map[string]func(*sandboxtest.Box){
		"scaled to zero": func(box *sandboxtest.Box) { box.Add(home.Deployment("mon", 0, f.Mounts("data"))) },
		"next pod is stuck": func(box *sandboxtest.Box) {
			box.Clock.Step(box.Settings.SeatTimeout / 2)
			box.Add(home.Pod("mon-1-y", f.Revision("mon", "1"), f.Mounts("data"), f.Gated))
			box.Clock.Step(box.Settings.SeatTimeout / 2)
		},
	} {
		old := home.Pod("mon-1-x", f.Revision("mon", "1"), f.Mounts("data"), f.On("a1"))
		box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a1"), home.Disk("data", f.OnNode("a1"))}, home.Deployment("mon", 1, f.Mounts("data")), old)
		box.Delete(old)
		rival := home.Pod("rival", f.Apart("mon", f.Host))
		box.Refuses(rival, diagnosis.SeatKept)
		end(box)
		require.Equal(t, "a1", box.Schedule(rival).Node, name)
	}
}
