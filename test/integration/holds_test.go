package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// restartInAFullNode leaves db-0 between two pods, while a pod of the default scheduler's waits for its room.
func (s *scene) restartInAFullNode(options ...f.PodOption) {
	s.t.Helper()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, append(options, f.CPU("6"), f.Gated)...))
	s.ungate("db-0")
	s.running("db", 1)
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
			patch(s, s.Client.CoreV1().Nodes(), "a1", "%s", c.ready)
			s.runsOn("db-0", "a1")
			s.running("web", 2)
			s.endsCleanly()
		})
	}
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
	s.stopSlowly("db-0", "db-1", "db-2", "db-3", "db-4", "db-5", "db-6", "db-7")
	s.heldOn("a1", "a1", "a1", "a1", "a2", "a2", "a2", "a2")
}

func TestRollingRestartInARoomyClusterMakesNoPlaceholder(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.nodes("a1 b1 c1")
	s.start(f.Parallel(s.StatefulSet("db", 30, f.Zonal, f.CPU("300m"))), s.Pod("too-large", f.CPU("9"), theirs))
	s.running("db", 30)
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

func TestSchedulingGoesOnIfPlaceholdersCannotBeMade(t *testing.T) {
	s := newScene(t)
	s.realKubelets()
	quotas := s.Client.CoreV1().ResourceQuotas(names.PlaceholderNamespace)
	setQuota := func(status string) {
		_, err := quotas.Patch(s.ctx, names.Scheduler, "application/merge-patch+json", []byte(status), metav1.PatchOptions{}, "status")
		s.must(err)
	}
	setQuota(`{"status":{"hard":{"pods":"0"},"used":{"pods":"0"}}}`)
	defer setQuota(`{"status":{"hard":null,"used":null}}`)
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, f.CPU("6"), f.Gated))
	s.exports(`zonal_scheduler_placeholders_missing 0`)
	s.ungate("db-0")
	s.running("db", 1)
	s.deletePods("db-0")
	s.exports(`zonal_scheduler_placeholders_missing 1`)
	s.exports(`zonal_scheduler_placeholder_errors_total [1-9]\d*`)
	s.ungate("db-0")
	s.running("db", 1)
	s.exports(`zonal_scheduler_placeholders_missing 0`)
}

func TestMemberWithoutAPodIsHeldOnlyWithinItsQuota(t *testing.T) {
	s := newScene(t)
	s.realKubelets()
	s.nodes("a1 a2")
	s.add(slices.Concat(s.Disk("data-kafka-0", f.OnNode("a1")), s.Disk("data-kafka-1", f.OnNode("a2")))...)
	s.start(s.Broker(0, f.CPU("6")), s.Broker(1, f.CPU("6")))
	s.running("kafka", 2)
	s.deletePods("kafka-0", "kafka-1")
	s.heldOn("a1", "a2")

	// No quota controller runs here, so the test states what it would.
	limit := v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse("7")}
	quota, err := s.Client.CoreV1().ResourceQuotas(s.ns).Create(s.ctx, &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "one-broker"}, Spec: v1.ResourceQuotaSpec{Hard: limit}}, metav1.CreateOptions{})
	s.must(err)
	quota.Status = v1.ResourceQuotaStatus{Hard: limit, Used: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse("0")}}
	_, err = s.Client.CoreV1().ResourceQuotas(s.ns).UpdateStatus(s.ctx, quota, metav1.UpdateOptions{})
	s.must(err)
	s.heldOn("a1")
}

func TestLeaderSweepsAnEarlierReleasesPlaceholders(t *testing.T) {
	s := newScene(t)
	s.realKubelets()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, f.CPU("6"), f.Gated))
	s.ungate("db-0")
	s.running("db", 1)
	s.deletePods("db-0")
	s.heldOn("a1")
	stray := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: names.PlaceholderNamespace, Name: "of-another-shape"}, Spec: s.placeholders()[0].Spec}
	s.add(stray)
	s.heldOn("a1")
}

func TestSchedulerMayCreatePodsOnlyAmongPlaceholders(t *testing.T) {
	s := newScene(t)
	client := s.asScheduler()
	_, err := client.CoreV1().Pods(s.ns).Create(s.ctx, s.Pod("anywhere"), metav1.CreateOptions{})
	require.ErrorContains(t, err, "cannot create resource")
	_, err = client.CoreV1().Pods(names.PlaceholderNamespace).Create(s.ctx, f.Namespace(names.PlaceholderNamespace).Pod("unrestricted"), metav1.CreateOptions{})
	require.ErrorContains(t, err, `violates PodSecurity "restricted`)
}

// This has a cluster of its own, with the controllers that expire a Job and collect what it owns.
func TestPlaceholdersExpireWithoutAScheduler(t *testing.T) {
	s := newSceneOn(t, cluster.Options{Controllers: []string{"job", "ttl-after-finished", "garbagecollector"}})
	s.realKubelets()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 1, f.Local, f.CPU("6"), f.Gated))
	s.ungate("db-0")
	s.running("db", 1)
	s.deletePods("db-0")
	s.heldOn("a1")
	jobs := s.Client.BatchV1().Jobs(names.PlaceholderNamespace)
	deadline := func() int64 {
		job, err := jobs.Get(s.ctx, "placeholders", metav1.GetOptions{})
		s.must(err)
		return *job.Spec.ActiveDeadlineSeconds
	}
	first := deadline()
	require.LessOrEqual(t, first, int64(120))
	s.eventually("the deadline to be moved", func() bool { return deadline() > first })

	s.scheduler.Stop(syscall.SIGKILL)
	patch(s, jobs, "placeholders", `{"spec":{"activeDeadlineSeconds":1}}`) // in place of waiting for it
	s.heldOn()
}
