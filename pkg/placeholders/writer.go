package placeholders

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
)

const (
	workers      = 16
	writeTimeout = 10 * time.Second
	// A default scheduler that has restarted sees a hold only once that changes. It waits longer than this for its Lease.
	touchEvery = 5 * time.Second
	// touchesPerSecond bounds that traffic when there are many holds.
	touchesPerSecond = 20
	// watchLag is how long our own write counts for more than the watch, which may not show it yet.
	watchLag = 2 * time.Second
)

// writer makes the placeholders that are wanted, and removes all others. It is for one goroutine at a time.
type writer struct {
	pods    coreclient.PodInterface
	owner   *owner
	backoff *flowcontrol.Backoff
	// written holds the recent results of our writes, by name. A deletion's pod is nil.
	written map[string]write
}

type write struct {
	pod *v1.Pod
	at  time.Time
	// replaces is the version that the watch showed, or nil.
	replaces *v1.Pod
	err      error
}

func newWriter(pods coreclient.PodInterface, o *owner) *writer {
	return &writer{pods: pods, owner: o, backoff: flowcontrol.NewBackOff(200*time.Millisecond, 30*time.Second), written: map[string]write{}}
}

// apply takes the placeholders that the watch shows, and returns those that there are afterwards.
func (w *writer) apply(ctx context.Context, all []*wanted, watched map[string]*v1.Pod) map[string]*v1.Pod {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	w.backoff.GC()
	existing := w.withOwnWrites(watched)
	if len(all) == 0 && len(existing) == 0 {
		w.owner.release(ctx)
		return existing
	}
	if len(all) > 0 && !w.backoff.IsInBackOffSinceUpdate(ownerName, time.Now()) {
		if err := w.record(ctx, ownerName, w.owner.renew(ctx)); isRefusal(err) {
			declineAll(all...)
		}
	}
	byName, touchAfter := map[string]*wanted{}, max(touchEvery, time.Duration(len(all))*time.Second/touchesPerSecond)
	for _, want := range all {
		byName[want.pod.Name] = want
	}
	// Those that replace others come first, so that no room is free in between.
	w.each(ctx, slices.Collect(maps.Keys(byName)), existing, watched, func(name string) (*v1.Pod, error) {
		pod, err := w.ensure(ctx, byName[name], existing[name], touchAfter)
		if isRefusal(err) {
			declineAll(byName[name])
		}
		return pod, err
	})
	unwanted := slices.DeleteFunc(slices.Collect(maps.Keys(existing)), func(name string) bool { return byName[name] != nil })
	w.each(ctx, unwanted, existing, watched, func(name string) (*v1.Pod, error) { return w.remove(ctx, existing[name]) })
	return existing
}

func (w *writer) withOwnWrites(watched map[string]*v1.Pod) map[string]*v1.Pod {
	maps.DeleteFunc(w.written, func(name string, last write) bool {
		return time.Since(last.at) > watchLag || (watched[name] != last.replaces && (watched[name] == nil || last.pod == nil || watched[name].ResourceVersion == last.pod.ResourceVersion))
	})
	existing := maps.Clone(watched)
	for name, last := range w.written {
		setOrDelete(existing, name, last.pod)
	}
	return existing
}

func setOrDelete(pods map[string]*v1.Pod, name string, pod *v1.Pod) {
	if pods[name] = pod; pod == nil {
		delete(pods, name)
	}
}

// each runs a step for each name that is not backing off. A step returns the pod as it is afterwards.
func (w *writer) each(ctx context.Context, all []string, existing, watched map[string]*v1.Pod, step func(name string) (*v1.Pod, error)) {
	all = slices.DeleteFunc(all, func(name string) bool { return w.backoff.IsInBackOffSinceUpdate(name, time.Now()) })
	results := make([]write, len(all))
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), workers, len(all), func(i int) { results[i].pod, results[i].err = step(all[i]) })
	for i, name := range all {
		if result := results[i]; result.pod != existing[name] {
			w.written[name] = write{pod: result.pod, at: time.Now(), replaces: watched[name]}
			setOrDelete(existing, name, result.pod)
		}
		_ = w.record(ctx, name, results[i].err)
	}
}

func (w *writer) record(ctx context.Context, name string, err error) error {
	if err == nil {
		w.backoff.Reset(name)
		return nil
	}
	// The watch will show what has got in between.
	if w.backoff.Next(name, time.Now()); !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && !errors.Is(err, context.Canceled) {
		metrics.PlaceholderErrors.Inc()
		klog.FromContext(ctx).Error(err, "Cannot write a placeholder; scheduling goes on without it", "name", name)
	}
	return err
}

// isRefusal tells an answer that will not change from an API server in trouble.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
}

// declineAll keeps pods from waiting for nodes that nobody has been asked for.
func declineAll(all ...*wanted) {
	for _, want := range all {
		if want.declined != nil {
			want.declined()
		}
	}
}

func (w *writer) ensure(ctx context.Context, want *wanted, pod *v1.Pod, touchAfter time.Duration) (_ *v1.Pod, err error) {
	if w.owner.job == nil {
		return pod, nil
	}
	if pod != nil && !w.owner.owns(pod) {
		if pod, err = w.remove(ctx, pod); err != nil {
			return pod, err
		}
	}
	if pod == nil {
		pod = want.pod.DeepCopy()
		pod.OwnerReferences = []metav1.OwnerReference{w.owner.reference()}
		if pod, err = w.pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	touched, _ := time.Parse(time.RFC3339, pod.Annotations[touchedAnnotation]) // zero if it never was
	if isInPlace(want, pod) && (want.purpose() != Hold || time.Since(touched) < touchAfter) {
		return pod, nil
	}
	return w.setStatus(ctx, want, pod)
}

// isInPlace reports whether others can see what the placeholder says. A pod is created without a status.
func isInPlace(want *wanted, pod *v1.Pod) bool {
	if pod == nil || want.purpose() == Hold {
		return pod != nil && pod.Status.NominatedNodeName == want.node
	}
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return condition != nil && condition.Reason == v1.PodReasonUnschedulable
}

func (w *writer) setStatus(ctx context.Context, want *wanted, pod *v1.Pod) (*v1.Pod, error) {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   v1.PodStatus      `json:"status"`
	}
	if patch.Status.NominatedNodeName = want.node; want.purpose() == Hold {
		patch.Metadata.Annotations = map[string]string{
			forAnnotation: want.pod.Annotations[forAnnotation], untilAnnotation: want.until.UTC().Format(time.RFC3339), touchedAnnotation: time.Now().UTC().Format(time.RFC3339Nano),
		}
	} else {
		patch.Status.Conditions = []v1.PodCondition{{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, LastTransitionTime: metav1.Now(),
			Message: fmt.Sprintf("This is a placeholder for pod %s, and will never run.", pod.Annotations[forAnnotation]),
		}}
	}
	text, _ := json.Marshal(patch) // cannot fail: it holds only strings and times
	patched, err := w.pods.Patch(ctx, pod.Name, types.MergePatchType, text, metav1.PatchOptions{}, "status")
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return pod, err
	}
	return patched, nil
}

func (w *writer) remove(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	if err := w.pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64)}); err != nil && !apierrors.IsNotFound(err) {
		return pod, err
	}
	return nil, nil
}
