package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// These tests play Cluster Autoscaler's part. karpenter_test.go has a real autoscaler.

// clusterAutoscaler writes its status, as last updated some time ago.
func (s *scene) clusterAutoscaler(age time.Duration) {
	status := &v1.ConfigMap{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status",
		Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/last-updated": time.Now().Add(-age).UTC().String()}}
	s.add(status)
	s.t.Cleanup(func() {
		s.remove(status)
		s.exports("zonal_scheduler_autoscaler_found 0")
	})
}

// ask waits for there to be just one.
func (s *scene) ask() (ask *v1.Pod) {
	s.t.Helper()
	s.eventually("an ask", func() bool {
		pods := s.placeholders()
		if len(pods) != 1 || len(pods.Unschedulable()) != 1 {
			return false
		}
		ask = &pods[0]
		return true
	})
	return ask
}

func fitsOn(ask *v1.Pod, node string) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(ask).Match(f.Node(node))
	return matches
}

func (s *scene) decline(ask *v1.Pod) {
	s.add(&v1.Event{
		Namespace: ask.Namespace, Name: fmt.Sprint(ask.UID), Reason: "NotTriggerScaleUp", Type: v1.EventTypeNormal,
		InvolvedObject: v1.ObjectReference{Kind: "Pod", Namespace: ask.Namespace, Name: ask.Name, UID: ask.UID},
	})
}

func TestAutoscalerThatIsInstalledLaterIsAskedForTheAwaitedZone(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.nodes("c1")
	s.add(s.Pod("batch", f.On("c1"), f.CPU("8")))
	s.start(s.StatefulSet("db", 3, f.Zonal, zoneWait("1h"), f.Tolerates("pool")))
	s.told("db-2", diagnosis.WaitingForZone)
	require.Empty(t, s.placeholders())

	s.clusterAutoscaler(0)
	ask := s.ask()
	require.Equal(t, []bool{false, true}, []bool{fitsOn(ask, "b9"), fitsOn(ask, "c9")})
	require.Contains(t, ask.Spec.Tolerations, v1.Toleration{Key: "pool", Operator: v1.TolerationOpExists})
	require.Empty(t, ask.Spec.Volumes)
	s.told("db-2", diagnosis.WaitingForZone, "An autoscaler has been asked")
	require.Contains(t, s.printed("status"), "asks for a node in zone-c")
	s.nodes("c9")
	s.runsOn("db-2", "c9")
	s.heldOn()
}

func TestGroupAsksOnceForAZoneThatIsDeclined(t *testing.T) {
	s := newScene(t)
	s.clusterAutoscaler(0)
	s.exports("zonal_scheduler_autoscaler_found 1")
	s.nodes("a1")
	s.start(s.StatefulSet("db", 4, f.Zonal))
	ask := s.ask()
	require.Equal(t, []bool{false, true}, []bool{fitsOn(ask, "a9"), fitsOn(ask, "z9")})
	s.told("db-1", diagnosis.WaitingForZone, "a zone that has no node yet")
	s.explains(diagnosis.WaitingForZone)
	s.decline(ask)
	s.perZone("db", 4)
	s.warned("UnevenVolumePlacement", "data-db-1.*no autoscaler has added a node")
	s.heldOn()
}

func TestAskForASeatsSakeAvoidsTheSeatsNode(t *testing.T) {
	s := newScene(t)
	s.clusterAutoscaler(0)
	s.nodes("a1")
	s.add(s.Disk("data-db-1", f.OnNode("a1"))...)
	s.start(s.StatefulSet("db", 2, f.Local, f.Apart("db", f.Host), zoneWait("0s")))
	ask := s.ask()
	require.Equal(t, []bool{false, true}, []bool{fitsOn(ask, "a1"), fitsOn(ask, "a9")})
	s.decline(ask)
	s.told("db-0", diagnosis.SeatKept, "it has declined")
	s.remove(s.StatefulSet("db", 0, ""), s.Pod("db-0"))
	s.heldOn()
}

func TestNoAutoscalerIsAsked(t *testing.T) {
	for name, arrange := range map[string]func(*scene){
		"if its status was left behind": func(s *scene) { s.clusterAutoscaler(time.Hour); s.restartScheduler() },
		"if asking is off": func(s *scene) {
			s.clusterAutoscaler(0)
			s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZoneSpread, `{"askForNodes": "Never"}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			arrange(s)
			s.nodes("a1")
			s.start(s.StatefulSet("db", 3, f.Zonal))
			s.perZone("db", 3)
		})
	}
}
