package simulate

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// workloadOf returns a pod's Deployment, else its controller, else the pod.
func workloadOf(pod *v1.Pod) members.Ref {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		return members.Ref{Namespace: pod.Namespace, Kind: members.KindPod, Name: pod.Name}
	}
	if name, found := strings.CutSuffix(controller.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); found && controller.Kind == members.KindReplicaSet {
		return members.Ref{Namespace: pod.Namespace, Kind: members.KindDeployment, Name: name}
	}
	return members.Ref{Namespace: pod.Namespace, Kind: controller.Kind, Name: controller.Name}
}

var byWorkload = sandbox.Lookup[*v1.Pod]{Name: "zonal-scheduler/workload", Key: func(pod *v1.Pod) string { return workloadKey(workloadOf(pod)) }}

func workloadKey(workload members.Ref) string {
	return workload.Namespace + "/" + workload.Kind + "/" + workload.Name
}

// podsOf returns a workload's pods, in no order.
func (w *world) podsOf(workload members.Ref) []*v1.Pod {
	return byWorkload.Find(w.box.Informers.Core().V1().Pods().Informer(), workloadKey(workload))
}

// move returns a pod's row in the report, which it starts if need be.
func (w *world) move(pod *v1.Pod) *Move {
	name := cache.MetaObjectToName(pod)
	if w.moves[name] == nil {
		workload := workloadOf(pod)
		member, _ := w.box.Index.MemberOf(pod)
		w.moves[name] = &Move{
			Namespace: pod.Namespace, Name: pod.Name, From: pod.Spec.NodeName,
			workload: workload, stateful: workload.Kind == members.KindStatefulSet || (member != nil && member.Stateful()),
		}
	}
	return w.moves[name]
}

func (w *world) setOutcome(pod *v1.Pod, outcome Outcome, detail string) {
	move := w.move(pod)
	*move = Move{Namespace: move.Namespace, Name: move.Name, From: move.From, Outcome: outcome, Detail: detail, workload: move.workload, stateful: move.stateful}
}

func (w *world) create(pod *v1.Pod, detail string) {
	w.assumeOfPod(pod)
	pod = w.withNamedNode(pod)
	w.put(pod)
	w.recount(pod)
	w.setOutcome(pod, Pending, detail)
	w.queue.add(w.likenessOf(pod), pod)
}

// withNamedNode turns the nodeName in a new pod's template into node affinity, so that the scheduler can say whether it runs there.
func (w *world) withNamedNode(pod *v1.Pod) *v1.Pod {
	node, apps := pod.Spec.NodeName, w.box.Informers.Apps().V1()
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && node == "" {
		if set := w.statefulSet(pod.Namespace, controller.Name); set != nil && controller.Kind == members.KindStatefulSet {
			node = set.Spec.Template.Spec.NodeName
		} else if set, err := apps.ReplicaSets().Lister().ReplicaSets(pod.Namespace).Get(controller.Name); err == nil && controller.Kind == members.KindReplicaSet {
			node = set.Spec.Template.Spec.NodeName
		}
	}
	if node == "" {
		return pod
	}
	w.assumeOf(workloadOf(pod), "its nodeName counts as node affinity, though a real pod skips the scheduler and ignores a cordon")
	pod = pod.DeepCopy()
	pod.Spec.NodeName, pod.Spec.Affinity = "", daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity, node)
	return pod
}

func (w *world) remove(pod *v1.Pod, detail string) {
	w.setOutcome(pod, Removed, detail)
	w.takeOut(pod)
}

// takeOut removes a pod without a word in the report.
func (w *world) takeOut(pod *v1.Pod) {
	w.noteVanishing(pod)
	w.check(w.box.Remove(pod))
	w.recount(pod)
	w.freed = w.freed || pod.Spec.NodeName != ""
	w.wake(workloadOf(pod))
}

// evict removes a pod and leaves it to its controller to make another.
func (w *world) evict(pod *v1.Pod, why string) {
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case members.IsDaemon(pod):
		w.takeOut(pod)
	case w.runStatefulSetOf(pod):
		w.evicted[cache.MetaObjectToName(pod)] = pod
		w.remove(pod, why)
	case controller == nil:
		w.remove(pod, "it has no controller to make it again")
	case pod.DeletionTimestamp != nil && controller.Kind == members.KindReplicaSet:
		w.takeOut(pod) // its successor exists already
	default:
		if controller.Kind != members.KindReplicaSet {
			w.assume("A " + controller.Kind + " makes an evicted pod again at once, as it was.")
		}
		w.remove(pod, why)
		w.create(w.box.Recreated(pod), why)
	}
}
