package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// isTrouble tells a taint that reports a node's state, and goes with it, from one that sets the node aside for others.
func isTrouble(taint v1.Taint) bool {
	return snapshot.ReadinessUnder(taint.Key) != snapshot.Closed && taint.Key != v1.TaintNodeUnschedulable
}

func isDedication(taint v1.Taint) bool { return snapshot.ReadinessUnder(taint.Key) == snapshot.Closed }

// taints returns those of a kind that keep the pod off a node.
func (e *exam) taints(position int, kind func(v1.Taint) bool) (found []v1.Taint) {
	for _, taint := range e.Nodes[position].Node().Spec.Taints {
		if kind(taint) && helper.DoNotScheduleTaintsFilterFunc()(&taint) && !corehelpers.TolerationsTolerateTaint(klog.Background(), e.Pod.Spec.Tolerations, &taint, true) {
			found = append(found, taint)
		}
	}
	return found
}

func (e *exam) dedicated(position int) bool { return e.taints(position, isDedication) != nil }

func (e *exam) troubled(position int) bool { return e.taints(position, isTrouble) != nil }

func (e *exam) isCordoned(position int) bool { return e.Nodes[position].Node().Spec.Unschedulable }

func (e *exam) cordoned(nodes []int) Finding {
	return Finding{Cause: NodesCordoned, Evidence: e.nodesAre(nodes) + " cordoned"}
}

func (e *exam) uncordon(position int) []Alternative {
	return []Alternative{do(on(Uncordon, e.node(position)))}
}

func (e *exam) tainted(nodes []int, kind func(v1.Taint) bool) Finding {
	var taints []v1.Taint
	for _, position := range nodes {
		taints = append(taints, e.taints(position, kind)...)
	}
	return Finding{Cause: NodesTainted, Evidence: e.nodesAre(nodes) + " tainted with " + taintList(taints)}.withNote(e.immediateNote())
}

func (e *exam) dedicatedNodes(nodes []int) Finding { return e.tainted(nodes, isDedication) }

func (e *exam) troubledNodes(nodes []int) Finding {
	finding := e.tainted(nodes, isTrouble)
	if e.Home.Local() && isDead(e.Nodes[nodes[0]].Node()) {
		return e.orRebuild(finding, e.tying()...)
	}
	return finding
}

func (e *exam) clearDedication(position int) []Alternative {
	taints := e.taints(position, isDedication)
	remove := do(Step{Action: RemoveTaints, Objects: []Object{e.node(position)}, Taints: taints})
	// Such a node is on its way out, whatever the pod tolerates.
	if slices.ContainsFunc(taints, func(t v1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || strings.HasPrefix(t.Key, "karpenter.sh/disrupt")
	}) {
		return []Alternative{remove.but("an autoscaler is removing that node")}
	}
	return []Alternative{remove, do(Step{Action: Tolerate, Taints: taints})}
}

func (e *exam) repair(position int) []Alternative {
	return []Alternative{do(Step{Action: RepairNode, Objects: []Object{e.node(position)}, Taints: e.taints(position, isTrouble)})}
}

func (e *exam) attachLimit(nodes []int) Finding {
	return Finding{Cause: AttachLimitReached, Evidence: e.nodesAre(nodes) + " at the attach limit for volumes"}
}

func (e *exam) freeAttachments(position int) []Alternative {
	way := do(on(FreeAttachments, e.node(position)))
	if e.mayLackAttachments(position, e.stays) {
		way = way.but("the pods that can move may not free enough")
	}
	return []Alternative{way}
}

// mayLackAttachments counts the claims of the pod, and of some of a node's pods, against the node's lowest limit.
// Unlike the filter it needs no driver, which a claim that does not exist yet cannot name.
func (e *exam) mayLackAttachments(position int, counts func(*v1.Pod) bool) bool {
	mounted := sets.New(podClaims(e.Pod)...)
	csiNode, err := e.csiNodes.Get(e.Topology.Node(position).Name)
	if err != nil || len(mounted) == 0 {
		return false
	}
	for _, info := range e.Nodes[position].GetPods() {
		if claims := podClaims(info.GetPod()); claims != nil && counts(info.GetPod()) {
			mounted.Insert(claims...)
		}
	}
	return slices.ContainsFunc(csiNode.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool {
		return driver.Allocatable != nil && driver.Allocatable.Count != nil && len(mounted) > int(*driver.Allocatable.Count)
	})
}

func podClaims(pod *v1.Pod) (claims []Object) {
	for name := range reach.ClaimNames(pod) {
		claims = append(claims, Object{KindClaim, pod.Namespace, name})
	}
	return claims
}

func (e *exam) podLimit(nodes []int) Finding {
	limit := 0
	for _, position := range nodes {
		limit = max(limit, e.Nodes[position].GetAllocatable().GetAllowedPodNumber())
	}
	return Finding{Cause: PodLimitReached, Evidence: fmt.Sprintf("%s at the limit of %s%d pods", e.nodesAre(nodes), plural(len(nodes), "", "up to "), limit)}
}

func (e *exam) freePodSlot(position int) []Alternative {
	node := e.Nodes[position]
	if staying := slices.DeleteFunc(slices.Clone(node.GetPods()), func(info fwk.PodInfo) bool { return !e.stays(info.GetPod()) }); len(staying) >= node.GetAllocatable().GetAllowedPodNumber() {
		return nil
	}
	one := v1.ResourceList{v1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
	return []Alternative{do(Step{Action: FreeResources, Objects: []Object{e.node(position)}, Resources: one}).but(e.roomIsWanted(position))}
}
