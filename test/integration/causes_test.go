package integration

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	d "github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// causeCase leaves a pod named db... Pending, and returns the remedy after which they all run.
type causeCase struct {
	name    string
	cause   d.Cause
	says    []string
	arrange func(s *scene) (remedy func())
}

// tied starts a pod whose volume is in zone-b, beside a node of zone-a that no message may name.
func (s *scene) tied(place f.Place, options ...f.PodOption) {
	s.nodes("a9")
	s.add(s.Disk("ledger", place)...)
	s.start(s.Pod("db", append(options, f.Mounts("ledger"))...))
}

func (s *scene) addNode(names string, options ...f.NodeOption) func() {
	return func() { s.nodes(names, options...) }
}

// replaceClaim swaps the claim of a Pending pod for a new one.
func (s *scene) replaceClaim(name string) func() {
	return func() {
		s.remove(s.Claim(name, ""))
		s.eventually("the claim to go", func() bool { return s.Create(s.ctx, s.Claim(name, f.Zonal)) == nil })
	}
}

func volumeCauses() []causeCase {
	return []causeCase{
		{"claim missing", d.ClaimMissing, []string{"ledger"}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.Pod("db", f.Mounts("ledger")))
			return func() { s.add(s.Claim("ledger", f.Zonal)) }
		}},
		{"reserved volume too small", d.ReservedVolumeMismatch, []string{"ledger", "1Gi", `1G\b`}, func(s *scene) func() {
			s.nodes("a9 b1")
			volume := s.Reserved("ledger", f.Zonal, f.InZone("b"))
			volume.Spec.Capacity[v1.ResourceStorage] = resource.MustParse("1G")
			s.add(volume, s.Claim("ledger", f.Zonal))
			s.start(s.Pod("db", f.Mounts("ledger")))
			return func() {
				s.patch(s.Client.CoreV1().PersistentVolumes(), volume.Name, `{"spec":{"capacity":{"storage":"1Gi"}}}`)
			}
		}},
		{"class missing", d.ClaimUnbound, []string{"ledger", "fast"}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.Claim("ledger", "fast"), s.Pod("db", f.Mounts("ledger")))
			class := f.Classes()[0].(*storagev1.StorageClass)
			class.Name = "fast"
			return func() { s.add(class) }
		}},
		{"binder behind", d.VolumeReserved, []string{"ledger"}, func(s *scene) func() {
			s.nodes("b1")
			s.Controllers.Signal(syscall.SIGSTOP)
			s.add(s.Reserved("ledger", f.Zonal, f.InZone("b")), s.Claim("ledger", f.Zonal))
			s.start(s.Pod("db", f.Mounts("ledger")))
			return func() { s.Controllers.Signal(syscall.SIGCONT) }
		}},
		{"no static volume", d.NoVolumeAvailable, []string{"data-db-0", "static"}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.StatefulSet("db", 1, f.Static))
			return func() { s.add(f.Volume("disk", f.Static, f.OnNode("a1"))) }
		}},
		{"zone without nodes", d.VolumeZoneHasNoNode, []string{"ledger", "zone-b"}, func(s *scene) func() {
			s.tied(f.InZone("b"))
			return s.addNode("b1")
		}},
		{"local node gone", d.VolumeNodeGone, []string{"ledger", `\bb1\b`}, func(s *scene) func() {
			s.tied(f.OnNode("b1"))
			return s.replaceClaim("ledger")
		}},
		{"replicas' nodes retired", d.VolumeNodesRetired, []string{"ledger", "b1 and b2", "data may be fine"}, func(s *scene) func() {
			s.tied(f.Where(f.Host, "b1", "b2"))
			return s.addNode("b2")
		}},
		{"free volume too small", d.NoVolumeAvailable, []string{"data-db-0", "small", "1Gi", `1G\b`}, func(s *scene) func() {
			s.nodes("a1")
			small := f.Volume("small", f.Static, f.OnNode("a1"))
			small.Spec.Capacity[v1.ResourceStorage] = resource.MustParse("1G")
			s.add(small)
			s.start(s.StatefulSet("db", 1, f.Static))
			return func() { s.add(f.Volume("disk", f.Static, f.OnNode("a1"))) }
		}},
		{"zone under another key", d.TopologyLabelMissing, []string{"ledger", f.DriverZone, f.Zone, "b1"}, func(s *scene) func() {
			s.nodes("b1", f.OnlyLabels(map[string]string{f.Zone: "zone-b"}))
			s.tied(f.InZone("b"))
			return func() { s.labelNode("b1", f.DriverZone, "zone-b") }
		}},
		{"volumes apart", d.VolumesShareNoZone, []string{"journal is in zone-c", "ledger is in zone-b"}, func(s *scene) func() {
			s.nodes("b1 c1")
			s.add(s.Disk("journal", f.InZone("c"))...)
			s.tied(f.InZone("b"), f.Mounts("journal"))
			return s.replaceClaim("journal")
		}},
		{"selector excludes volume", d.AffinityExcludesVolume, []string{"ledger", "zone-b", "pool=db"}, func(s *scene) func() {
			s.nodes("b1")
			s.tied(f.InZone("b"), f.NodeSelector("pool", "db"))
			return func() { s.labelNode("b1", "pool", "db") }
		}},
		{"immediate binding", d.ImmediateBinding, []string{"ledger", "zone-b", "WaitForFirstConsumer"}, func(s *scene) func() {
			s.nodes("a1 b1")
			s.add(s.Bind(s.Reserved("ledger", f.Immediate, f.InZone("b")))...)
			s.start(s.Pod("db", f.Mounts("ledger"), f.NodeSelector(f.Zone, "zone-a")))
			return s.replaceClaim("ledger")
		}},
		{"shared claim", d.SharedClaim, []string{"ledger", "zone-a", "db-0", "Remedy: scale StatefulSet db to 1", "volumeClaimTemplates"}, func(s *scene) func() {
			s.nodes("a1 b1")
			s.add(s.Disk("ledger", f.InZone("a"))...)
			s.start(s.StatefulSet("db", 2, "", f.Mounts("ledger"), hardSpread))
			return func() { s.scale("db", 1) }
		}},
	}
}

func nodeCauses() []causeCase {
	return []causeCase{
		{"no node selected", d.NoNodeSelected, []string{"pool=db"}, func(s *scene) func() {
			s.nodes("a9")
			s.start(s.Pod("db", f.NodeSelector("pool", "db")))
			return s.addNode("a1", f.NodeLabel("pool", "db"))
		}},
		{"cordoned", d.NodesCordoned, []string{"ledger", "zone-b", "b1"}, func(s *scene) func() {
			s.nodes("b1", f.Cordoned)
			s.tied(f.InZone("b"))
			return func() { s.cordon("b1", false) }
		}},
		{"cordoned and full", d.NodesCordoned, []string{"b1 is cordoned", "short of cpu"}, func(s *scene) func() {
			s.nodes("b1", f.Cordoned)
			s.add(s.Pod("web", f.On("b1"), f.CPU("7")))
			s.tied(f.InZone("b"), f.CPU("2"))
			return s.addNode("b2")
		}},
		{"tainted", d.NodesTainted, []string{"ledger", "b1", "gpu:NoSchedule"}, func(s *scene) func() {
			s.nodes("b1", f.Tainted("gpu", v1.TaintEffectNoSchedule))
			s.tied(f.InZone("b"))
			return func() { s.patch(s.Client.CoreV1().Nodes(), "b1", `{"spec":{"taints":null}}`) }
		}},
		{"full", d.NodesFull, []string{"ledger", "zone-b", "cpu: needs 2, b1 has 500m free"}, func(s *scene) func() {
			s.nodes("b1")
			s.add(s.Pod("web", f.On("b1"), f.CPU("7500m")))
			s.tied(f.InZone("b"), f.CPU("2"))
			return func() { s.deletePods("web") }
		}},
		{"full, and stock would refuse the return", d.NodesFull, []string{"Autoscalers will not add a node"}, func(s *scene) func() {
			s.nodes("a9")
			s.nodes("b1", f.CPUs(1))
			s.add(s.Disks("db", "bb")...)
			s.start(s.StatefulSet("db", 2, f.Zonal, hardSpread))
			return s.addNode("b2")
		}},
		{"pod limit", d.PodLimitReached, []string{"b1", "limit of 1 pods"}, func(s *scene) func() {
			s.nodes("b1", f.MaxPods(1))
			s.add(s.Pod("web", f.On("b1")))
			s.tied(f.InZone("b"))
			return func() { s.deletePods("web") }
		}},
		{"attach limit", d.AttachLimitReached, []string{"b1"}, func(s *scene) func() {
			s.nodes("b1")
			driver := storagev1.CSINodeDriver{Name: f.Driver, NodeID: "b1", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}
			s.add(&storagev1.CSINode{Name: "b1", Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}})
			s.add(append(s.Disk("other", f.InZone("b")), s.Pod("web", f.On("b1"), f.Mounts("other")))...)
			s.tied(f.InZone("b"))
			return func() { s.deletePods("web") }
		}},
		{"larger than any node", d.PodTooLarge, []string{"20 cpu", "has 8", "in zone-b with at least 20 cpu"}, func(s *scene) func() {
			s.nodes("b1")
			s.tied(f.InZone("b"), f.CPU("20"))
			return s.addNode("b2", f.CPUs(20))
		}},
		{"no node has the device", d.ResourceNotOffered, []string{"example.org/gpu", "b1 offers none"}, func(s *scene) func() {
			device := v1.ResourceList{"example.org/gpu": resource.MustParse("1")}
			s.nodes("b1")
			s.tied(f.InZone("b"), func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Limits = device })
			return s.addNode("b2", func(node *v1.Node) { maps.Copy(node.Status.Allocatable, device) })
		}},
		{"a filter that we cannot explain", d.Undetermined, []string{"b1", "no available disk"}, func(s *scene) func() {
			disk := func(t *v1.PodTemplateSpec) {
				t.Spec.Volumes = append(t.Spec.Volumes, v1.Volume{Name: "inline", ISCSI: &v1.ISCSIVolumeSource{TargetPortal: "portal.invalid", IQN: "iqn.2001-04.org.example:disk"}})
			}
			s.nodes("b1")
			s.add(s.Pod("web", f.On("b1"), disk))
			s.tied(f.InZone("b"), disk)
			return func() { s.deletePods("web") }
		}},
		{"host port", d.HostPortInUse, []string{"80/TCP is held on node b1 by web"}, func(s *scene) func() {
			port := func(t *v1.PodTemplateSpec) {
				t.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
			}
			s.nodes("b1")
			s.add(s.Pod("web", f.On("b1"), port))
			s.tied(f.InZone("b"), port)
			return func() { s.deletePods("web") }
		}},
	}
}

func ruleCauses() []causeCase {
	return []causeCase{
		{"too few nodes", d.AntiAffinity, []string{"db-0 and db-1", `\b2 more nodes`}, func(s *scene) func() {
			s.nodes("a1 a2")
			s.nodes("a9", f.Tainted("control-plane", v1.TaintEffectNoSchedule))
			s.start(s.StatefulSet("db", 4, "", f.Apart("db", f.Host)))
			return s.addNode("a3 a4")
		}},
		{"too few zones", d.AntiAffinity, []string{"db-0", `\b1 more zone`}, func(s *scene) func() {
			s.nodes("a1 a2")
			s.start(s.StatefulSet("db", 2, "", f.Apart("db", f.Zone)))
			return s.addNode("b1")
		}},
		{"minDomains", d.TopologySpread, []string{"db-0 and db-1", `\b1 more zone`}, func(s *scene) func() {
			s.nodes("a1 b1")
			s.start(s.StatefulSet("db", 3, "", hardSpread, minDomains(3)))
			return s.addNode("c1")
		}},
		{"the zone that spread wants is full", d.NodesFull, []string{"c1", "1 more node in zone-c", "topology spread.*db-0 and db-1"}, func(s *scene) func() {
			s.nodes("a1 b1")
			s.nodes("c1", f.CPUs(1))
			s.start(s.StatefulSet("db", 3, "", hardSpread, f.CPU("2")))
			return s.addNode("c2")
		}},
		{"a drained node counts as empty", d.NodesCordoned, []string{"a2 takes no pod", "nodeTaintsPolicy: Honor", "once this pod is deleted"}, func(s *scene) func() {
			s.nodes("a1")
			s.nodes("a2", f.Cordoned, f.Tainted(v1.TaintNodeUnschedulable, v1.TaintEffectNoSchedule))
			s.start(s.StatefulSet("db", 2, "", f.Spread("db", f.Host, v1.DoNotSchedule)))
			return func() {
				s.patch(s.Client.AppsV1().StatefulSets(s.ns), "db", `{"spec":{"template":{"spec":{"topologySpreadConstraints":[{"topologyKey":%q,`+
					`"whenUnsatisfiable":"DoNotSchedule","maxSkew":1,"labelSelector":{"matchLabels":{"app":"db"}},"nodeTaintsPolicy":"Honor"}]}}}}`, f.Host)
				s.deletePods("db-1")
			}
		}},
		{"rollout", d.RolloutDeadlock, []string{"Deployment db", "maxUnavailable"}, func(s *scene) func() {
			s.nodes("a1 b1")
			s.start(s.Deployment("db", 2, f.Apart("db", f.Host)))
			s.running("db", 2)
			s.roll("db")
			return func() {
				s.patch(s.Client.AppsV1().Deployments(s.ns), "db", `{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}`)
				s.rolledOut("db", 2)
			}
		}},
		{"labels are on nodes", d.PodAffinityUnmatched, []string{"app=cache", "nodeAffinity", "a1"}, func(s *scene) func() {
			s.nodes("a1", f.NodeLabel(f.App, "cache"))
			s.start(s.Pod("db", f.Beside("cache", f.Host)))
			return func() { s.add(s.Pod("cache")) }
		}},
		{"seat blocks an ordered set", d.SeatKept, []string{"db-1", "gives way", "1 more zone", "Autoscalers"}, func(s *scene) func() {
			s.nodes("a1")
			s.add(s.Disks("db", "-a")...)
			s.start(s.StatefulSet("db", 2, f.Zonal, f.Apart("db", f.Zone)))
			return s.addNode("b1")
		}},
		{"a new volume's zone is cordoned", d.WaitingForZone, []string{"data-db-1 waits until 20", "for zone-b", "b1 is cordoned", "zone-wait=0s"}, func(s *scene) func() {
			s.nodes("a1")
			s.nodes("b1", f.Cordoned)
			s.start(s.StatefulSet("db", 2, f.Zonal))
			return func() { s.cordon("b1", false) }
		}},
		{"a cap in stock terms", d.TopologySpread, []string{"at the cap of 1", `add 2 more nodes\b`}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.StatefulSet("db", 3, "", f.Spread("db", f.Host, v1.DoNotSchedule), minDomains(99999)))
			return func() { s.nodes("a2 a3") }
		}},
		{"max per node", d.MaxPerNode, []string{"max-per-node: 2", `\b1 more node`}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.StatefulSet("db", 4, "", maxPerNode("2")))
			return s.addNode("a2")
		}},
		{"max per zone", d.MaxPerZone, []string{"max-per-zone: 1", "db-0", `\b1 more zone`}, func(s *scene) func() {
			s.nodes("a1 a2")
			s.start(s.StatefulSet("db", 2, "", maxPerZone("1")))
			return s.addNode("b1")
		}},
		{"zone capacity", d.ZonePodCapacity, []string{"zone-a", "zone-pod-capacity", "Autoscalers"}, func(s *scene) func() {
			s.nodes("a1", capacity("1"))
			s.start(s.StatefulSet("db", 2, ""))
			return func() { s.labelNode("a1", names.ZonePodCapacityLabel, "2") }
		}},
		{"unreadable limit", d.InvalidLimit, []string{"max-per-node", "three"}, func(s *scene) func() {
			s.nodes("a1")
			s.start(s.Pod("db", maxPerNode("three")))
			return func() {
				s.patch(s.Client.CoreV1().Pods(s.ns), "db", `{"metadata":{"annotations":{%q:"3"}}}`, names.MaxPerNodeAnnotation)
			}
		}},
	}
}

func TestEachCauseIsToldAndItsRemedyWorks(t *testing.T) {
	t.Parallel()
	cases := slices.Concat(volumeCauses(), nodeCauses(), ruleCauses())
	guide, err := os.ReadFile(filepath.Join(cluster.Root(), "docs/troubleshooting.md"))
	require.NoError(t, err)
	for _, cause := range d.Causes() {
		require.True(t, slices.ContainsFunc(cases, func(c causeCase) bool { return c.cause == cause }), "no test for %s", cause)
		require.True(t, strings.Contains(string(guide), "### "+string(cause)+"\n"), "no troubleshooting entry for %s", cause)
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			remedy := c.arrange(s)
			text := s.told("db", c.cause, c.says...)
			t.Log(text)
			if c.cause != d.NoNodeSelected { // whose remedy is to allow it
				require.NotContains(t, text, "a9", "the pod could not have used that node")
			}
			s.warned(string(c.cause), "^"+string(c.cause)+": ")
			s.warned("FailedScheduling", "^"+string(c.cause)+`: .*Remedy: .* 0/\d+ nodes are available`)
			s.exports(`zonal_scheduler_pending_pods\{cause="` + string(c.cause) + `"\} 1`)
			s.explains(c.cause)

			remedy()
			s.eventually("all to run", func() bool { pods := s.pods("db"); return len(pods) > 0 && len(pods.Running()) == len(pods) })
			s.exports(`zonal_scheduler_pending_pods\{cause="` + string(c.cause) + `"\} 0`)
		})
	}
}

func TestTextStaysTheSameWhileTheCauseDoes(t *testing.T) {
	s := newScene(t)
	s.nodes("b1")
	s.add(s.Pod("large", f.On("b1"), f.CPU("6")), s.Pod("small", f.On("b1")))
	s.tied(f.InZone("b"), f.CPU("4"))
	first := s.told("db", d.NodesFull)
	s.deletePods("small")
	s.nodes("c1")
	s.eventually("a retry", func() bool { return strings.Contains(s.pods("db").Unschedulable()["db"], ". 0/3 nodes") })
	require.Equal(t, first, s.told("db", d.NodesFull))
	require.Len(t, s.events(s.ns, string(d.NodesFull)), 1)
}

func TestPodHeldInPreBindIsTold(t *testing.T) {
	s := newScene(t)
	s.replaceScheduler(cluster.Ours(), withArgs("VolumeBinding", `{"bindTimeoutSeconds": 35}`))
	s.nodes("a1")
	s.Hardware.SetFaults(cluster.Faults{Slow: func(*v1.PersistentVolumeClaim) bool { return true }})
	s.start(s.StatefulSet("db", 1, f.Zonal))
	const says = "^ClaimUnbound: claim data-db-0 is waiting for provisioner " + f.Driver + ` .* for node a1 \(pending for 3\ds`
	s.warned(string(d.ClaimUnbound), says)
	require.Empty(t, s.events(s.ns, "FailedScheduling"), "the Event comes before the binding times out")
	s.explains(d.ClaimUnbound)
	s.eventually("the condition to say so", func() bool {
		_, condition := podutil.GetPodCondition(&s.pods("db")[0].Status, v1.PodScheduled)
		return condition != nil && regexp.MustCompile(says+".*running PreBind plugin").MatchString(condition.Message)
	})
	s.Hardware.SetFaults(cluster.Faults{})
	s.runsOn("db-0", "a1")
	s.exports(`zonal_scheduler_pending_pods\{cause="ClaimUnbound"\} 0`)
}

func TestPodStuckOnADeadNodeIsExplained(t *testing.T) {
	s := newScene(t)
	s.nodes("a1")
	s.Hardware.SetFaults(cluster.Faults{SlowToStop: func(*v1.Pod) bool { return true }})
	s.start(s.Pod("db"))
	s.runsOn("db", "a1")
	s.patch(s.Client.CoreV1().Nodes(), "a1", `{"spec":{"taints":[{"key":%q,"effect":"NoSchedule"}]}}`, v1.TaintNodeUnreachable)
	s.must(s.Client.CoreV1().Pods(s.ns).Delete(s.ctx, "db", metav1.DeleteOptions{}))
	s.explains(d.StuckTerminating)
}
