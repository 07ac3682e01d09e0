package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func maxPerNode(n string) f.PodOption { return f.With(f.Annotation(names.MaxPerNodeAnnotation, n)) }
func maxPerZone(n string) f.PodOption { return f.With(f.Annotation(names.MaxPerZoneAnnotation, n)) }
func capacity(n string) f.NodeOption  { return f.NodeLabel(names.ZonePodCapacityLabel, n) }

var inGroup = f.With(f.Label(names.GroupLabel, "all"))

func TestCapsHoldThroughFailedBinds(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2 a3 b1", f.CPUs(64))
	allow := s.refuseBindings()
	s.start(s.Deployment("web", 10, maxPerNode(" 2 "), maxPerZone("3")))
	s.warned("FailedScheduling", "denied")
	allow()
	s.perZone("web", 3, 2)
	s.told("web", diagnosis.MaxPerNode, "b1")
	s.perZone("web", 3, 2)
}

func TestCapsCountNominatedPodsAfterARestart(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2")
	s.Hardware.SetFaults(cluster.Faults{Slow: func(*v1.PersistentVolumeClaim) bool { return true }})
	s.start(f.Parallel(s.StatefulSet("db", 3, f.Zonal, maxPerZone("2"))))
	s.told("db", diagnosis.MaxPerZone)
	s.restartScheduler()
	s.Hardware.SetFaults(cluster.Faults{})
	s.perZone("db", 2)
	s.told("db", diagnosis.MaxPerZone)
}

func TestCapsCountAbsentMembersAndLetThemReturn(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.add(s.Disks("db", "-aa")...)
	s.start(f.Parallel(s.StatefulSet("db", 3, f.Zonal, maxPerZone("1"), f.Gated)))
	s.ungate("db-0")
	s.told("db-0", diagnosis.SeatKept, "max-per-zone", "db-1 and db-2", "Autoscalers")
	s.ungate("db-1")
	s.ungate("db-2")
	s.perZone("db", 2)
	s.nodes("b1")
	s.runsOn("db-0", "b1")
}

func TestRefusedPodRunsWhenASiblingLeaves(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.start(s.Pod("first", inGroup, maxPerNode("1")))
	s.runsOn("first", "a1")
	s.start(s.Pod("second", inGroup, maxPerNode("1")))
	s.told("second", diagnosis.MaxPerNode, "first")
	s.deletePods("first")
	s.runsOn("second", "a1")
	s.start(s.Pod("third", inGroup, maxPerNode("1")))
	s.told("third", diagnosis.MaxPerNode, "second")
	s.patch(s.Client.CoreV1().Pods(s.ns), "second", `{"metadata":{"labels":null}}`)
	s.runsOn("third", "a1")
}

func TestPreemptionMakesRoomUnderLimits(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", capacity("2"))
	urgent := s.urgent()
	s.add(s.Pod("low-sibling", f.On("a1"), inGroup), s.Pod("low-stranger", f.On("a1")))
	s.start(s.Pod("capped", urgent, inGroup, maxPerNode("1")))
	s.runsOn("capped", "a1")
	require.Equal(t, map[string]string{"low-stranger": "a1"}, s.running("low", 1))
	s.start(s.Pod("plain", urgent))
	s.runsOn("plain", "a1")
	s.running("low", 0)
}

func TestOnePerNodeRollsOutOntoSpareNodesFirst(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.start(s.Deployment("web", 1, maxPerNode("1")))
	s.running("web", 1)
	s.nodes("a2")
	settle()
	s.roll("web")
	s.rolledOut("web", 1)
	require.Equal(t, "a2", s.pods("web")[0].Spec.NodeName)

	s.start(s.Deployment("agent", 2, maxPerNode("1")))
	s.running("agent", 2)
	s.roll("agent")
	s.rolledOut("agent", 2)
	s.perNode("agent", 1, 1)
}

func TestZoneCapacityKeepsAddressesForPodsThatAreTiedToTheZone(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", capacity("3"))
	s.nodes("a2", capacity("100"))
	onHost := func(t *v1.PodTemplateSpec) { t.Spec.HostNetwork = true }
	s.add(append(s.Disk("data", f.InZone("a")), s.Pod("foreign", f.On("a2"), f.Scheduler("other")), s.Pod("agent", f.On("a2"), onHost))...)
	s.start(s.Deployment("web", 4))
	s.told("web", diagnosis.ZonePodCapacity, `zone-a \(3\)`)
	s.running("web", 2)
	s.deletePods("foreign")
	s.running("web", 3)
	s.start(s.Pod("db", f.Mounts("data")), s.Pod("proxy", onHost))
	s.running("db", 1)
	s.running("proxy", 1)
}

func TestUnreadableValues(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", capacity("many"))
	values := map[string]string{"word": "three", "zero": "0", "negative": "-1", "empty": ""}
	for name, value := range values {
		s.start(s.Pod(name, maxPerZone(value)))
		s.told(name, diagnosis.InvalidLimit, `max-per-zone is "`+value+`"`)
	}
	s.start(s.Pod("percent", maxPerNode("50%s\n")), s.Pod("typo", f.With(f.Annotation(names.Prefix+"max-per-host", "1"))))
	s.warned("FailedScheduling", `InvalidLimit: .*"50\\x25s\\n"`)
	s.runsOn("typo", "a1")
	s.warned("IgnoredSetting", "max-per-host.*max-per-node")
	s.warnedIn(metav1.NamespaceDefault, "IgnoredSetting", `zone-pod-capacity is "many"`)
}

func TestCapHoldsInABurstOfPreemptors(t *testing.T) {
	s := newScene(t)
	for _, zone := range []string{"a", "b", "c"} {
		for node := range strings.FieldsSeq(f.Numbered(zone, 3)) {
			s.add(f.Node(node, f.CPUs(1)), s.Pod("low-"+node, f.On(node)))
		}
	}
	s.start(f.Parallel(s.StatefulSet("db", 3, "", maxPerZone("1"), s.urgent())))
	s.perZone("db", 1, 1, 1)
}

func TestPodThatItsSelectorTiesToAZoneMayUseTheKeptAddresses(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1", capacity("1"))
	s.start(s.Deployment("tied", 3, f.NodeSelector(f.Zone, "zone-a")))
	s.perZone("tied", 3)
	s.start(s.Deployment("free", 2, f.NodeSelector(v1.LabelOSStable, "linux")))
	s.told("free", diagnosis.ZonePodCapacity)
	s.perZone("free", 1)
}
