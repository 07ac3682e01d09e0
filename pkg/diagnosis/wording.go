package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// longestRemedy leaves room for the evidence in an Event.
const longestRemedy = 700

const noRemedy = "no one step is known to be enough; start with what is named here"

// worded completes a finding about a pod. It is the one place where a remedy becomes text.
func (f Finding) worded(pod *v1.Pod) Finding {
	slices.SortFunc(f.Objects, Object.compare)
	f.Objects = slices.Compact(f.Objects)
	// A Deployment replaces its pods after an edit. A StatefulSet waits for the Pending one to run first.
	controller := metav1.GetControllerOfNoCopy(pod)
	for i, a := range f.Alternatives {
		f.Alternatives[i].RecreatePod = a.editsTemplate() && (controller == nil || controller.Kind != members.KindReplicaSet)
	}
	var safe, last []Alternative
	for _, a := range f.Alternatives {
		if a.Has(CheckRebuild) {
			last = []Alternative{a}
		} else {
			safe = append(safe, a)
		}
	}
	for ; ; safe = safe[:len(safe)-1] {
		f.Alternatives = slices.Concat(safe, last)
		if f.Remedy = remedyText(pod, safe, last != nil); len(f.Remedy) <= longestRemedy || len(safe) <= 1 {
			return f
		}
	}
}

func remedyText(pod *v1.Pod, alternatives []Alternative, mayRebuild bool) string {
	ways := make([]string, len(alternatives))
	for i, a := range alternatives {
		steps := make([]string, len(a.Steps))
		for j, step := range a.Steps {
			steps[j] = step.text(pod)
		}
		if ways[i] = strings.Join(steps, ", then "); !a.isEnough() {
			ways[i] += " (more may be needed: " + a.MoreNeeded + ")"
		}
	}
	text := strings.Join(ways, "; or ")
	if text == "" {
		text = noRemedy
	}
	if slices.ContainsFunc(alternatives, func(a Alternative) bool { return a.RecreatePod }) {
		text += ". An edit takes effect once this pod is deleted, so do that straight after it"
	}
	if mayRebuild {
		text += ". Failing that, " + on(CheckRebuild).text(pod)
	}
	return text
}

func (s Step) text(pod *v1.Pod) string {
	objects := make([]string, len(s.Objects))
	for i, object := range s.Objects {
		objects[i] = object.nameFrom(pod.Namespace)
	}
	named, n := List(objects), len(objects)
	switch s.Action {
	case AddNodes:
		return s.NewNodes.text()
	case RestoreNode:
		return "bring back node " + anyOf(objects)
	case Uncordon:
		return "uncordon node " + named
	case RepairNode:
		return "repair node " + named + ", or wait for it to recover"
	case RemoveTaints:
		return "remove the taint " + taintList(s.Taints) + " from node " + named
	case LabelNodes:
		return fmt.Sprintf("label %s %s with %s", plural(n, "node", "nodes"), named, describeTerm(s.Labels))
	case FreeResources:
		if _, only := s.Resources[v1.ResourcePods]; only {
			return "move a pod away from node " + named
		}
		return "free " + List(resourceNames(s.Resources)) + " on node " + named
	case FreeAttachments:
		return "move a pod with a volume away from node " + named
	case RaiseZoneCapacity:
		return "remove pods from " + List(s.Zones) + " or raise that label on its nodes"
	case MovePods:
		return "move " + named + " elsewhere"
	case StopPods:
		return "stop " + named
	case StartMatchingPod:
		return "run a matching pod on node " + named
	case ConfirmPowerOff:
		return "confirm that the machine of node " + named + " is off"
	case TaintOutOfService:
		return fmt.Sprintf("run kubectl taint node %s %s=nodeshutdown:NoExecute", named, v1.TaintNodeOutOfService)
	case DeleteNode:
		return "delete Node " + named

	case CreateClaim:
		return "create claim " + named + ", or delete the pod if its controller makes the claims"
	case RecreateEmptyClaim:
		return "correct claim " + named + " by making it again, as it holds no data yet"
	case CreateClass:
		return "create StorageClass " + named
	case CreateVolume:
		return "create a PersistentVolume " + s.Volume.text()
	case CorrectVolume:
		return "correct volume " + named + " to match the claim"
	case RestoreVolume:
		return "restore PersistentVolume " + named + " on the disk that it had"
	case RetainVolume:
		return "set the persistentVolumeReclaimPolicy of volume " + named + " to Retain"
	case RebindVolume:
		return "once the claim has gone, remove spec.claimRef.uid from volume " + named + " and create the claim again"
	case UpdateVolumeNodes:
		return "make PersistentVolume " + named + " again with the nodes on which the storage system now has its replicas"
	case CopyClaims:
		return fmt.Sprintf("copy %s %s, by a snapshot or a backup, to a volume %s, and mount the copy", plural(n, "claim", "claims"), named, s.place())
	case AddStorage:
		return fmt.Sprintf("add %s of storage of class %s for node %s", &s.Volume.Size, s.Volume.Class, s.Volume.Node)
	case ReleaseClaim:
		return fmt.Sprintf("remove the annotation %s from claim %s", storage.AnnSelectedNode, named)
	case CheckRebuild:
		return fmt.Sprintf("run kubectl zonal rebalance -n %s --member %s to check whether the member can be rebuilt elsewhere", pod.Namespace, pod.Name)

	case Tolerate:
		return "tolerate " + taintList(s.Taints)
	case LowerRequests:
		return "lower the pod's request for " + List(resourceNames(s.Resources))
	case ChangeHostPorts:
		return "give the pod another hostPort"
	case WidenNodeAffinity:
		return "change the pod's nodeSelector or node affinity to allow node " + named
	case PreferAffinity:
		return "make the pod affinity preferred"
	case PreferAntiAffinity:
		return "make the anti-affinity preferred"
	case RaiseMaxSkew:
		return fmt.Sprintf("raise maxSkew on %s to %d", s.Key, s.Value)
	case LowerMinDomains:
		return fmt.Sprintf("lower minDomains on %s to %d", s.Key, s.Value)
	case HonorTaints:
		return "set nodeTaintsPolicy: Honor on the spread constraints"
	case RaiseLimit:
		return fmt.Sprintf("raise %s to %d", s.Key, s.Value)

	case CorrectLimit:
		return "correct or remove the annotation, in the pod template too"
	case AllowUnavailable:
		return fmt.Sprintf("set strategy.rollingUpdate.maxUnavailable to %d", s.Value)
	case ScaleDown:
		return fmt.Sprintf("scale %s %s to %d, which keeps the data", s.Objects[0].Kind, named, s.Value)
	case SkipZoneWait:
		return fmt.Sprintf("skip the wait with kubectl -n %s annotate --overwrite pod %s %s=0s (the volume then goes to a fuller zone, for good)",
			pod.Namespace, pod.Name, names.ZoneWaitAnnotation)
	case WaitForPods:
		return "wait until " + named + plural(n, " has", " have") + " gone"
	case WaitForSeat:
		if s.Timeout == nil {
			return "wait: the hold ends when that pod is bound, or its seat ends"
		}
		return fmt.Sprintf("wait: the seat gives way after %s", s.Timeout.Duration)
	case WaitForClaim:
		return "wait; if it lasts, see the Events of the pod and of claim " + named
	}
	return string(s.Action)
}

func (s Step) place() string {
	if len(s.Zones) > 0 {
		return "in " + anyOf(s.Zones)
	}
	return "where " + describeTerm(s.Labels)
}

func (n *NewNodes) text() string {
	text := fmt.Sprintf("add %d more %s", n.Count, plural(n.Count, "node", "nodes"))
	if n.NewDomainOf != "" {
		domains := plural(n.Count, "value", "values") + " of " + n.NewDomainOf
		if n.NewZones {
			domains = plural(n.Count, "zone", "zones")
		}
		text = fmt.Sprintf("add a node in %s%d more %s", plural(n.Count, "", "each of "), n.Count, domains)
	}
	switch {
	case len(n.Zones) > 0 && n.NewZones:
		text += " (" + anyOf(n.Zones) + ")"
	case len(n.Zones) > 0:
		text += " in " + anyOf(n.Zones)
	}
	var has []string
	if len(n.Labels) > 0 {
		has = append(has, plural(len(n.Labels), "the label ", "the labels ")+describeTerm(n.Labels))
	}
	if len(n.AtLeast) > 0 {
		var amounts []string
		for _, name := range resourceNames(n.AtLeast) {
			amounts = append(amounts, new(n.AtLeast[v1.ResourceName(name)]).String()+" "+name)
		}
		has = append(has, "at least "+strings.Join(amounts, " and ")+" free")
	}
	return join(" with ", text, strings.Join(has, " and "))
}

func (v *Volume) text() string {
	text := fmt.Sprintf("of class %q with at least %s, accessModes %v and volumeMode %s", v.Class, &v.Size, v.AccessModes, v.VolumeMode)
	if v.Selector != nil {
		text += ", labelled " + metav1.FormatLabelSelector(v.Selector)
	}
	switch {
	case v.OnNewNodes:
		text += " for each new node"
	case v.Node != "":
		text += " for node " + v.Node
	}
	return text
}

func resourceNames(resources v1.ResourceList) (sorted []string) {
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		sorted = append(sorted, string(name))
	}
	return sorted
}

func taintList(taints []v1.Taint) string {
	texts := make([]string, len(taints))
	for i, taint := range taints {
		texts[i] = taint.ToString()
	}
	return List(texts)
}
