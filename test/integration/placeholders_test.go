package integration

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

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
	s.startOnAFullNode()
	s.exports(`zonal_scheduler_placeholders_missing 0`)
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
	quota, err := s.Client.CoreV1().ResourceQuotas(s.ns).Create(s.ctx, &v1.ResourceQuota{Name: "one-broker", Spec: v1.ResourceQuotaSpec{Hard: limit}}, metav1.CreateOptions{})
	s.must(err)
	quota.Status = v1.ResourceQuotaStatus{Hard: limit, Used: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse("0")}}
	_, err = s.Client.CoreV1().ResourceQuotas(s.ns).UpdateStatus(s.ctx, quota, metav1.UpdateOptions{})
	s.must(err)
	s.heldOn("a1")
}

func TestLeaderSweepsAnEarlierReleasesPlaceholders(t *testing.T) {
	s := newScene(t)
	s.realKubelets()
	s.startOnAFullNode()
	s.deletePods("db-0")
	s.heldOn("a1")
	stray := &v1.Pod{Namespace: names.PlaceholderNamespace, Name: "of-another-shape", Spec: s.placeholders()[0].Spec}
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
	s.startOnAFullNode()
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
	s.patch(jobs, "placeholders", `{"spec":{"activeDeadlineSeconds":1}}`) // in place of waiting for it
	s.heldOn()
}
