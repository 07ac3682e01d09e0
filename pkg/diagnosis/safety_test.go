package diagnosis_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	d "github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

func with(t *testing.T, lists ...[]runtime.Object) *sandboxtest.Box {
	return sandboxtest.With(t, lists)
}

func TestRebuildIsPointedToOnlyWhereNothingPasses(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Local, f.Apart("db", f.Host))
	refusal := func(sibling *v1.Pod, node ...f.NodeOption) d.Finding {
		box := with(t, f.Nodes("a1", node...), f.Nodes("b1"), ns.Disk("data-db-0", f.OnNode("a1")), ns.Disk("data-db-1", f.OnNode("a1")))
		box.AddAll(set, sibling)
		return box.Refuses(f.Replica(set, 1), d.AntiAffinity)
	}
	sibling := func() *v1.Pod { return sandbox.BoundTo(f.Replica(set, 0), "a1") }
	require.Contains(t, refusal(sibling()).Remedy, "kubectl zonal rebalance -n shop --member db-1 ")
	require.False(t, refusal(sibling(), f.Cordoned).MayNeedRebuild(), "the node is cordoned anyway")
	require.Equal(t, "wait until db-0 has gone", refusal(f.Terminating(sibling())).Remedy)
	require.Regexp(t, "^move guest elsewhere[^.]*\\. An edit[^.]*$", refusal(ns.Pod("guest", f.On("a1"), f.With(f.Label(f.App, "db")))).Remedy)

	dead := with(t, f.Nodes("a1", f.Tainted(v1.TaintNodeUnreachable, v1.TaintEffectNoSchedule)), ns.Disk("data", f.OnNode("a1")))
	require.Regexp(t, "^repair node a1.*rebalance", dead.Refuses(ns.Pod("db", f.Mounts("data")), d.NodesTainted).Remedy)

	shared := with(t, f.Nodes("a1"), ns.Disk("data", f.InZone("b")))
	shared.Add(ns.Pod("other", f.Mounts("data")))
	require.False(t, shared.Refuses(ns.Pod("db", f.Mounts("data")), d.VolumeZoneHasNoNode).MayNeedRebuild(), "the claim is not the pod's own")
}

func TestNodesAreLabelledOnlyWhereTwoKeysMeanTheSame(t *testing.T) {
	for _, c := range []struct {
		key, value, nodeKey string
		same                bool
	}{
		{"topology.ebs.csi.aws.com/zone", "zone-a", f.Zone, true},
		{"linbit.com/hostname", "a1", f.Host, true},
		{v1.LabelFailureDomainBetaRegion, "north", v1.LabelTopologyRegion, true},
		{"disk-type.gke.io/pd-balanced", "true", "cloud.google.com/private-node", false},
		{"topology.disk.csi.azure.com/zone", "2", names.ZonePodCapacityLabel, false},
		{"topology.disk.csi.azure.com/zone", "1", f.Zone, false},
		{"example.org/rack", "blue", "example.org/team", false},
		{"example.org/zone", "a1", f.Host, false},
	} {
		box := with(t, f.Nodes("a1", f.NodeLabel(c.nodeKey, c.value)), ns.Disk("data", f.Where(c.key, c.value)))
		finding := box.Refuses(ns.Pod("db", f.Mounts("data")), d.TopologyLabelMissing)
		require.Equal(t, c.same, strings.HasPrefix(finding.Remedy, "label node a1 with "+c.key+"="+c.value), finding.String())
	}
}

func TestNodeToAddIsDescribed(t *testing.T) {
	box := with(t, f.Nodes("a1", f.NodeLabel("pool", "db"), f.NodeLabel("disk", "ssd")), f.Nodes("a2 b1", f.CPUs(64)))
	pod := ns.Pod("db", f.CPU("12"), f.NodeSelector("pool", "db"))
	pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: f.Where("disk", "ssd", "nvme")}}}
	require.Contains(t, box.Refuses(pod, d.PodTooLarge).Remedy, "add 1 more node in zone-a with the labels pool=db and disk In nvme or ssd and at least 12 cpu free")
}

func TestNoNodeIsAddedForAPortThatADaemonHolds(t *testing.T) {
	box := with(t, f.Nodes("a1"))
	box.Add(ns.Pod("agent", f.On("a1"), hostPort, f.With(f.ControlledBy("apps/v1", "DaemonSet", "agent"))))
	require.Regexp(t, "^give the pod another hostPort\\.", box.Refuses(ns.Pod("db", hostPort), d.HostPortInUse).Remedy)
}

func TestSharedClaimKeepsItsData(t *testing.T) {
	set := ns.StatefulSet("db", 2, f.Zonal, f.Mounts("shared"), f.Apart("db", f.Host))
	refusal := func() d.Finding {
		box := with(t, f.Nodes("a1 b1"), ns.Disk("shared", f.InZone("a")), ns.Disks("db", "aa"))
		box.AddAll(set, sandbox.BoundTo(f.Replica(set, 0), "a1"))
		return box.Refuses(f.Replica(set, 1), d.SharedClaim)
	}
	require.Equal(t, "scale StatefulSet db to 1, which keeps the data", refusal().Remedy, "a second node could not attach the volume")
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	require.NotContains(t, refusal().Remedy, "scale", "that would delete data-db-1")
}

func TestFreeVolumeSaysHowItMisses(t *testing.T) {
	for says, change := range map[string]func(*v1.PersistentVolumeSpec){
		"storage 1Gi and the volume has 512Mi":                          func(s *v1.PersistentVolumeSpec) { s.Capacity[v1.ResourceStorage] = resource.MustParse("512Mi") },
		"accessModes [ReadWriteOnce] and the volume has [ReadOnlyMany]": func(s *v1.PersistentVolumeSpec) { s.AccessModes[0] = v1.ReadOnlyMany },
		"volumeMode Filesystem and the volume has Block":                func(s *v1.PersistentVolumeSpec) { s.VolumeMode = new(v1.PersistentVolumeBlock) },
	} {
		near, elsewhere := f.Volume("near", f.Static, f.OnNode("a1")), f.Volume("elsewhere", f.Static, f.OnNode("gone"))
		change(&near.Spec)
		change(&elsewhere.Spec)
		box := sandboxtest.With(t, nil, f.Node("a1"), near, elsewhere, ns.Claim("data", f.Static))
		require.Contains(t, box.Refuses(ns.Pod("db", f.Mounts("data")), d.NoVolumeAvailable).Evidence, "the nearest is near, but the claim asks for "+says)
	}
}

func TestRemedyFitsInAnEventHoweverLongTheEvidence(t *testing.T) {
	text := d.Finding{Cause: d.NodesFull, Evidence: strings.Repeat("é%", 900), Remedy: "add 1 more node", Note: "More"}.String()
	require.Contains(t, d.Shorten(text+" 0/1 nodes are available", validation.NoteLengthLimit), ". Remedy: add 1 more node.")
}

func TestWaitIsReadFromMessagesOfThisReleaseAndTheLast(t *testing.T) {
	const ours, stock = "the new volume waits until 2030-01-02T03:04:05Z for zone-b. Remedy: wait.", "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: no victims"
	const prebind = `running PreBind plugin "VolumeBinding": binding volumes: provisioning failed for PVC "data"`
	for message, want := range map[string]string{
		"WaitingForZone: " + ours + " " + stock:   ours,
		"WaitingForZone: " + ours + " " + prebind: ours,
		stock + "., WaitingForZone: " + ours:      ours,
		prebind + ". WaitingForZone: " + ours:     ours,
		"NodesFull: " + ours + " " + stock:        "",
		stock:                                     "",
	} {
		pod := &v1.Pod{Status: v1.PodStatus{Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Message: message}}}}
		require.Equal(t, want, d.ZoneWaitIn(pod), message)
		if told, _ := d.ToldTo(pod); want != "" {
			require.Equal(t, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), told.Until())
		}
	}
}

func TestAClaimIsMadeAgainOnlyWhereThatIsSafeAndWorks(t *testing.T) {
	volume, claim := ns.Reserved("data", f.Zonal, f.InZone("a")), ns.Claim("data", f.Zonal)
	volume.Spec.Capacity[v1.ResourceStorage] = resource.MustParse("1G")
	remedy := func() string {
		return sandboxtest.With(t, nil, f.Node("a1"), volume, claim).Refuses(ns.Pod("db", f.Mounts("data")), d.ReservedVolumeMismatch).Remedy
	}
	require.Contains(t, remedy(), "making it again")
	volume.Spec.ClaimRef.UID = claim.UID
	require.NotContains(t, remedy(), "making it again", "the volume would be released")

	set := ns.StatefulSet("db", 1, "absent")
	require.Equal(t, "create StorageClass absent", sandboxtest.With(t, nil, f.Node("a1"), set, ns.Claim("data-db-0", "absent")).Refuses(f.Replica(set, 0), d.ClaimUnbound).Remedy)
}

func TestAnEditSaysWhatKeepsItFromThePod(t *testing.T) {
	for says, rolling := range map[string]*appsv1.RollingUpdateStatefulSetStrategy{"partition to 0": nil, "partition must be lowered": {Partition: new(int32(1))}} {
		set := ns.StatefulSet("db", 2, "")
		set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: rolling}
		box := sandboxtest.With(t, nil, f.Node("a1", f.Tainted("gpu", v1.TaintEffectNoSchedule)), set)
		require.Regexp(t, "tolerate gpu:NoSchedule .more may be needed: .*"+says, box.Refuses(f.Replica(set, 0), d.NodesTainted).Remedy)
	}
}

func TestAPortsHolderIsNotMovedFromItsDataAndAnOldPodGivesWay(t *testing.T) {
	box := with(t, f.Nodes("a1"))
	box.Add(ns.Pod("legacy", f.On("a1"), hostPort, func(t *v1.PodTemplateSpec) {
		t.Spec.Volumes = []v1.Volume{{Name: "data", HostPath: &v1.HostPathVolumeSource{Path: "/data"}}}
	}))
	require.NotContains(t, box.Refuses(ns.Pod("db", hostPort), d.HostPortInUse).Remedy, "legacy")

	ingress := ns.Deployment("ingress", 1, hostPort)
	ingress.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}}
	box = sandboxtest.With(t, nil, f.Node("a1"), ingress, ns.Pod("old", f.On("a1"), hostPort, f.Revision("ingress", "1")))
	require.Regexp(t, "^set strategy.rollingUpdate.maxUnavailable to 1", box.Refuses(ns.Pod("new", hostPort, f.Revision("ingress", "2")), d.HostPortInUse).Remedy)
}
