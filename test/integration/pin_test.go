package integration

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestPinFollowsEveryDriver(t *testing.T) {
	s := newScene(t)
	const ebs, gce, azure, cinder, hetzner = "topology.ebs.csi.aws.com/zone", "topology.gke.io/zone", "topology.disk.csi.azure.com/zone", "topology.cinder.csi.openstack.org/zone", "csi.hetzner.cloud/location"
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1", f.NodeLabel(ebs, "zone-b"), f.NodeLabel(gce, "zone-b"), f.NodeLabel(cinder, "nova"))
	s.nodes("c1", f.NodeLabel(hetzner, "fsn1"), f.NodeLabel(f.Host, "ip-10-0-0-1"))
	s.nodes("d1", f.NodeLabel(f.Zone, "0"), f.NodeLabel(azure, ""))
	cases := map[string]struct {
		place  f.Place
		labels map[string]string
		want   string
	}{
		"ebs":           {place: f.Where(ebs, "zone-b"), want: "b1"},
		"ebs-newer":     {place: f.Where(f.Zone, "zone-c"), want: "c1"},
		"gce-regional":  {place: slices.Concat(f.Where(gce, "zone-x"), f.Where(gce, "zone-b")), want: "b1"},
		"azure-no-zone": {place: f.Where(azure, ""), want: "d1"},
		"cinder":        {place: f.Where(cinder, "nova"), want: "b1"},
		"hetzner":       {place: f.Where(hetzner, "fsn1"), want: "c1"},
		"topolvm":       {place: f.OnNode("d1"), want: "d1"},
		"local":         {place: f.Where(f.Host, "gone", "ip-10-0-0-1"), want: "c1"},
		"labels-only":   {labels: map[string]string{v1.LabelFailureDomainBetaZone: "zone-x__zone-b"}, want: "b1"},
		"nfs":           {want: "a1"},
	}
	for name, c := range cases {
		volume := s.Reserved(name, f.Zonal, c.place)
		volume.Labels = c.labels
		s.add(s.Bind(volume)...)
	}
	settle()
	s.add(s.Pod("nfs", f.Mounts("nfs"), f.CPU("9")))
	for name, c := range cases {
		if name != "nfs" {
			s.add(s.Pod(name, f.Mounts(name)))
		}
		s.runsOn(name, c.want)
	}
}

func TestPinFollowsAMigratedInTreeVolume(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1", f.OnlyLabels(map[string]string{"topology.ebs.csi.aws.com/zone": "zone-b"}))
	volume := s.Reserved("data", f.Zonal, f.Where(v1.LabelFailureDomainBetaZone, "zone-b"))
	volume.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{AWSElasticBlockStore: &v1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"}}
	s.add(s.Bind(volume)...)
	s.start(s.Pod("db", f.Mounts("data")))
	s.told("db", diagnosis.Undetermined, "b1")
	s.add(&storagev1.CSINode{Name: "b1", Annotations: map[string]string{v1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"}})
	s.runsOn("db", "b1")
}

func TestReservedVolumeOfAnotherClassIsWaitedFor(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1")
	s.Controllers.Signal(syscall.SIGSTOP)
	s.add(s.Reserved("data", f.Static, f.InZone("b")), s.Claim("data", f.Zonal))
	s.start(s.Pod("db", f.Mounts("data")))
	s.told("db", diagnosis.VolumeReserved, "data")
	claim, err := s.Client.CoreV1().PersistentVolumeClaims(s.ns).Get(s.ctx, "data", metav1.GetOptions{})
	s.must(err)
	require.NotContains(t, claim.Annotations, storage.AnnSelectedNode)
	s.Controllers.Signal(syscall.SIGCONT)
	s.runsOn("db", "b1")
}

func TestCloneAndAnotherNewVolumeGoToTheSourcesZone(t *testing.T) {
	s := newScene(t)
	s.lopsided()
	clone := s.Claim("data", f.Zonal)
	clone.Spec.DataSource = &v1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "source"}
	s.add(append(s.Disk("source", f.InZone("c")), clone, s.Claim("wal", f.Zonal))...)
	s.start(s.Pod("db", f.Mounts("data", "wal")))
	s.runsOn("db", "c1")
}

func TestReleasedVolumeIsPointedOut(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	volume := s.Reserved("data", f.Zonal, f.InZone("a"))
	volume.Spec.ClaimRef.UID = "an-earlier-claim"
	s.add(volume, s.Claim("data", f.Zonal))
	s.start(s.Pod("db", f.Mounts("data")))
	s.warned("ReleasedVolume", volume.Name+".*claimRef.uid")
}

func TestNewAndEphemeralVolumesJoinTheBoundOne(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1")
	s.add(append(s.Disk("data", f.InZone("b")), s.Claim("wal", f.Zonal))...)
	pod := s.Pod("db", f.Mounts("data", "wal"))
	scratch := &v1.EphemeralVolumeSource{VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{Spec: s.Claim("", f.Local).Spec}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: "scratch", Ephemeral: scratch})
	s.start(pod)
	s.runsOn("db", "b1")
}

func TestSecondUserOfAnInFlightVolumeFollowsIt(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1 c1")
	s.Hardware.SetFaults(cluster.Faults{Slow: func(*v1.PersistentVolumeClaim) bool { return true }})
	s.add(s.Claim("shared", f.Zonal))
	s.start(s.Deployment("web", 3, f.Mounts("shared")))
	settle()
	s.Hardware.SetFaults(cluster.Faults{})
	s.perZone("web", 3)
}

func TestPodFollowsAVolumeWhosePlaceChanges(t *testing.T) {
	s := newScene(t)
	s.nodes("a1", f.CPUs(64))
	s.nodes("b1")
	volume := s.Reserved("data", f.Zonal, nil)
	volume.Labels = map[string]string{f.Zone: "zone-x"}
	s.add(s.Bind(volume)...)
	s.start(s.Pod("db", f.Mounts("data")))
	s.told("db", diagnosis.VolumeZoneHasNoNode, "zone-x")
	s.patch(s.Client.CoreV1().PersistentVolumes(), volume.Name,
		`{"metadata":{"labels":null},"spec":{"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":%q,"operator":"In","values":["zone-b"]}]}]}}}}`, f.Zone)
	s.runsOn("db", "b1")
}

func TestPreemptionStaysInsideTheHome(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1", f.CPUs(1))
	s.add(append(s.Disk("data", f.InZone("b")), s.Pod("web-a", f.On("a1")), s.Pod("web-b", f.On("b1")))...)
	s.start(s.Pod("db", f.Mounts("data"), s.urgent()))
	s.runsOn("db", "b1")
	require.Equal(t, map[string]string{"web-a": "a1"}, s.running("web", 1))
	require.Empty(t, s.events(s.ns, string(diagnosis.NodesFull)), "a pod that preempts needs no diagnosis")
}

func TestNominationOutsideTheHomeIsIgnored(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1")
	s.add(append(s.Disk("data", f.InZone("b")), s.Pod("db", f.Mounts("data"), f.Gated))...)
	pod := &s.pods("db")[0]
	pod.Status.NominatedNodeName = "a1"
	_, err := s.Client.CoreV1().Pods(s.ns).UpdateStatus(s.ctx, pod, metav1.UpdateOptions{})
	s.must(err)
	s.ungate("db")
	s.runsOn("db", "b1")
}

func TestZoneKeysCanBeChanged(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs(names.VolumeZonePin, `{"zoneKeys": ["example.org/room"]}`))
	s.nodes("a1 a2 a3 a4", f.NodeLabel("example.org/room", "east"), f.CPUs(64))
	s.nodes("a5", f.NodeLabel("example.org/room", "west"))
	s.start(s.Deployment("web", 8))
	s.perNode("web", 4, 1, 1, 1, 1)
}

func TestChoosingANodeKeepsTheClaimsFieldManagers(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	claims := s.Client.CoreV1().PersistentVolumeClaims(s.ns)
	_, err := claims.Create(s.ctx, s.Claim("data", f.Zonal), metav1.CreateOptions{FieldManager: "operator"})
	s.must(err)
	s.start(s.Pod("db", f.Mounts("data")))
	s.runsOn("db", "a1")
	claim, err := claims.Get(s.ctx, "data", metav1.GetOptions{})
	s.must(err)
	require.True(t, slices.ContainsFunc(claim.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "operator" }))
}
