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
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// budget is a PodDisruptionBudget and how many ready pods it insists on.
type budget struct {
	*policyv1.PodDisruptionBudget
	selection fwk.AffinityTerm
	needed    int
}

func (w *world) readBudgets() {
	if w.budgets != nil {
		return
	}
	w.budgets = catalog.New[string, *budget]()
	all, _ := w.box.Informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything()) // listing a store cannot fail
	if len(all) == 0 {
		w.assume("There is no PodDisruptionBudget: none was found.")
	}
	var budgets []*budget
	for _, pdb := range all {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if !w.check(err) {
			return
		}
		b := &budget{pdb, catalog.InNamespace(pdb.Namespace, selector), int(pdb.Status.DesiredHealthy)}
		// The catalog files a selector as a pod's affinity term.
		w.budgets.Add(b, b.Namespace, &framework.PodInfo{Pod: &v1.Pod{}, RequiredAffinityTerms: []fwk.AffinityTerm{b.selection}})
		budgets = append(budgets, b)
	}
	covered, more := map[*budget]int{}, map[*budget]int{}
	if slices.ContainsFunc(budgets, (*budget).isUnobserved) {
		for _, pod := range w.podsBefore {
			for _, b := range w.budgetsOver(pod) {
				covered[b]++
			}
		}
	}
	for _, r := range w.rescaled {
		for _, b := range w.budgetsOver(&v1.Pod{Namespace: r.namespace, Labels: r.podLabels}) {
			more[b] += int(r.more)
		}
	}
	// The controller has not seen a budget from a file, nor the replicas of this change.
	for _, b := range budgets {
		if b.isUnobserved() {
			w.check(b.expect(covered[b] + more[b]))
		} else if more[b] != 0 {
			w.check(b.expect(int(b.Status.ExpectedPods) + more[b]))
		}
	}
}

func (b *budget) isUnobserved() bool { return b.Status.ObservedGeneration == 0 }

// expect works out what the budget needs if it covers that many pods.
func (b *budget) expect(pods int) (err error) {
	if b.Spec.MaxUnavailable != nil {
		b.needed, err = intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, pods, true)
		b.needed = pods - b.needed
	} else if b.Spec.MinAvailable != nil {
		b.needed, err = intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, pods, true)
	}
	return err
}

// budgetsOver returns those that select a pod, in no order.
func (w *world) budgetsOver(pod *v1.Pod) (over []*budget) {
	if w.budgets == nil {
		return nil
	}
	for term := range w.budgets.Selecting(pod) {
		over = slices.AppendSeq(over, term.Holders.All)
	}
	return over
}

// rescaling is the replicas that a change adds to a workload, or takes away.
type rescaling struct {
	namespace string
	podLabels labels.Set
	more      int32
}

func (b *budget) counts(pod *v1.Pod) bool {
	return b.selection.Matches(pod, nil) && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod)
}

func (w *world) readyUnder(b *budget) int {
	if w.ready[b] == nil {
		moment, err := w.box.Moment()
		if !w.check(err) {
			return 0
		}
		w.ready[b] = sets.New[string]()
		for placed := range moment.Pods.Find(snapshot.Query{Term: b.selection}).All {
			if pod := placed.Info().GetPod(); b.counts(pod) {
				w.ready[b].Insert(pod.Name)
			}
		}
	}
	return w.ready[b].Len()
}

// grounds are what the Eviction API has refused a pod on. It refuses the next pod with the same, until something changes.
type grounds struct {
	// budget is nil if there are several.
	budget  *budget
	budgets int
	ready   bool
}

func (w *world) groundsOf(pod *v1.Pod) grounds {
	budgets := w.budgetsOver(pod)
	if len(budgets) == 1 {
		return grounds{budgets[0], 1, podutil.IsPodReady(pod)}
	}
	return grounds{budgets: len(budgets)}
}

// refusal returns why the Eviction API would refuse, or nil.
func (w *world) refusal(pod *v1.Pod) *Blocker {
	var b *budget
	var covering []string
	for _, b = range w.budgetsOver(pod) {
		covering = append(covering, b.Name)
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
