package kubectl

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestExplain(t *testing.T) {
	options := []f.PodOption{f.Spread("db", f.Zone, v1.DoNotSchedule), f.Scheduler(v1.DefaultSchedulerName)}
	objects := append(shop(options...), f.Replica(ns.StatefulSet("db", 3, f.Zonal, options...), 1), ns.Pod("gated", f.Gated), ns.Pod("fits"))
	expect(t, objects, "explain", ExitFindings, "db-1 is Pending: TopologySpread", `zone-b +1 +1 out of reach`,
		"zonal-scheduler would have placed this pod, on node a1", "gated is held by scheduling gate", "fits fits on node")
	expect(t, objects, "explain db-1 -o json", ExitFindings, `"cause": "TopologySpread"`)
	expect(t, objects, "explain pod/db-0", ExitFine, "is on node a1")
	expect(t, shop(), "explain", ExitFine, "No pod is waiting")
	expect(t, append(shop(), ns.Pod("odd\x1b[2J", f.Mounts("x\ny"))), "explain", ExitFindings, "claim x y does not exist")
}

func TestExplainNamesTheProvisionerThatAPodWaitsFor(t *testing.T) {
	ordered := ns.Claim("fresh", f.Zonal, f.Annotation(storage.AnnSelectedNode, "b1"))
	ordered.CreationTimestamp = metav1.NewTime(time.Now().Add(-20 * time.Minute))
	expect(t, append(shop(), ordered, ns.Pod("new", f.Mounts("fresh"))), "explain", ExitFindings, "ClaimUnbound", "claim fresh is waiting for provisioner "+f.Driver, "for node b1", "pending for 20m")
}

func TestAVolumeThatReachesEveryNodeIsNotBlamed(t *testing.T) {
	everywhere := ns.Bind(ns.Reserved("regional", f.Immediate, f.Where(v1.LabelOSStable, "linux")))
	objects := append(shop(), append(everywhere, ns.Pod("new", f.Mounts("regional"), f.Apart("web", f.Host)))...)
	expect(t, objects, "explain", ExitFindings, "new is Pending: AntiAffinity")
}

// told gives a pod the condition that the scheduler would have written an hour ago.
func told(pod *v1.Pod, message string) *v1.Pod {
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable,
		Message: message + ". Remedy: wait. 0/2 nodes are available.", LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
	return pod
}

func soon() string { return time.Now().Add(40 * time.Second).UTC().Format(time.RFC3339) }

func TestExplainKnowsOfTheSeatsThatTheSchedulerKeeps(t *testing.T) {
	end := soon()
	brokers := slices.Concat(f.Classes(), f.Nodes("a1"), f.Nodes("b1", f.CPUs(1)), ns.Disk("data-kafka-0", f.InZone("a")), ns.Disk("data-kafka-1", f.InZone("c")),
		f.Nodes("c1"), []runtime.Object{ns.Broker(1, f.CPU("6"), f.On("c1"))})
	web := func() *v1.Pod { return ns.Pod("web", f.CPU("3")) }
	expect(t, append(brokers, web()), "explain", ExitFindings, "web fits on node a1")
	kept := told(web(), "SeatKept: node a1 is kept for absent member kafka-0, with claim data-kafka-0 in zone-a (until "+end+")")
	expect(t, append(brokers, kept), "explain", ExitFindings, "SeatKept", "kafka-0.*until "+end, "add 1 more node")

	hold := f.Namespace(names.PlaceholderNamespace).Pod("hold", f.Gated, f.With(f.Label(names.Prefix+"placeholder", "hold"),
		f.Annotation(names.Prefix+"for", "shop/kafka-0"), f.Annotation(names.Prefix+"until", end)))
	expect(t, append(brokers, web(), hold), "explain", ExitFindings, "SeatKept", "kafka-0.*until "+end)

	unnamed := told(web(), "SeatKept: node a1 is kept for absent member a, b, c and 2 others (until "+end+")")
	expect(t, append(brokers, unnamed), "explain", ExitFindings, "SeatKept", "running scheduler's own message")
}

func TestExplainDoesNotReviveASeatThatHasLapsed(t *testing.T) {
	objects := slices.Concat(f.Classes(), f.Nodes("a1", f.Cordoned), ns.Disk("data-db-0", f.OnNode("a1")), []runtime.Object{ns.StatefulSet("db", 1, f.Local, f.Tolerates(v1.TaintNodeUnschedulable))})
	shy := func() *v1.Pod { return ns.Pod("shy", f.Apart("db", f.Host)) }
	expect(t, append(objects, shy()), "explain", ExitFindings, "SeatKept")
	expect(t, append(objects, told(shy(), "NodesCordoned: node a1 is cordoned")), "explain", ExitFindings, "Pending: NodesCordoned")
}

func TestExplainEndsAWaitWhenTheSchedulerDoes(t *testing.T) {
	set, end := ns.StatefulSet("db", 2, f.Zonal), soon()
	objects := slices.Concat(f.Classes(), f.Nodes("a1"), f.Nodes("b1", f.Cordoned), ns.Disks("db", "a"),
		[]runtime.Object{set, f.Replica(set, 0, f.On("a1")), ns.Claim("data-db-1", f.Zonal)})
	waiting := told(f.Replica(set, 1), "WaitingForZone: the new volume of claim data-db-1 waits until "+end+" for zone-b")
	expect(t, append(objects, waiting), "explain", ExitFindings, "waits until "+end, "b1 is cordoned")
}

func TestExplainSpeaksOfPodsStuckTerminating(t *testing.T) {
	dead := f.Node("d1")
	dead.Status.Conditions[0].Status = v1.ConditionUnknown
	leaving := func(node string) []runtime.Object {
		return append(shop(), dead, f.Terminating(ns.Pod("old", f.On(node))))
	}
	for _, line := range []string{"explain", "explain old"} {
		expect(t, leaving("d1"), line, ExitFindings, "shop/old is stuck Terminating", "confirm that the machine of node d1 is off, then .*out-of-service", "delete Node d1", "second writer")
		expect(t, leaving("gone"), line, ExitFindings, "node gone has been deleted")
		expect(t, leaving("a1"), line, ExitFine)
	}
	expect(t, leaving("d1"), "explain -n other", ExitFine)
}
