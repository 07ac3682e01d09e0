package plugins

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/requeue"
)

// throttleRetries puts a requeue.Throttle between the queue and the cycles of our profiles.
func (s *Suite) throttleRetries(sched *scheduler.Scheduler) {
	throttle := requeue.NewThrottle(
		func(pod *v1.Pod) {
			sched.SchedulingQueue.Activate(klog.Background(), map[string]*v1.Pod{string(pod.UID): pod})
		},
		func(pod *v1.Pod) bool { return stillUnbound(sched, pod) != nil })
	isRetry := func(queued *framework.QueuedPodInfo) bool {
		return queued != nil && len(queued.UnschedulablePlugins) > 0 && s.Profiles[queued.Pod.Spec.SchedulerName] != nil
	}
	nextPod, handleFailure := sched.NextPod, sched.FailureHandler
	sched.NextPod = func(logger klog.Logger) (*framework.QueuedPodInfo, error) {
		for {
			queued, err := nextPod(logger)
			if !isRetry(queued) || throttle.Admit(queued.Pod, queued.Timestamp, func() { putBack(logger, sched, queued) }) {
				return queued, err
			}
		}
	}
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		// A pod that has a node failed in its binding, which takes none of the cycle's time.
		if isRetry(queued) && queued.Pod.Spec.NodeName == "" {
			defer throttle.Charge(start)
		}
		handleFailure(ctx, fw, queued, status, nomination, start)
	}
}

// stillUnbound returns a pod's latest version, or nil if it is bound or gone.
func stillUnbound(sched *scheduler.Scheduler, was *v1.Pod) *v1.Pod {
	pod, err := sched.Profiles[was.Spec.SchedulerName].SharedInformerFactory().Core().V1().Pods().Lister().Pods(was.Namespace).Get(was.Name)
	if err != nil || pod.UID != was.UID || pod.Spec.NodeName != "" {
		return nil
	}
	return pod
}

// putBack returns a pod to the queue as if it had not been taken out.
func putBack(logger klog.Logger, sched *scheduler.Scheduler, queued *framework.QueuedPodInfo) {
	metrics.PostponedRetries.Inc()
	// The queue ignores what happens to a pod that is out of it.
	pod := stillUnbound(sched, queued.Pod)
	if pod == nil {
		sched.SchedulingQueue.Done(queued.Pod.UID)
		return
	}
	_ = queued.Update(pod) // only a new pod's terms are parsed
	queued.Attempts, queued.UnschedulableCount = queued.Attempts-1, queued.UnschedulableCount-1
	if err := sched.SchedulingQueue.AddUnschedulableIfNotPresent(logger, queued, sched.SchedulingQueue.SchedulingCycle()); err != nil {
		logger.Error(err, "Cannot postpone a retry", "pod", klog.KObj(pod))
	}
}
