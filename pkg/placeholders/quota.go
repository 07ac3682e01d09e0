package placeholders

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
)

// quotas charges the members that have no pod to their namespaces' quotas, which do not count them.
// Otherwise a tenant could run one pod after another, and have room held for them all.
type quotas struct {
	lister  corelisters.ResourceQuotaLister
	charged map[*v1.ResourceQuota]v1.ResourceList
}

// charge reports whether the namespace could still have the pod.
func (q quotas) charge(pod *v1.Pod) bool {
	evaluator := core.NewPodEvaluator(nil, clock.RealClock{})
	usage, _ := evaluator.Usage(pod)                                           // fails only for what is not a pod
	all, _ := q.lister.ResourceQuotas(pod.Namespace).List(labels.Everything()) // listing a store cannot fail
	totals := map[*v1.ResourceQuota]v1.ResourceList{}
	for _, limit := range all {
		if matches, _ := evaluator.Matches(limit, pod); !matches { // the API server has validated its scopes
			continue
		}
		totals[limit] = quota.Add(q.charged[limit], usage)
		if within, _ := quota.LessThanOrEqual(quota.Mask(quota.Add(limit.Status.Used, totals[limit]), quota.ResourceNames(usage)), limit.Status.Hard); !within {
			return false
		}
	}
	maps.Copy(q.charged, totals)
	return true
}
