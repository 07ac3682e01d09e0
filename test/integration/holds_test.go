package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestHoldKeepsARestartingMembersRoom(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.restartInAFullNode(f.With(f.Annotation("secret", "1")), func(pod *v1.PodTemplateSpec) {
		pod.Spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: "secret"}}
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 7000, HostPort: 7000}}
	})
	s.heldOn("a1")
	require.NotRegexp(t, "secret|example.org|app:|data-db", fmt.Sprint(s.placeholders()[0]))
	require.Regexp(t, s.ns+` +db-0 +holds room on a1`, s.printed("status"))
	require.NotContains(t, s.printed("explain", "-A"), names.PlaceholderNamespace)
	require.Contains(t, s.printed("explain", "web"), "the room on node a1 is held for "+s.ns+"/db-0")
	s.exports(`zonal_scheduler_placeholders\{purpose="hold"\} 1`)
	s.memberGetsItsRoomBack()
}

func TestHoldOutlastsARestartOfEitherScheduler(t *testing.T) {
	s := newScene(t)
	stock := s.besideDefaultScheduler()
	s.restartInAFullNode()
	s.heldOn("a1")
	first := s.placeholders()[0].UID
	s.restartScheduler()
	s.exports(`zonal_scheduler_placeholders\{purpose="hold"\} 1`)
	require.Equal(t, first, s.placeholders()[0].UID)

	// A real default scheduler has the time that it waits for its Lease to hear of the hold again.
	s.remove(s.Pod("web"))
	s.eventually("web to go", func() bool {
		return !slices.ContainsFunc(s.allPods(), func(pod v1.Pod) bool { return pod.Name == "web" })
	})
	stock.Stop(syscall.SIGKILL)
	s.must(stock.Start())
	s.must(stock.AwaitReady(s.ctx))
	version := s.placeholders()[0].ResourceVersion
	s.eventually("the hold to be touched", func() bool { return s.placeholders()[0].ResourceVersion != version })
	s.start(s.Pod("web", f.CPU("3"), theirs))
	s.memberGetsItsRoomBack()
}

func (s *scene) allPods() []v1.Pod {
	list, err := s.Client.CoreV1().Pods(s.ns).List(s.ctx, metav1.ListOptions{})
	s.must(err)
	return list.Items
}

func TestHoldEndsWithItsPurpose(t *testing.T) {
	for name, end := range map[string]func(*scene){
		"scale-down":    func(s *scene) { s.scale("db", 0) },
		"deleted claim": func(s *scene) { s.remove(s.Claim("data-db-0", f.Local)) },
		"scale-down while no scheduler runs": func(s *scene) {
			s.scheduler.Stop(syscall.SIGKILL)
			s.scale("db", 0)
			s.must(s.scheduler.Start())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.besideDefaultScheduler()
			s.restartInAFullNode()
			s.heldOn("a1")
			end(s)
			s.runsOn("web", "a1")
			s.endsCleanly()
		})
	}
}

func TestHoldEndsWithTheSeat(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"seatTimeout": "8s"}`))
	s.besideDefaultScheduler()
	s.restartInAFullNode()
	s.heldOn("a1")
	s.runsOn("web", "a1")
	s.endsCleanly()
}

func TestHoldingCanBeTurnedOff(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"holdRoom": false}`))
	s.besideDefaultScheduler()
	s.restartInAFullNode()
	s.runsOn("web", "a1")
}

func TestHoldWorksWithOneProcessForBothProfiles(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), configIn(t, render(t, "overlays/single-process")))
	s.realKubelets()
	s.restartInAFullNode()
	s.heldOn("a1")
	s.memberGetsItsRoomBack()
}

func TestPreemptionIsNotUndoneByTheOtherScheduler(t *testing.T) {
	for name, schedulers := range map[string][2]string{"ours preempts": {names.Scheduler, v1.DefaultSchedulerName}, "theirs preempts": {v1.DefaultSchedulerName, names.Scheduler}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.besideDefaultScheduler()
			urgent := s.urgent()
			s.nodes("a1")
			s.start(s.Deployment("web", 20, f.CPU("500m"), f.Scheduler(schedulers[1])))
			s.running("web", 16)
			s.start(s.Pod("db", f.CPU("2"), urgent, f.Scheduler(schedulers[0])))
			s.runsOn("db", "a1")
			s.running("web", 12)
			preempted, err := s.Client.CoreV1().Events(s.ns).List(s.ctx, metav1.ListOptions{FieldSelector: "reason=Preempted"})
			s.must(err)
			require.LessOrEqual(t, len(preempted.Items), 4)
			s.endsCleanly()
		})
	}
}

func TestNewNodeGoesFirstToTheMemberThatWaitsForIt(t *testing.T) {
	for name, c := range map[string]struct {
		starting f.NodeOption
		ready    string
	}{
		"not ready": {f.Tainted(v1.TaintNodeNotReady, v1.TaintEffectNoSchedule), `{"spec":{"taints":null}}`},
		"without the driver's label": {
			func(node *v1.Node) {
				delete(node.Labels, f.DriverZone)
				f.Tainted("ebs.csi.aws.com/agent-not-ready", v1.TaintEffectNoExecute)(node)
			},
			fmt.Sprintf(`{"spec":{"taints":null},"metadata":{"labels":{%q:"zone-a"}}}`, f.DriverZone),
		},
		"cordoned": {f.Cordoned, `{"spec":{"unschedulable":false}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.besideDefaultScheduler()
			s.nodes("b1", f.MaxPods(0))
			s.add(s.Disks("db", "a")...)
			s.start(s.StatefulSet("db", 1, f.Zonal, f.CPU("6")), s.Deployment("web", 8, theirs))
			s.refused("", 9)
			s.nodes("a1", c.starting)
			s.heldOn("a1")
			s.patch(s.Client.CoreV1().Nodes(), "a1", "%s", c.ready)
			s.runsOn("db-0", "a1")
			s.running("web", 2)
			s.endsCleanly()
		})
	}
}

func TestHoldLeavesANewNodeThatTheMembersVolumeNoLongerReaches(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1", f.Tainted(v1.TaintNodeNotReady, v1.TaintEffectNoSchedule))
	s.nodes("b1", f.MaxPods(0))
	s.start(s.StatefulSet("db", 1, f.Zonal), s.Pod("web", theirs))
	s.heldOn("a1")
	s.add(s.Reserved("data-db-0", f.Zonal, f.InZone("b")))
	s.heldOn()
}

func TestPendingPodGetsTheRoomThatBothSchedulersWaitFor(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1")
	s.start(s.Pod("batch", f.CPU("8"), theirs))
	s.running("batch", 1)
	s.start(s.Pod("web", f.CPU("6"), theirs), s.Pod("ours", f.CPU("6")))
	s.refused("", 2)
	s.deletePods("batch")
	s.runsOn("ours", "a1")
	s.endsCleanly()
}

func TestPreemptorDoesNotRaceForANodeThatOpensMeanwhile(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	urgent := s.urgent()
	s.nodes("a1")
	s.start(s.Pod("victim", f.CPU("8"), theirs))
	s.running("victim", 1)
	s.Hardware.SetFaults(cluster.Faults{Admission: true, SlowToStop: func(pod *v1.Pod) bool { return pod.Name == "victim" }})
	s.start(s.Pod("web", f.CPU("8"), theirs), s.Pod("db", f.CPU("8"), urgent))
	s.heldOn("a1")
	s.refused("web", 1)
	settle()
	s.nodes("a2")
	s.runsOn("web", "a2")
	// A node that gives warning goes to the higher priority, as under one scheduler.
	s.start(s.Pod("next", f.CPU("8"), theirs))
	s.nodes("a3", f.Tainted(v1.TaintNodeNotReady, v1.TaintEffectNoSchedule))
	s.heldOn("a1", "a3")
	s.patch(s.Client.CoreV1().Nodes(), "a3", `{"spec":{"taints":null}}`)
	s.runsOn("db", "a3")
	s.endsCleanly()
}

func TestSeveralMembersAreHeldWhereEachCanRun(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1 a2 a3", f.CPUs(4))
	s.add(s.Disks("db", "aaa")...)
	s.start(f.Parallel(s.StatefulSet("db", 3, f.Zonal, f.CPU("2"), f.Apart("db", f.Host))))
	s.running("db", 3)
	s.start(s.Deployment("web", 12, theirs))
	s.running("web", 6)
	s.deletePods("db-0", "db-1", "db-2")
	s.heldOn("a1", "a2", "a3")
	s.perNode("db", 1, 1, 1)
	s.endsCleanly()
}

func TestMembersThatRestartTogetherDoNotCountOnEachOthersRoom(t *testing.T) {
	s := newScene(t)
	s.realKubelets()
	s.nodes("a1 a2", f.CPUs(4))
	s.start(f.Parallel(s.StatefulSet("db", 8, f.Zonal)))
	s.running("db", 8)
	s.patch(s.Client.AppsV1().StatefulSets(s.ns), "db", `{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null},"template":{"spec":{"schedulingGates":[{"name":"example.org/gate"}]}}}}`)
	s.deletePods("db-0", "db-1", "db-2", "db-3", "db-4", "db-5", "db-6", "db-7")
	s.heldOn("a1", "a1", "a1", "a1", "a2", "a2", "a2", "a2")
}

func TestTerminatingMemberIsNotCountedTwice(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, f.CPU("4")))
	s.running("db", 1)
	s.heldOn()
	finish := s.stopSlowly("db-0")
	s.start(s.Pod("small", f.CPU("3"), theirs))
	s.running("small", 1)
	s.start(s.Pod("web", f.CPU("3"), theirs))
	s.heldOn("a1")
	finish()
	s.runsOn("db-0", "a1")
	s.endsCleanly()
}

func TestRepairPodOnAMembersClaimGetsItsRoom(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.startOnAFullNode()
	s.deletePods("db-0")
	s.heldOn("a1")
	s.start(s.Pod("repair", f.CPU("3"), theirs, f.Mounts("data-db-0")))
	s.runsOn("repair", "a1")
}

func TestPodThatWaitsForAZoneKeepsTheRoomThatItGivesUp(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1")
	s.nodes("b1", f.Cordoned)
	s.start(s.StatefulSet("db", 2, f.Zonal, f.CPU("4"), zoneWait("8s")))
	s.told("db-1", diagnosis.WaitingForZone)
	s.heldOn("a1")
	s.start(s.Pod("web", theirs))
	s.refused("web", 1)
	s.perZone("db", 2)
	s.endsCleanly()
}

func TestRollingRestartInARoomyClusterMakesNoPlaceholder(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1 b1 c1")
	s.start(f.Parallel(s.StatefulSet("db", 30, f.Zonal, f.CPU("300m"))), s.Pod("too-large", f.CPU("9"), theirs))
	s.running("db", 30)
	s.heldOn()
	before, err := s.Client.CoreV1().Pods(names.PlaceholderNamespace).List(s.ctx, metav1.ListOptions{})
	s.must(err)
	made, err := s.Client.CoreV1().Pods(names.PlaceholderNamespace).Watch(s.ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	s.must(err)
	defer made.Stop()
	s.must(s.Client.CoreV1().Pods(s.ns).DeleteCollection(s.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=db"}))
	s.running("db", 30)
	select {
	case event := <-made.ResultChan():
		t.Fatalf("a placeholder was made: %v", event.Object)
	default:
	}
}
