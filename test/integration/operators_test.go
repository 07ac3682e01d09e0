package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func repelsLabel(key, value, topologyKey string) f.PodOption {
	return f.Repels(v1.PodAffinityTerm{TopologyKey: topologyKey, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}})
}

func TestPerconaArbiterTakesTheThirdZone(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	labels := func(component string) f.PodOption {
		return f.With(f.Label("app.kubernetes.io/replset", "rs0"), f.Label("app.kubernetes.io/component", component), f.Label("app.kubernetes.io/instance", "mongo"))
	}
	mongod := s.StatefulSet("mongo-rs0", 2, f.Zonal, labels("mongod"), repelsLabel("app.kubernetes.io/component", "mongod", f.Host))
	mongod.Spec.VolumeClaimTemplates[0].Name = "mongod-data"
	// The data members are away: only their claims tell where they belong.
	f.Gated(&mongod.Spec.Template)
	s.add(append(s.Disk("mongod-data-mongo-rs0-0", f.InZone("b")), s.Disk("mongod-data-mongo-rs0-1", f.InZone("c"))...)...)
	s.start(mongod)
	s.start(s.StatefulSet("mongo-rs0-arbiter", 1, "", labels("arbiter")))
	s.runsOn("mongo-rs0-arbiter-0", "a1")
}

func (s *scene) broker(id int, options ...f.PodOption) *v1.Pod {
	name := fmt.Sprint("events-brokers-", id)
	return s.Pod(name, append(options, f.Mounts("data-0-"+name, "data-1-"+name), f.With(
		f.ControlledBy("core.strimzi.io/v1", "StrimziPodSet", "events-brokers"),
		f.Label("strimzi.io/name", "events-kafka"), f.Label("strimzi.io/pod-name", name)))...)
}

// brokerDisks gives a broker two disks, which are new if place is nil.
func (s *scene) brokerDisks(id int, place f.Place, options ...f.Meta) {
	for disk := range 2 {
		if name := fmt.Sprintf("data-%d-events-brokers-%d", disk, id); place == nil {
			s.add(s.Claim(name, f.Zonal, options...))
		} else {
			s.add(s.Disk(name, place, options...)...)
		}
	}
}

func TestStrimziBrokerCountsOnceWithSeveralDisks(t *testing.T) {
	deleteClaim := func(m *metav1.ObjectMeta) {
		m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "kafka.strimzi.io/v1", Kind: "KafkaNodePool", Name: "brokers", UID: "pool"}}
	}
	for name, options := range map[string][]f.Meta{"ownerless claims": nil, "deleteClaim": {deleteClaim}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.nodes("a1")
			s.nodes("b1", f.CPUs(64))
			// Counted by disks, each zone has two. Counted by brokers, zone-a has one.
			s.brokerDisks(0, f.InZone("a"), options...)
			s.add(s.Disk("data-0-events-brokers-1", f.InZone("b"), options...)...)
			s.add(s.Disk("data-0-events-brokers-2", f.InZone("b"), options...)...)
			s.add(s.Disk("data-0-other-brokers-4", f.InZone("a"))...)
			s.add(s.Disk("data-0-other-brokers-5", f.InZone("a"))...)
			s.brokerDisks(3, nil, options...)
			s.start(s.broker(3))
			s.runsOn("events-brokers-3", "a1")
		})
	}
}

func TestStrimziBrokerKeepsItsNodeAcrossASchedulerRestart(t *testing.T) {
	s := newScene(t)
	apart := repelsLabel("strimzi.io/name", "events-kafka", f.Host)
	s.nodes("a1")
	s.brokerDisks(0, f.OnNode("a1"))
	s.brokerDisks(1, nil)
	s.restartScheduler()
	s.start(s.broker(1, apart))
	s.told("events-brokers-1", diagnosis.SeatKept, "events-brokers-0", "a1")
	s.start(s.broker(0, apart))
	s.runsOn("events-brokers-0", "a1")
}

func TestCloudNativePGJobsPlaceEachInstancesVolumes(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	owner := f.ControlledBy("postgresql.cnpg.io/v1", "Cluster", "pg")
	apart := repelsLabel("cnpg.io/podRole", "instance", f.Zone)
	for i := 1; i <= 3; i++ {
		name := fmt.Sprint("pg-", i)
		instance := f.Label("cnpg.io/instanceName", name)
		s.add(s.Claim(name, f.Zonal, owner, instance), s.Claim(name+"-wal", f.Zonal, owner, instance))
		job := s.Pod(name+"-join-x7", apart, f.Mounts(name, name+"-wal"), f.With(instance, f.ControlledBy("batch/v1", "Job", name+"-join")))
		job.Spec.RestartPolicy = v1.RestartPolicyNever
		s.start(job)
		s.running(job.Name, 1)
		s.deletePods(job.Name)
	}
	for i := 1; i <= 3; i++ {
		name := fmt.Sprint("pg-", i)
		s.add(s.Pod(name, apart, f.Mounts(name, name+"-wal"), f.With(owner, f.Label("cnpg.io/instanceName", name), f.Label("cnpg.io/podRole", "instance"))))
	}
	s.perZone("pg", 1, 1, 1)
}

func TestECKClaimsBelongToTheirStatefulSetWhoeverOwnsThem(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	owner := f.ControlledBy("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs")
	for claim, zone := range map[string]string{"logs-es-master-1": "b", "logs-es-master-2": "c", "logs-es-data-0": "a", "logs-es-data-1": "a"} {
		s.add(s.Disk("elasticsearch-data-"+claim, f.InZone(zone), owner)...)
	}
	masters := s.StatefulSet("logs-es-master", 3, f.Zonal)
	masters.Spec.VolumeClaimTemplates[0].Name = "elasticsearch-data"
	s.start(masters)
	s.runsOn("logs-es-master-0", "a1")
}

func TestMimirKeepsOneStatefulSetInEachZone(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2 b1 b2 c1 c2")
	for _, zone := range []string{"a", "b", "c"} {
		name := "ingester-zone-" + zone
		others := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "rollout-group", Operator: metav1.LabelSelectorOpIn, Values: []string{"ingester"}},
			{Key: "name", Operator: metav1.LabelSelectorOpNotIn, Values: []string{name}},
		}}
		s.add(f.Parallel(s.StatefulSet(name, 2, f.Zonal, f.With(f.Label("rollout-group", "ingester"), f.Label("name", name)),
			f.Repels(v1.PodAffinityTerm{TopologyKey: f.Zone, LabelSelector: others}))))
	}
	s.perZone("ingester", 2, 2, 2)
	s.perZone("ingester-zone-a", 2)
	s.perNode("ingester", 1, 1, 1, 1, 1, 1)
	require.Empty(t, s.events(s.ns, "UnevenVolumePlacement"))

	s.nodes("d1")
	for _, node := range s.running("ingester-zone-a", 2) {
		s.cordon(node, true)
	}
	s.scale("ingester-zone-a", 3)
	s.warned("UnevenVolumePlacement", "data-ingester-zone-a-2 is being made in zone-d")
}
