package kubectl

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"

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
	expect(t, append(shop(), ordered, ns.Pod("new", f.Mounts("fresh"))), "explain", ExitFindings, "ClaimUnbound", "claim fresh is waiting for provisioner "+f.Driver)
}

func TestAVolumeThatReachesEveryNodeIsNotBlamed(t *testing.T) {
	everywhere := ns.Bind(ns.Reserved("regional", f.Immediate, f.Where(v1.LabelOSStable, "linux")))
	objects := append(shop(), append(everywhere, ns.Pod("new", f.Mounts("regional"), f.Apart("web", f.Host)))...)
	expect(t, objects, "explain", ExitFindings, "new is Pending: AntiAffinity")
}
