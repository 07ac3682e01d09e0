package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

func (e *exam) podAffinity(nodes []int) Finding {
	terms := e.Info.GetRequiredAffinityTerms()
	var selectors, keys, matched []string
	for _, term := range terms {
		selector := cmp.Or(term.Selector.String(), "for any pod")
		if labels.MatchesNothing(term.Selector) {
			selector = "that has no labelSelector"
		}
		selectors, keys = append(selectors, selector), append(keys, term.TopologyKey)
		if len(e.Topology.Domains(term.TopologyKey).Names) == 0 {
			return labelMissing(term.TopologyKey, "pod affinity", e.nodes(nodes))
		}
	}
	for placed := range e.Attractors(terms) {
		matched = append(matched, e.podName(placed.Info().GetPod()))
	}
	if len(matched) > 0 {
		if !e.Home.Tied() {
			return e.undetermined(nodes)
		}
		return e.blameImmediate(Finding{Cause: AffinityExcludesVolume, Remedy: "run a matching pod there, or make the affinity preferred",
			Evidence: fmt.Sprintf("%s, and the pod's affinity asks for the %s of %s", e.ties(), List(keys), List(matched))})
	}
	finding := Finding{Cause: PodAffinityUnmatched, Evidence: "no running pod matches the required pod affinity " + join(" and ", selectors...),
		Remedy: "start such a pod, or correct the selector or its namespaces"}
	labelled := slices.DeleteFunc(slices.Clone(nodes), func(position int) bool {
		return !terms[0].Selector.Matches(labels.Set(e.Topology.Node(position).Labels))
	})
	if len(labelled) > 0 && !terms[0].Selector.Matches(labels.Set{}) {
		finding.Remedy = "use nodeAffinity instead, because those labels are on " + e.nodes(labelled) + " and podAffinity selects pods"
	}
	return finding
}

func labelMissing(key, rule, nodes string) Finding {
	return Finding{Cause: TopologyLabelMissing, Evidence: fmt.Sprintf("the topologyKey %s of the pod's %s is missing on %s", key, rule, nodes),
		Remedy: "label the nodes, or correct the key"}
}

// repellers returns the pods whose anti-affinity, or the pod's own, rules out any of the nodes,
// and the widest key on which that happens.
func (e *exam) repellers(nodes []int) (pods []*v1.Pod, key string) {
	blocked := e.Topology.SetOf(nodes)
	for placed, on := range e.Repellers(e.Info) {
		domains := e.Topology.Domains(on)
		if !blocked.Touches(domains, placed.Position()) {
			continue
		}
		pods = append(pods, placed.Info().GetPod())
		if n, widest := len(domains.Names), len(e.Topology.Domains(key).Names); key == "" || n < widest || (n == widest && key == v1.LabelHostname) {
			key = on
		}
	}
	return pods, key
}

func (e *exam) podNames(pods []*v1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = e.podName(pod)
	}
	return List(names)
}

func (e *exam) antiAffinityAside(nodes []int) string {
	pods, _ := e.repellers(nodes)
	return join(" with ", e.nodesAre(nodes)+" ruled out by anti-affinity", e.podNames(pods))
}

func (e *exam) antiAffinity(nodes []int) Finding {
	pods, key := e.repellers(nodes)
	if len(pods) == 0 {
		return Finding{Cause: AntiAffinity, Evidence: "required anti-affinity with a nominated pod rules out " + e.nodes(nodes), Remedy: "add 1 more node" + e.in(nodes)}
	}
	finding := Finding{Cause: AntiAffinity, Evidence: fmt.Sprintf("required anti-affinity on %s with %s rules out %s", key, e.podNames(pods), e.nodes(nodes))}
	if deployment := e.stalledRollout(pods); deployment != nil {
		finding.Cause = RolloutDeadlock
		finding.Evidence += fmt.Sprintf(", and Deployment %s keeps its old pods until this one runs, because its maxUnavailable comes to 0", deployment.Name)
		finding.Remedy = "set strategy.rollingUpdate.maxUnavailable to 1, or add " + e.more(1, key)
		return finding
	}
	if e.Home.Fixes(key) {
		finding.Remedy = "move the other pod, or " + rebuildRemedy
		return e.blameClaims(finding)
	}
	needed := 1
	if slices.ContainsFunc(e.Info.GetRequiredAntiAffinityTerms(), func(term fwk.AffinityTerm) bool { return catalog.MaySelect(term, e.Pod) }) {
		needed = e.stillToPlace()
	}
	finding.Remedy = "add " + e.more(needed, key)
	if key == v1.LabelHostname {
		finding.Remedy += e.in(nodes)
	}
	finding.Remedy += ", or make the anti-affinity preferred"
	return e.blameClaims(finding)
}

// stalledRollout returns the pod's Deployment if the pods in the way are its old ones and it will not remove any.
func (e *exam) stalledRollout(inTheWay []*v1.Pod) *appsv1.Deployment {
	deployment, err := e.deployments.Deployments(e.Pod.Namespace).Get(e.Self.Deployment)
	if err != nil || !KeepsAllOldPods(deployment) || slices.ContainsFunc(inTheWay, func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return nil
	}
	if slices.ContainsFunc(e.OtherRevisions(), func(old seats.Location) bool {
		return slices.ContainsFunc(inTheWay, func(pod *v1.Pod) bool { return old.Pod() != nil && pod.UID == old.Pod().UID })
	}) {
		return deployment
	}
	return nil
}

// KeepsAllOldPods reports whether a rollout removes no old pod before a new one is available.
func KeepsAllOldPods(deployment *appsv1.Deployment) bool {
	return deploymentutil.IsRollingUpdate(deployment) && deployment.Spec.Strategy.RollingUpdate != nil &&
		ptr.Deref(deployment.Spec.Replicas, 0) > 0 && deploymentutil.MaxUnavailable(*deployment) == 0
}

// stillToPlace counts the replicas, this one included, that need a place like the pod's.
// An OrderedReady StatefulSet has not made them all yet.
func (e *exam) stillToPlace() int {
	waiting, settled := 1, 0
	for _, sibling := range e.Siblings() {
		switch {
		case sibling.Workload != e.Self.Workload || sibling.State == seats.Dormant || sibling.State == seats.Presumed:
		case e.Home.Tied():
			if sibling.Home == e.Home {
				waiting++
			}
		case sibling.State != seats.Unplaced:
			settled++
		case sibling.HasLivePod():
			waiting++
		}
	}
	if e.Home.Tied() {
		return waiting
	}
	var replicas *int32
	if e.Self.Set != nil {
		replicas = e.Self.Set.Spec.Replicas
	} else if set, err := e.replicaSets.ReplicaSets(e.Pod.Namespace).Get(e.Self.Workload.Name); err == nil && e.Self.Workload.Kind == members.KindReplicaSet {
		replicas = set.Spec.Replicas
	}
	return max(waiting, int(ptr.Deref(replicas, 0))-settled)
}
