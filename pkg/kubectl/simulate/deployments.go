package simulate

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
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
	ref, hash, newest := deploymentRef(d), nextRevision, w.newestOf(d)
	changed := old == nil || w.differs(&old.Spec.Template, &d.Spec.Template)
	if !changed && newest != nil {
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

// stepDeployment removes what maxUnavailable allows and adds what maxSurge allows.
func (w *world) stepDeployment(d *appsv1.Deployment, hash string, newPod func() *v1.Pod) (acted bool) {
	replicas, order := int(*d.Spec.Replicas), w.deletionOrderOf(d, hash)
	floor, total, starting := 0, len(order.pods), order.count[standing{current: true}]
	current := starting + order.count[standing{current: true, serving: true}]
	available := current - starting + order.count[standing{serving: true}]
	if deploymentutil.IsRollingUpdate(d) {
		floor = replicas - int(deploymentutil.MaxUnavailable(*d))
	}
	mayGo := func(s standing) bool {
		if s.current {
			return current > replicas
		}
		// Even an old pod that is not ready stays while the new ones are not.
		return total-starting > floor && (!s.serving || available > floor)
	}
	for pod := order.pop(mayGo); pod != nil; pod = order.pop(mayGo) {
		s, why := order.standingOf(pod), "replaced by the new revision"
		if s.current {
			current, why = current-1, "scaled down"
		}
		if s.serving {
			available--
		} else if s.current {
			starting--
		}
		w.remove(pod, why)
		total, acted = total-1, true
	}
	for ; current < replicas && total < replicas+int(deploymentutil.MaxSurge(*d)); current, total, acted = current+1, total+1, true {
		w.create(newPod(), "")
	}
	return acted
}
