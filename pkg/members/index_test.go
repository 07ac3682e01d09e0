package members

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const ns f.Namespace = "shop"

// feed fills informers' stores and tells the index, as running informers would.
type feed struct {
	*Index
	t       *testing.T
	factory informers.SharedInformerFactory
	clock   *clocktesting.FakeClock
}

type deaf struct{}

func (deaf) GroupChanged(Ref)         {}
func (deaf) NeedsChanged(types.UID)   {}
func (deaf) PodLeft(string)           {}
func (deaf) StoppedWaiting(types.UID) {}

func newFeed(t *testing.T, objects ...runtime.Object) *feed {
	fd := &feed{t: t, factory: informers.NewSharedInformerFactory(nil, 0), clock: clocktesting.NewFakeClock(time.Now())}
	var err error
	settings := config.DefaultSettings()
	settings.InstanceLabels = []string{"instance"}
	fd.Index, err = NewIndex(t.Context(), fd.factory, settings, fd.clock, deaf{})
	require.NoError(t, err)
	fd.apply(cache.Store.Add, objects...)
	return fd
}

func (fd *feed) apply(change func(cache.Store, any) error, objects ...runtime.Object) {
	core := fd.factory.Core().V1()
	for _, object := range objects {
		informer := core.Pods().Informer()
		switch object.(type) {
		case *v1.PersistentVolumeClaim:
			informer = core.PersistentVolumeClaims().Informer()
		case *v1.PersistentVolume:
			informer = core.PersistentVolumes().Informer()
		case *appsv1.StatefulSet:
			informer = fd.factory.Apps().V1().StatefulSets().Informer()
		case *appsv1.Deployment:
			informer = fd.factory.Apps().V1().Deployments().Informer()
		}
		meta := object.(metav1.Object)
		meta.SetUID(types.UID(fmt.Sprintf("%T/%s", object, meta.GetName())))
		require.NoError(fd.t, change(informer.GetStore(), object))
		fd.Refresh(meta)
	}
}

// describe lists each member that has a group or a family as "GROUP: NAME CLAIMS", and what else holds of it.
func (fd *feed) describe() (lines []string) {
	for _, m := range fd.All() {
		line := fmt.Sprintf("%s: %s %d%s", m.Group, m.Name, len(m.Claims), []string{"", " expected", " retired"}[m.Expectation])
		if m.Template != nil {
			line += " cpu=" + m.Template.GetPod().Spec.Containers[0].Resources.Requests.Cpu().String()
		}
		if m.Family.Name != "" {
			line += " of " + m.Family.Name
		}
		if !m.Group.Solitary() || m.Family.Name != "" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func shapes() map[string]struct {
	objects []runtime.Object
	want    []string
} {
	a, b := f.InZone("a"), f.InZone("b")
	one := func(objects ...runtime.Object) []runtime.Object { return objects }
	podSet, cluster := f.With(f.ControlledBy("core.strimzi.io/v1", "StrimziPodSet", "kafka")), f.ControlledBy("postgresql.cnpg.io/v1", "Cluster", "pg")
	replicaSet := f.With(f.ControlledBy("apps/v1", KindReplicaSet, "web-1"))
	db, labelled := ns.StatefulSet("db", 2, f.Zonal), ns.StatefulSet("rs0", 1, f.Zonal, f.With(f.Label(names.GroupLabel, "mongo")))
	percona := func(instance string) f.PodOption {
		return f.With(f.Label(appInstanceLabel, instance), f.Label("app.kubernetes.io/replset", "rs0"))
	}
	release := f.With(f.Label(appNameLabel, "redis"), f.Label(appInstanceLabel, "shop"))
	rack, chart := ns.StatefulSet("rack", 1, "", release), ns.StatefulSet("chart", 1, "", release)
	cluster(&rack.ObjectMeta)
	return map[string]struct {
		objects []runtime.Object
		want    []string
	}{
		"StatefulSet, whoever owns its claims": {
			slices.Concat(one(db, f.Replica(db, 0, f.On("a1"))), ns.Disk("data-db-0", a, cluster), ns.Disk("data-db-1", b), ns.Disk("data-db-2", b), ns.Disk("backup-db-1", a)),
			[]string{"StatefulSet db: db-0 1 expected cpu=1", "StatefulSet db: db-1 1 expected cpu=1", "StatefulSet db: db-2 1 retired cpu=1"},
		},
		"group label from the template": {
			append(ns.Disk("data-rs0-0", a), labelled, ns.Pod("arbiter", f.On("b1"), f.With(f.Label(names.GroupLabel, "mongo")))),
			[]string{"Group mongo: arbiter 0", "Group mongo: rs0-0 1 expected cpu=1"},
		},
		"numbered claims of a controller, with the pods' group label": {
			slices.Concat(one(ns.Pod("kafka-0", podSet, f.On("a1"), f.Mounts("data-kafka-0"), f.With(f.Label(names.GroupLabel, "bus")))), ns.Disk("data-kafka-0", a),
				ns.Disk("data-0-kafka-1", b), ns.Disk("data-1-kafka-1", b), ns.Disk("data-notkafka-2", b), ns.Disk("data-kafka-03", b)),
			[]string{"Group bus: kafka-0 1 cpu=1", "Group bus: kafka-1 2 cpu=1"},
		},
		"another API group's StatefulSet": {
			slices.Concat(one(ns.Pod("kv-0", f.With(f.ControlledBy("apps.kruise.io/v1beta1", KindStatefulSet, "kv")))), ns.Disk("data-kv-1", b)),
			[]string{"StatefulSet.apps.kruise.io kv: kv-0 0", "StatefulSet.apps.kruise.io kv: kv-1 1"},
		},
		"instances of an owner, and a Job": {
			slices.Concat(ns.Disk("pg-1", a, cluster, f.Label("instance", "pg-1")), ns.Disk("pg-1-wal", a, cluster, f.Label("instance", "pg-1")),
				one(ns.Claim("pg-2", f.Zonal, cluster, f.Label("instance", "pg-2")), ns.Pod("pg-2-join", f.On("b1"), f.Mounts("pg-2"), f.With(f.ControlledBy("batch/v1", KindJob, "join"))))),
			[]string{"Cluster pg: pg-1 2", "Cluster pg: pg-2 1"},
		},
		"a labelled claim borrows a sibling's pod": {
			append(ns.Disk("old", a, f.Label(names.GroupLabel, "g")), ns.Pod("new", f.CPU("3"), f.With(f.Label(names.GroupLabel, "g")))),
			[]string{"Group g: new 0", "Group g: old 1 cpu=3"},
		},
		"an operator's labels, but not on its Jobs": {
			one(ns.Pod("one-rs0-0", percona("one")), ns.Pod("one-arbiter", percona("one")), ns.Pod("two-rs0-0", percona("two")),
				ns.Pod("backup", percona("one"), f.With(f.ControlledBy("batch/v1", KindJob, "backup")))),
			[]string{"Job backup: backup 0", "app.kubernetes.io/replset one/rs0: one-arbiter 0", "app.kubernetes.io/replset one/rs0: one-rs0-0 0", "app.kubernetes.io/replset two/rs0: two-rs0-0 0"},
		},
		"families by owner and by release, of stateful members only": {
			one(rack, f.Replica(rack, 0), chart, f.Replica(chart, 0), ns.Pod("web-1-x", replicaSet, release)),
			[]string{"ReplicaSet web-1: web-1-x 0", "StatefulSet chart: chart-0 0 expected of redis/shop", "StatefulSet rack: rack-0 0 expected of pg"},
		},
		"a Deployment's claim": {
			slices.Concat(ns.Disk("mon-a", a, cluster), ns.Disk("mon-b", b, cluster), one(ns.Deployment("mon-a", 0, f.Mounts("mon-a")), ns.Deployment("mon-b", 1, f.Mounts("mon-b")))),
			[]string{"Cluster pg: mon-a 1 retired", "Cluster pg: mon-b 1 expected"},
		},
		"a shared claim defines no group": {
			append(ns.Disk("uploads", a, cluster), ns.Pod("web-1-x", replicaSet, f.Mounts("uploads")), ns.Pod("web-1-y", replicaSet, f.Mounts("uploads"))),
			[]string{"ReplicaSet web-1: web-1-x 0", "ReplicaSet web-1: web-1-y 0"},
		},
	}
}

func TestMembersDoNotDependOnTheOrderOfEvents(t *testing.T) {
	for name, shape := range shapes() {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			shuffle := func() {
				random.Shuffle(len(shape.objects), func(i, j int) { shape.objects[i], shape.objects[j] = shape.objects[j], shape.objects[i] })
			}
			for range 200 {
				shuffle()
				fd := newFeed(t, shape.objects...)
				require.Equal(t, shape.want, fd.describe())

				shuffle()
				some := shape.objects[:random.IntN(len(shape.objects))]
				fd.apply(cache.Store.Delete, some...)
				fd.apply(cache.Store.Add, some...)
				require.Equal(t, shape.want, fd.describe(), "after some objects went and came back")

				shuffle()
				fd.apply(cache.Store.Delete, shape.objects...)
				require.Zero(t, len(fd.records)+len(fd.pods)+len(fd.claims)+len(fd.mounters)+len(fd.claimsByStem)+len(fd.claimsByVolume)+
					len(fd.groups)+len(fd.workloads)+len(fd.samples)+len(fd.pendingNominations)+len(fd.families)+len(fd.cohorts.Keys)+len(fd.controllers), "the index leaks")
			}
		})
	}
}

func TestClaimThatIsBeingDeletedCountsForNothing(t *testing.T) {
	disk := ns.Disk("data-db-0", f.InZone("a"))
	disk[0].(*v1.PersistentVolume).Spec.ClaimRef.UID = "bound"
	disk[1].(*v1.PersistentVolumeClaim).DeletionTimestamp = &metav1.Time{}
	require.Empty(t, newFeed(t, append(disk, ns.StatefulSet("db", 1, f.Zonal))...).describe())
}

func TestTemplateHasWhatAdmissionGivesAPod(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Zonal, f.Priority("high"))
	container := &set.Spec.Template.Spec.Containers[0]
	container.Resources = v1.ResourceRequirements{Limits: container.Resources.Requests}
	sibling := f.Replica(set, 0, f.CPU("2"), f.On("a1"), f.With(f.Label("role", "primary")))
	sibling.Spec.Priority = new(int32(1000))
	fd := newFeed(t, append(ns.Disks("db", "aa"), set, sibling)...)
	require.Equal(t, []string{"StatefulSet db: db-0 1 expected cpu=2", "StatefulSet db: db-1 1 expected cpu=1"}, fd.describe())
	for _, m := range fd.All() {
		require.Equal(t, sibling.Spec.Priority, m.Template.GetPod().Spec.Priority)
		require.NotContains(t, m.Template.GetPod().Labels, "role")
	}
}

func TestAbsentMemberTakesItsSetsNewPriorityClass(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Zonal, f.Priority("high"))
	set.Status.UpdateRevision = "new"
	old := f.Replica(set, 0, f.Priority(""), f.On("a1"))
	fd := newFeed(t, append(ns.Disks("db", "a"), set, old)...)
	fd.apply(cache.Store.Delete, old)
	fd.apply(cache.Store.Add, f.Replica(set, 1, f.PriorityValue(1000)))
	require.Equal(t, new(int32(1000)), fd.records[memberKey{namespace: string(ns), name: "db-0"}].member.Template.GetPod().Spec.Priority)
}

func TestDeploymentsNextPendingPodDoesNotRestartTheClock(t *testing.T) {
	fd := newFeed(t, ns.Disk("data", f.InZone("a"))...)
	first := fd.clock.Now()
	for _, name := range []string{"web-1-x", "web-1-y"} {
		pod := ns.Pod(name, f.Revision("web", "1"), f.Mounts("data"))
		pod.CreationTimestamp.Time = fd.clock.Now()
		fd.apply(cache.Store.Add, pod)
		require.Equal(t, first, fd.Resolve(pod).Self.AwaySince)
		fd.apply(cache.Store.Delete, pod)
		fd.clock.Step(time.Minute)
	}
}

func TestMemberBelowAPartitionComesBackAsItWas(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Zonal)
	set.Status.UpdateRevision, set.Spec.UpdateStrategy.RollingUpdate = "new", &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
	fd := newFeed(t, append(ns.Disks("db", "aa"), set, f.Replica(set, 0, f.CPU("6")), f.Replica(set, 1, f.CPU("6")))...)
	require.Equal(t, []string{"StatefulSet db: db-0 1 expected cpu=6", "StatefulSet db: db-1 1 expected cpu=1"}, fd.describe())
}

func TestOnlyMutualOrOwnKindAntiAffinityKeepsAGroupTogether(t *testing.T) {
	exceptOwn := &metav1.LabelSelector{MatchLabels: map[string]string{"kind": "ingester"},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: f.App, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"db"}}}}
	mimir := f.Repels(v1.PodAffinityTerm{TopologyKey: f.Zone, LabelSelector: exceptOwn})
	fd := newFeed(t, ns.StatefulSet("mutual", 1, "", f.Apart("db", f.Zone)), ns.StatefulSet("indifferent", 1, ""))
	for name, c := range map[string]struct {
		options  []f.PodOption
		together bool
	}{
		"own kind":     {[]f.PodOption{mimir, f.With(f.Label("kind", "ingester"))}, true},
		"another kind": {[]f.PodOption{mimir}, false},
		"mutual":       {[]f.PodOption{f.Apart("mutual", f.Zone)}, true},
		"one way":      {[]f.PodOption{f.Apart("indifferent", f.Zone)}, false},
		"stale":        {[]f.PodOption{f.Apart("database", f.Zone)}, false},
		"itself too":   {[]f.PodOption{f.Apart("mutual", f.Zone), f.Apart("db", f.Zone)}, false},
	} {
		require.Equal(t, c.together, fd.StaysTogether(ns.Pod("db", c.options...), Ref{}), name)
	}
}
