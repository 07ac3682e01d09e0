package plugins

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// quietQueue spares a binding the walk over each waiting pod's hints, which for a thousand pods takes longer than the cycle.
type quietQueue struct {
	queue.SchedulingQueue
	profiles []*Profile
}

// MoveAllToActiveOrBackoffQueue implements queue.SchedulingQueue.
func (q quietQueue) MoveAllToActiveOrBackoffQueue(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any, check queue.PreEnqueueCheck) {
	if event == framework.EventAssignedPodAdd && check == nil {
		check = func(pod *v1.Pod) bool {
			return !slices.ContainsFunc(q.profiles, func(p *Profile) bool { return p.waker.IgnoresArrivals(pod.UID) })
		}
	}
	q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, oldObj, newObj, check)
}

// watchingArrivals returns the plugins that have registered for pods that get a node.
func watchingArrivals(fw framework.Framework) (plugins []string, _ error) {
	for _, plugin := range fw.EnqueueExtensions() {
		events, err := plugin.EventsToRegister(context.Background())
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(events, func(e fwk.ClusterEventWithHint) bool {
			return framework.MatchClusterEvents(e.Event, framework.EventAssignedPodAdd)
		}) {
			plugins = append(plugins, plugin.Name())
		}
	}
	return plugins, nil
}
