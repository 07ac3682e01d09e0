package diagnosis_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	d "github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// follower does what a step's data says, and no more, as a reader who knows nothing else of the cluster would.
type follower struct {
	*world
	added []string
}

func (w *follower) follow(way d.Alternative) {
	for _, step := range way.Steps {
		if !w.onNodes(step) && !w.onStorage(step) && !w.onWorkload(step) {
			w.editTemplate(step)
		}
	}
}

func (w *follower) editNode(name string, edit func(*v1.Node)) {
	node, err := w.Informers.Core().V1().Nodes().Lister().Get(name)
	require.NoError(w.t, err)
	node = node.DeepCopy()
	edit(node)
	w.Add(node)
}

// podsOn lists the pods that belong to no workload first.
func (w *follower) podsOn(node string) []*v1.Pod {
	pods, _ := w.Informers.Core().V1().Pods().Lister().List(labels.Everything()) // listing a store cannot fail
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(b.Name, a.Name) })
	return slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName != node })
}

// evict takes a pod away for good, as if it ran in another cluster, so that it keeps no seat.
func (w *follower) evict(pod *v1.Pod) {
	w.Delete(pod)
	if claim := w.Claim(pod.Namespace, "data-"+pod.Name); claim != nil {
		w.Delete(claim)
	}
}

func (w *follower) hasFree(name string, wanted v1.ResourceList) bool {
	node, _ := w.Informers.Core().V1().Nodes().Lister().Get(name) // steps name nodes that exist
	for resourceName, amount := range wanted {
		left := node.Status.Allocatable[resourceName].DeepCopy()
		for _, pod := range w.podsOn(name) {
			if left.Sub(pod.Spec.Containers[0].Resources.Requests[resourceName]); resourceName == v1.ResourcePods {
				left.Sub(resource.MustParse("1"))
			}
		}
		if left.Cmp(amount) < 0 {
			return false
		}
	}
	return true
}

func label(node *v1.Node, requirements []v1.NodeSelectorRequirement) {
	for _, r := range requirements {
		if r.Operator == v1.NodeSelectorOpIn {
			node.Labels[r.Key] = r.Values[0]
		} else if node.Labels[r.Key] == "" {
			node.Labels[r.Key] = "of-" + node.Name
		}
	}
}

// addNodes adds the smallest nodes that the description allows, in the last of its zones.
func (w *follower) addNodes(wanted *d.NewNodes) {
	nodes, _ := w.Informers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a store cannot fail
	for i := range wanted.Count {
		zone := f.ZoneOf(w.nodes[len(w.nodes)-1])
		switch {
		case len(wanted.Zones) > 0:
			zone = wanted.Zones[len(wanted.Zones)-1-i%len(wanted.Zones)]
		case wanted.NewZones:
			zone = fmt.Sprint("new-zone-", i)
		}
		node := f.Node(fmt.Sprint("new-", i), f.NodeLabel(f.Zone, zone))
		if label(node, wanted.Labels); wanted.NewDomainOf != "" && !wanted.NewZones {
			node.Labels[wanted.NewDomainOf] = "of-" + node.Name
		}
		node.Labels[f.DriverZone] = node.Labels[f.Zone]
		if !slices.ContainsFunc(nodes, func(n *v1.Node) bool { return n.Status.Allocatable.Cpu().Value() > 1 }) {
			f.CPUs(1)(node)
		}
		maps.Copy(node.Status.Allocatable, wanted.AtLeast)
		w.added = append(w.added, node.Name)
		w.Add(node)
	}
}

func (w *follower) onNodes(step d.Step) bool {
	var name string
	if len(step.Objects) > 0 {
		name = step.Objects[0].Name
	}
	switch step.Action {
	case d.AddNodes:
		w.addNodes(step.NewNodes)
	case d.RestoreNode:
		// It comes back as it was when the pod ran there.
		node := f.Node(name, f.CPUs(64))
		maps.Copy(node.Labels, w.pod.Spec.NodeSelector)
		node.Status.Allocatable[gpu] = resource.MustParse("1")
		w.Add(node)
	case d.Uncordon:
		w.editNode(name, func(node *v1.Node) {
			node.Spec.Unschedulable = false
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnschedulable })
		})
	case d.RepairNode, d.RemoveTaints:
		w.editNode(name, func(node *v1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return slices.Contains(step.Taints, t) })
		})
	case d.LabelNodes:
		for _, node := range step.Objects {
			w.editNode(node.Name, func(node *v1.Node) { label(node, step.Labels) })
		}
	case d.RaiseZoneCapacity:
		for _, node := range w.nodes {
			if slices.Contains(step.Zones, f.ZoneOf(node)) {
				w.editNode(node, f.NodeLabel(names.ZonePodCapacityLabel, "100"))
			}
		}
	case d.FreeResources:
		for _, pod := range w.podsOn(name) {
			if !w.hasFree(name, step.Resources) {
				w.evict(pod)
			}
		}
	case d.FreeAttachments:
		for _, pod := range w.podsOn(name) {
			if len(pod.Spec.Volumes) > 0 {
				w.evict(pod)
			}
		}
	case d.MovePods, d.StopPods, d.WaitForPods:
		for _, object := range step.Objects {
			if pod, err := w.Informers.Core().V1().Pods().Lister().Pods(object.Namespace).Get(object.Name); err == nil {
				require.True(w.t, step.Action != d.WaitForPods || pod.DeletionTimestamp != nil, "%s will not go by itself", pod.Name)
				w.evict(pod)
			}
		}
	case d.StartMatchingPod:
		w.editNode(name, func(node *v1.Node) { f.MaxPods(node.Status.Allocatable.Pods().Value() + 1)(node) })
		w.Add(ns.Pod("cache", f.On(name), func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources = v1.ResourceRequirements{} }))
	case d.ConfirmPowerOff:
	case d.TaintOutOfService:
		w.editNode(name, f.Tainted(v1.TaintNodeOutOfService, v1.TaintEffectNoExecute))
	default:
		return false
	}
	return true
}

func (w *follower) volume(name string) *v1.PersistentVolume {
	volume, err := w.Informers.Core().V1().PersistentVolumes().Lister().Get(name)
	require.NoError(w.t, err)
	return volume.DeepCopy()
}

func (w *follower) onStorage(step d.Step) bool {
	for _, object := range step.Objects {
		switch name := object.Name; step.Action {
		case d.WaitForClaim: // the binder runs after every alternative
		case d.CreateClaim:
			w.Add(ns.Claim(name, f.Zonal))
		case d.RecreateEmptyClaim:
			old := w.Index.Volumes.Locate(w.Claim(string(ns), name))
			require.NotContains(w.t, old.Annotations, storage.AnnBindCompleted, "the claim holds data")
			claim := ns.Claim(name, f.Zonal)
			if old.Volume != nil {
				claim.Spec.Resources.Requests = old.Volume.Spec.Capacity
			}
			w.Add(claim)
		case d.CreateClass:
			class := f.Classes()[1].(*storagev1.StorageClass)
			class.Name = name
			w.Add(class)
		case d.CreateVolume:
			nodes := []string{step.Volume.Node}
			if step.Volume.OnNewNodes {
				nodes = w.added
			}
			for _, node := range nodes {
				volume := f.Volume(name+"-"+node, step.Volume.Class, f.OnNode(node))
				volume.Status.Phase, volume.Spec.Capacity[v1.ResourceStorage], volume.Spec.AccessModes = v1.VolumeAvailable, step.Volume.Size, step.Volume.AccessModes
				w.Add(volume)
			}
		case d.CorrectVolume:
			volume := w.volume(name)
			volume.Spec.Capacity[v1.ResourceStorage] = step.Volume.Size
			w.Add(volume)
		case d.RetainVolume:
			volume := w.volume(name)
			volume.Spec.PersistentVolumeReclaimPolicy = v1.PersistentVolumeReclaimRetain
			w.Add(volume)
		case d.RebindVolume:
			volume := w.volume(name)
			require.NotEqual(w.t, v1.PersistentVolumeReclaimDelete, volume.Spec.PersistentVolumeReclaimPolicy, "the volume has gone with its claim")
			w.Add(ns.Claim(volume.Spec.ClaimRef.Name, volume.Spec.StorageClassName))
		case d.UpdateVolumeNodes:
			volume := w.volume(name)
			volume.Spec.NodeAffinity.Required.NodeSelectorTerms = f.Where(f.Host, w.nodes...)
			w.Add(volume)
		case d.CopyClaims:
			place := f.Place{{MatchExpressions: step.Labels}}
			if step.Zones != nil {
				place = f.Where(f.Zone, step.Zones...)
			}
			w.AddAll(ns.Disk(name, place)...)
		case d.ReleaseClaim:
			claim := w.Claim(string(ns), name).DeepCopy()
			delete(claim.Annotations, storage.AnnSelectedNode)
			w.Add(claim)
		default:
			return false
		}
	}
	return len(step.Objects) > 0
}

func (w *follower) onWorkload(step d.Step) bool {
	switch step.Action {
	case d.WaitForSeat:
		w.Clock.SetTime(step.Until.Time)
	case d.AllowUnavailable:
		// Each old pod has its turn.
		for _, node := range w.nodes {
			if old, err := w.Informers.Core().V1().Pods().Lister().Pods(string(ns)).Get("db-old-" + node); err == nil {
				w.Delete(old)
			}
		}
	case d.ScaleDown:
		require.Equal(w.t, d.Object{Kind: "StatefulSet", Namespace: string(ns), Name: w.set.Name}, step.Objects[0])
		require.Less(w.t, step.Value, int(*w.set.Spec.Replicas))
		w.pod = nil
	default:
		return false
	}
	return true
}

func (w *follower) editTemplate(step d.Step) {
	edit := func(meta *metav1.ObjectMeta, spec *v1.PodSpec) {
		main := &spec.Containers[0]
		switch step.Action {
		case d.Tolerate:
			for _, taint := range step.Taints {
				spec.Tolerations = append(spec.Tolerations, v1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
			}
		case d.LowerRequests:
			maps.Copy(main.Resources.Requests, step.Resources)
		case d.ChangeHostPorts:
			main.Ports[0].HostPort++
		case d.WidenNodeAffinity:
			spec.NodeSelector = nil
		case d.PreferAffinity:
			spec.Affinity.PodAffinity = nil
		case d.PreferAntiAffinity:
			spec.Affinity.PodAntiAffinity = nil
		case d.RaiseMaxSkew:
			spec.TopologySpreadConstraints[0].MaxSkew = int32(step.Value)
		case d.LowerMinDomains:
			spec.TopologySpreadConstraints[0].MinDomains = new(int32(step.Value))
		case d.HonorTaints:
			spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
		case d.RaiseLimit:
			meta.Annotations[step.Key] = strconv.Itoa(step.Value)
		case d.CorrectLimit:
			delete(meta.Annotations, names.MaxPerNodeAnnotation)
		case d.SkipZoneWait:
			metav1.SetMetaDataAnnotation(meta, names.ZoneWaitAnnotation, "0s")
		default:
			w.t.Fatalf("no way to follow %s", step.Action)
		}
	}
	if w.set != nil {
		w.set = w.set.DeepCopy()
		w.set.Generation++
		edit(&w.set.Spec.Template.ObjectMeta, &w.set.Spec.Template.Spec)
		w.Add(w.set)
	}
	w.pod = w.pod.DeepCopy()
	w.pod.UID = sandbox.NewUID()
	edit(&w.pod.ObjectMeta, &w.pod.Spec)
	w.Add(w.pod)
}
