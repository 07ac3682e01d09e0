package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

func (w *world) loseZones(names []string) {
	moment, err := w.box.Moment()
	if len(names) == 0 || !w.check(err) {
		return
	}
	w.assumptions.Insert("A lost zone's nodes are deleted. While they only are NotReady, their StatefulSet pods are not replaced.")
	topology, lost := moment.Topology, sets.New[string]()
	for _, name := range names {
		nodes := topology.Zones().Named(name)
		if nodes == nil {
			w.check(fmt.Errorf("no node is in zone %q; the zones are: %s", name, diagnosis.List(topology.Zones().Names)))
		}
		for _, position := range nodes {
			lost.Insert(topology.Node(position).Name)
			w.check(w.box.Remove(topology.Node(position)))
		}
	}
	for _, pod := range w.podsOn(lost) {
		w.evict(pod, "")
	}
}

func (w *world) podsOn(nodes sets.Set[string]) []*v1.Pod {
	return slices.DeleteFunc(w.allPods(), func(pod *v1.Pod) bool { return !nodes.Has(pod.Spec.NodeName) })
}

// drain evicts what the budgets allow, lets the replacements start, and goes on with the rest, as kubectl drain does.
func (w *world) drain(names []string) {
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		node, err := w.box.Informers.Core().V1().Nodes().Lister().Get(name)
		if !w.check(err) {
			return
		}
		node = node.DeepCopy()
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
		w.put(node)
	}
	left := slices.DeleteFunc(w.podsOn(sets.New(names...)), members.IsDaemon)
	budgets := w.budgetsOf(left)
	for _, pod := range left {
		for _, reason := range objections(pod) {
			w.blockers = append(w.blockers, Blocker{pod.Namespace, pod.Name, pod.Spec.NodeName, reason})
		}
	}
	for evicted := true; evicted && w.err == nil; w.settle() {
		before := len(left)
		left = slices.DeleteFunc(left, func(pod *v1.Pod) bool {
			if w.refusal(pod, budgets) != "" {
				return false
			}
			w.evict(pod, "")
			return true
		})
		evicted = len(left) < before
	}
	for _, pod := range left {
		w.blockers = append(w.blockers, Blocker{pod.Namespace, pod.Name, pod.Spec.NodeName, w.refusal(pod, budgets)})
	}
}

// objections stop a particular tool from draining. The simulation still shows where the pod would go.
func objections(pod *v1.Pod) (reasons []string) {
	if key := "cluster-autoscaler.kubernetes.io/safe-to-evict"; pod.Annotations[key] == "false" {
		reasons = append(reasons, key+`: "false" stops Cluster Autoscaler`)
	}
	if key := "karpenter.sh/do-not-disrupt"; pod.Annotations[key] != "" && pod.Annotations[key] != "false" {
		reasons = append(reasons, key+" stops Karpenter")
	}
	if metav1.GetControllerOfNoCopy(pod) == nil {
		reasons = append(reasons, "it has no controller, so kubectl drain needs --force")
	}
	return reasons
}

// budget is a PodDisruptionBudget and how many ready pods it insists on.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	needed   int
}

func (w *world) budgetsOf(pods []*v1.Pod) (budgets []budget) {
	all, _ := w.box.Informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything()) // listing a store cannot fail
	if len(all) == 0 {
		w.assumptions.Insert("There is no PodDisruptionBudget: none was found.")
	}
	for _, pdb := range all {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		b := budget{pdb, selector, int(pdb.Status.DesiredHealthy)}
		if !w.check(err) || !slices.ContainsFunc(pods, b.covers) {
			continue
		}
		// The controller has not seen a budget from a file.
		if pdb.Status.ObservedGeneration == 0 {
			covered, _ := w.count(b)
			if pdb.Spec.MaxUnavailable != nil {
				b.needed, err = intstr.GetScaledValueFromIntOrPercent(pdb.Spec.MaxUnavailable, covered, true)
				b.needed = covered - b.needed
			} else if pdb.Spec.MinAvailable != nil {
				b.needed, err = intstr.GetScaledValueFromIntOrPercent(pdb.Spec.MinAvailable, covered, true)
			}
			w.check(err)
		}
		budgets = append(budgets, b)
	}
	return budgets
}

func (b budget) covers(pod *v1.Pod) bool {
	return pod.Namespace == b.Namespace && b.selector.Matches(labels.Set(pod.Labels))
}

func (w *world) count(b budget) (covered, ready int) {
	pods, _ := w.pods.Pods(b.Namespace).List(b.selector) // listing a store cannot fail
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
			ready++
		}
	}
	return len(pods), ready
}

// refusal returns why the Eviction API would refuse, or "".
func (w *world) refusal(pod *v1.Pod, all []budget) string {
	budgets := slices.DeleteFunc(slices.Clone(all), func(b budget) bool { return !b.covers(pod) })
	if len(budgets) == 0 || pod.DeletionTimestamp != nil || pod.Status.Phase == v1.PodPending {
		return ""
	}
	b := budgets[0]
	if len(budgets) > 1 {
		return "it is under more than one PodDisruptionBudget: " + diagnosis.List([]string{b.Name, budgets[1].Name})
	}
	_, ready := w.count(b)
	policy := b.Spec.UnhealthyPodEvictionPolicy
	if ready > b.needed || (!podutil.IsPodReady(pod) && (ready >= b.needed || (policy != nil && *policy == policyv1.AlwaysAllow))) {
		return ""
	}
	return fmt.Sprintf("PodDisruptionBudget %s needs %d ready pods and has %d", b.Name, b.needed, ready)
}
