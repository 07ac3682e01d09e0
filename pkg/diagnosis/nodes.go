package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// orAddANode completes a remedy. A new node is no help to a local volume.
func (e *exam) orAddANode(nodes []int) string {
	if e.Home.Local() {
		return ""
	}
	return ", or add 1 more node" + e.in(nodes)
}

// dedicated tells a node that is set aside for others from one that is in trouble.
func (e *exam) dedicated(position int) bool {
	taint, _ := e.Untolerated(position)
	return !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}

func (e *exam) taintedBeyondCordon(position int) bool {
	taint, _ := e.Untolerated(position)
	return taint.Key != v1.TaintNodeUnschedulable
}

func (e *exam) cordoned(nodes []int) Finding {
	return Finding{Cause: NodesCordoned, Evidence: e.nodesAre(nodes) + " cordoned", Remedy: "uncordon " + plural(len(nodes), "it", "one") + e.orAddANode(nodes)}
}

func (e *exam) tainted(nodes []int) Finding {
	taints := make([]string, len(nodes))
	for i, position := range nodes {
		taint, _ := e.Untolerated(position)
		taints[i] = taint.ToString()
	}
	remedy := "repair the node"
	if slices.ContainsFunc(nodes, e.dedicated) {
		remedy = "tolerate or remove the taint"
		if len(e.SpreadConstraints) > 0 && !e.Home.Tied() {
			remedy += ", set nodeTaintsPolicy: Honor on the spread constraints"
		}
	}
	return Finding{Cause: NodesTainted, Evidence: e.nodesAre(nodes) + " tainted with " + List(taints), Remedy: remedy + e.orAddANode(nodes)}.withNote(e.immediateNote())
}

func (e *exam) attachLimit(nodes []int) Finding {
	return Finding{Cause: AttachLimitReached, Evidence: e.nodesAre(nodes) + " at the attach limit for volumes",
		Remedy: "move a pod with a volume away" + e.orAddANode(nodes)}
}

func (e *exam) podLimit(nodes []int) Finding {
	limit := 0
	for _, position := range nodes {
		limit = max(limit, e.Nodes[position].GetAllocatable().GetAllowedPodNumber())
	}
	return Finding{Cause: PodLimitReached, Evidence: fmt.Sprintf("%s at the limit of %s%d pods", e.nodesAre(nodes), plural(len(nodes), "", "up to "), limit),
		Remedy: "move a pod away or raise the kubelet's maxPods" + e.orAddANode(nodes)}
}

func (e *exam) full(nodes []int) Finding {
	var short []string
	for _, position := range nodes {
		for _, reason := range e.verdicts.reasons(stock.NodeResourcesFit, position) {
			if name, ok := strings.CutPrefix(reason, "Insufficient "); ok && !slices.Contains(short, name) {
				short = append(short, name)
			}
		}
	}
	slices.Sort(short)
	var figures []string
	for _, name := range short[:min(len(short), namesInAList)] {
		figures = append(figures, e.closestMiss(v1.ResourceName(name), nodes))
	}
	resources := strings.Join(short, " or ")
	return Finding{Cause: NodesFull, Evidence: e.nodesAre(nodes) + " short of " + resources, Figures: join("; ", figures...),
		Remedy: "free " + resources + " there or lower the pod's requests" + e.orAddANode(nodes)}
}

// closestMiss gives the need and the most that is free, among the nodes that lack the resource.
func (e *exam) closestMiss(name v1.ResourceName, nodes []int) string {
	best, bestFree := -1, int64(0)
	for _, position := range nodes {
		if !slices.Contains(e.verdicts.reasons(stock.NodeResourcesFit, position), "Insufficient "+string(name)) {
			continue
		}
		if free := snapshot.Free(e.Nodes[position], name); best < 0 || free > bestFree {
			best, bestFree = position, free
		}
	}
	if needs := snapshot.Amount(e.Info.CalculateResource().Resource, name); needs > bestFree {
		return fmt.Sprintf("%s: needs %s, %s has %s free", name, amount(name, needs), e.Topology.Node(best).Name, amount(name, max(0, bestFree)))
	}
	return fmt.Sprintf("%s: what is free on %s is kept for a nominated pod", name, e.Topology.Node(best).Name)
}

func amount(name v1.ResourceName, value int64) string {
	const mebibyte = 1 << 20
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case value >= mebibyte:
		value -= value % mebibyte
	}
	return resource.NewQuantity(value, resource.BinarySI).String()
}
