package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// budget is a PodDisruptionBudget and how many ready pods it insists on.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	needed   int
}

func (w *world) readBudgets() {
	if w.budgets != nil {
		return
	}
	w.budgets = map[string][]budget{}
	all, _ := w.box.Informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything()) // listing a store cannot fail
	if len(all) == 0 {
		w.assume("There is no PodDisruptionBudget: none was found.")
	}
	for _, pdb := range all {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if !w.check(err) {
			return
		}
		b := budget{pdb, selector, int(pdb.Status.DesiredHealthy)}
		// The controller has not seen a budget from a file, nor the replicas of this change.
		if more := w.rescaledUnder(b); pdb.Status.ObservedGeneration == 0 || more != 0 {
			expected := w.expectedUnder(b) + more
			if pdb.Spec.MaxUnavailable != nil {
				b.needed, err = intstr.GetScaledValueFromIntOrPercent(pdb.Spec.MaxUnavailable, expected, true)
				b.needed = expected - b.needed
			} else if pdb.Spec.MinAvailable != nil {
				b.needed, err = intstr.GetScaledValueFromIntOrPercent(pdb.Spec.MinAvailable, expected, true)
			}
			w.check(err)
		}
		w.budgets[pdb.Namespace] = append(w.budgets[pdb.Namespace], b)
	}
}

// expectedUnder returns how many pods a budget covered before the change.
func (w *world) expectedUnder(b budget) (expected int) {
	if b.Status.ObservedGeneration != 0 {
		return int(b.Status.ExpectedPods)
	}
	for _, pod := range w.podsBefore[b.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			expected++
		}
	}
	return expected
}

// rescaling is the replicas that a change adds to a workload, or takes away.
type rescaling struct {
	namespace string
	podLabels labels.Set
	more      int32
}

func (w *world) rescaledUnder(b budget) (more int) {
	for _, r := range w.rescaled {
		if r.namespace == b.Namespace && b.selector.Matches(r.podLabels) {
			more += int(r.more)
		}
	}
	return more
}

func (w *world) readyUnder(b budget) (ready int) {
	moment, err := w.box.Moment()
	if !w.check(err) {
		return 0
	}
	term := fwk.AffinityTerm{Namespaces: sets.New(b.Namespace), Selector: b.selector, NamespaceSelector: labels.Nothing()}
	for placed := range moment.Pods.Find(snapshot.Query{Term: term}).All {
		if pod := placed.Info().GetPod(); term.Matches(pod, nil) && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
			ready++
		}
	}
	return ready
}

// refusal returns why the Eviction API would refuse, or nil.
func (w *world) refusal(pod *v1.Pod) *Blocker {
	var b budget
	var covering []string
	for _, candidate := range w.budgets[pod.Namespace] {
		if candidate.selector.Matches(labels.Set(pod.Labels)) {
			b, covering = candidate, append(covering, candidate.Name)
		}
	}
	if len(covering) == 0 || pod.DeletionTimestamp != nil || pod.Status.Phase == v1.PodPending {
		return nil
	}
	blocker := &Blocker{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Budget: slices.Min(covering)}
	if len(covering) > 1 {
		blocker.Reason = "it is under more than one PodDisruptionBudget: " + diagnosis.List(covering)
		return blocker
	}
	if failure := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); failure != nil && failure.Reason == policyv1.SyncFailedReason {
		blocker.Reason = fmt.Sprintf("PodDisruptionBudget %s allows nothing, as its controller cannot count the pods: %s", b.Name, failure.Message)
		return blocker
	}
	ready, policy := w.readyUnder(b), b.Spec.UnhealthyPodEvictionPolicy
	if ready > b.needed || (!podutil.IsPodReady(pod) && (ready >= b.needed || (policy != nil && *policy == policyv1.AlwaysAllow))) {
		return nil
	}
	blocker.Reason = fmt.Sprintf("PodDisruptionBudget %s needs %d ready pods and has %d", b.Name, b.needed, ready)
	return blocker
}
