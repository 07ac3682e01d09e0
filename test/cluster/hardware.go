package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	storage "k8s.io/component-helpers/storage/volume"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// Faults make the simulated hardware misbehave. A nil function means no fault.
type Faults struct {
	// SlowToStop pods stay Terminating.
	SlowToStop func(*v1.Pod) bool
	// Rejected pods fail, as when a kubelet has no room for them after all.
	Rejected func(*v1.Pod) bool
	// Admission has kubelets reject the pods that do not fit beside those that they have started, as real ones do.
	Admission bool
	// Slow claims get no volume yet; Failed ones are sent back to the scheduler.
	Slow, Failed func(*v1.PersistentVolumeClaim) bool
}

// Hardware plays every node's kubelet, and a provisioner for every StorageClass that names one.
type Hardware struct {
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	faults    atomic.Pointer[Faults]
	admission admission
}

var errNotYet = errors.New("held back by a fault")

// SetFaults replaces the faults.
func (h *Hardware) SetFaults(faults Faults) { h.faults.Store(&faults) }

func startHardware(ctx context.Context, client kubernetes.Interface) (*Hardware, error) {
	h := &Hardware{client: client, informers: informers.NewSharedInformerFactory(client, 0)}
	h.SetFaults(Faults{})
	core := h.informers.Core().V1()
	h.informers.Storage().V1().StorageClasses().Informer()
	err := errors.Join(
		Reconcile(ctx, core.Pods().Informer(), 4, h.runPod),
		Reconcile(ctx, core.PersistentVolumeClaims().Informer(), 4, h.provision),
		Reconcile(ctx, core.Nodes().Informer(), 1, h.boot),
		Reconcile(ctx, core.PersistentVolumes().Informer(), 1, h.reclaim),
	)
	h.informers.Start(ctx.Done())
	return h, err
}

// Reconcile calls step for each object that changes, and again while it fails.
func Reconcile[T metav1.Object](ctx context.Context, informer cache.SharedIndexInformer, workers int, step func(context.Context, T) error) error {
	queue := workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, queue.ShutDown)
	for range workers {
		go func() {
			for key, done := queue.Get(); !done; key, done = queue.Get() {
				if object, exists, _ := informer.GetStore().GetByKey(key); exists && step(ctx, object.(T)) != nil {
					queue.AddAfter(key, 100*time.Millisecond)
				}
				queue.Done(key)
			}
		}()
	}
	enqueue := func(obj any) { queue.Add(cache.MetaObjectToName(obj.(T)).String()) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	return err
}

func strikes[T metav1.Object](fault func(T) bool, object T) bool {
	return fault != nil && fault(object)
}

func (h *Hardware) runPod(ctx context.Context, pod *v1.Pod) error {
	pods, faults := h.client.CoreV1().Pods(pod.Namespace), h.faults.Load()
	if pod.DeletionTimestamp != nil {
		if strikes(faults.SlowToStop, pod) {
			return errNotYet
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	if pod.Spec.NodeName == "" || pod.Status.Phase != v1.PodPending {
		return nil
	}
	pod = pod.DeepCopy()
	if strikes(faults.Rejected, pod) || (faults.Admission && !h.admit(pod)) {
		pod.Status.Phase, pod.Status.Reason = v1.PodFailed, "OutOfcpu"
	} else {
		pod.Status.Phase = v1.PodRunning
		podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
	}
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// boot readies a node that Karpenter has made.
func (h *Hardware) boot(ctx context.Context, node *v1.Node) error {
	if node.Labels["karpenter.sh/nodepool"] == "" || len(node.Status.Conditions) > 0 {
		return nil
	}
	_, err := h.client.CoreV1().Nodes().PatchStatus(ctx, node.Name, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	return err
}

func (h *Hardware) provision(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	className := storage.GetPersistentVolumeClaimClass(claim)
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || className == "" {
		return nil
	}
	class, err := h.informers.Storage().V1().StorageClasses().Lister().Get(className)
	if err != nil || class.Provisioner == storage.NotSupportedProvisioner {
		return err
	}
	nodes, _ := h.informers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a store cannot fail
	chosen := claim.Annotations[storage.AnnSelectedNode]
	if *class.VolumeBindingMode == storagev1.VolumeBindingImmediate && claim.Annotations[storage.AnnStorageProvisioner] != "" && len(nodes) > 0 {
		chosen = nodes[rand.IntN(len(nodes))].Name
	}
	if chosen == "" {
		return nil
	}
	faults := h.faults.Load()
	if strikes(faults.Slow, claim) {
		return errNotYet
	}
	node, err := h.client.CoreV1().Nodes().Get(ctx, chosen, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || strikes(faults.Failed, claim) {
		claim = claim.DeepCopy()
		delete(claim.Annotations, storage.AnnSelectedNode)
		_, err = h.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	_, err = h.client.CoreV1().PersistentVolumes().Create(ctx, fixture.Provisioned(claim, class, node), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (h *Hardware) reclaim(ctx context.Context, volume *v1.PersistentVolume) error {
	if volume.Status.Phase != v1.VolumeReleased || volume.Spec.PersistentVolumeReclaimPolicy != v1.PersistentVolumeReclaimDelete || volume.DeletionTimestamp != nil {
		return nil
	}
	return h.client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}
