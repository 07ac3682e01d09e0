package simulate

import (
	"slices"
	"sort"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/controller"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

func (w *world) applyDeployment(d *appsv1.Deployment) {
	old, _ := w.box.Informers.Apps().V1().Deployments().Lister().Deployments(d.Namespace).Get(d.Name) // nil if there is none
	if old != nil {
		w.keepUnstated(deploymentRef(d), old, &d.Spec.Replicas, old.Spec.Replicas, &d.Spec.Template, &old.Spec.Template)
		// A manifest cannot be told from one that leaves kubectl rollout pause in force.
		d.Spec.Paused = d.Spec.Paused || old.Spec.Paused
	}
	if w.settleReplicas(members.KindDeployment, d.Name, &d.Spec.Replicas) && w.admitDeployment(d, old) {
		w.putDeployment(d, old)
	}
}

func deploymentRef(d *appsv1.Deployment) members.Ref {
	return members.Ref{Namespace: d.Namespace, Kind: members.KindDeployment, Name: d.Name}
}

func (w *world) putDeployment(d, old *appsv1.Deployment) {
	ref, hash, pods := deploymentRef(d), nextRevision, w.podsOf(d)
	changed := old == nil || w.differs(&old.Spec.Template, &d.Spec.Template)
	if !changed && len(pods) > 0 {
		newest := slices.MaxFunc(pods, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		hash = newest.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	if d.Spec.Paused {
		w.assumeOf(ref, "it is resumed; while it is paused, no new template rolls out")
	}
	w.assumeOfMinReadySeconds(ref, d.Spec.MinReadySeconds)
	scaled := rescaling{d.Namespace, d.Spec.Template.Labels, *d.Spec.Replicas}
	if old != nil {
		scaled.more -= *old.Spec.Replicas
	}
	w.rescaled = append(w.rescaled, scaled)
	w.put(d)
	serial := 0
	w.run(ref, func() bool {
		return w.stepDeployment(d, hash, func() *v1.Pod {
			serial++
			return w.box.DeploymentPod(d, hash, serial)
		})
	})
}

// podsOf returns a Deployment's pods in the order in which its ReplicaSets delete them.
func (w *world) podsOf(d *appsv1.Deployment) []*v1.Pod {
	pods, _ := w.pods.Pods(d.Namespace).List(labels.Everything()) // listing a store cannot fail
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil || workloadOf(pod) != deploymentRef(d)
	})
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return byName(b, a) })
	w.shuffle(pods)
	onNode := map[string]int{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName]++
	}
	ranked := controller.ActivePodsWithRanks{Pods: pods}
	for _, pod := range pods {
		ranked.Rank = append(ranked.Rank, onNode[pod.Spec.NodeName])
	}
	sort.Stable(ranked)
	return pods
}

func served(pod *v1.Pod) int {
	if quorum.Serves(pod) {
		return 1
	}
	return 0
}

// stepDeployment removes what maxUnavailable allows and adds what maxSurge allows.
func (w *world) stepDeployment(d *appsv1.Deployment, hash string, newPod func() *v1.Pod) (acted bool) {
	replicas, pods := int(*d.Spec.Replicas), w.podsOf(d)
	isCurrent := func(pod *v1.Pod) bool { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash }
	floor, total, current, available, starting := 0, len(pods), 0, 0, 0
	if deploymentutil.IsRollingUpdate(d) {
		floor = replicas - int(deploymentutil.MaxUnavailable(*d))
	}
	for _, pod := range pods {
		if available += served(pod); isCurrent(pod) {
			current, starting = current+1, starting+1-served(pod)
		}
	}
	for _, pod := range pods {
		serving := served(pod)
		switch {
		case isCurrent(pod) && current > replicas:
			current, starting = current-1, starting-1+serving
			w.remove(pod, "scaled down")
		// Even an old pod that is not ready stays while the new ones are not.
		case !isCurrent(pod) && total-starting > floor && (serving == 0 || available > floor):
			w.remove(pod, "replaced by the new revision")
		default:
			continue
		}
		total, available, acted = total-1, available-serving, true
	}
	for ; current < replicas && total < replicas+int(deploymentutil.MaxSurge(*d)); current, total, acted = current+1, total+1, true {
		w.create(newPod(), "")
	}
	return acted
}
