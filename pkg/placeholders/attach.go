package placeholders

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
)

// Attach has a scheduler run the controller from when it leads. Call it after Suite.Install, and before the informers start.
func Attach(ctx context.Context, sched *scheduler.Scheduler, suite *plugins.Suite, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	if len(suite.Profiles) == 0 {
		return nil
	}
	c := &controller{
		client: client, scheduler: sched, changed: make(chan struct{}, 1), writing: make(chan struct{}, 1), urgent: map[string]urgentHold{},
		writer: newWriter(client.CoreV1().Pods(names.PlaceholderNamespace), &owner{jobs: client.BatchV1().Jobs(names.PlaceholderNamespace)}),
	}
	c.watch = newWatch(c.notify, func() {
		for _, h := range c.holders {
			h.Backlog.WakeAll()
		}
	})
	c.nominees = &nominees{watch: c.watch, isCached: func(pod *v1.Pod) bool {
		_, err := sched.Cache.GetPod(pod)
		return err == nil
	}}
	for _, name := range slices.Sorted(maps.Keys(suite.Profiles)) {
		c.serve(&holder{suite.Profiles[name], sched.Profiles[name], sched.Profiles.HandlesSchedulerName(v1.DefaultSchedulerName), cache.NewExpiring()})
	}
	for _, purpose := range purposes() {
		metrics.Placeholders.WithLabelValues(string(purpose)).Set(0)
	}

	// Only the leader asks for a next pod, and its goroutine uses the snapshot from each answer to the next question.
	nextPod, start := sched.NextPod, sync.OnceFunc(func() { c.start(ctx) })
	c.snapshot.Lock()
	var last *v1.Pod
	sched.NextPod = func(logger klog.Logger) (*framework.QueuedPodInfo, error) {
		start()
		if c.nominees.countedTwice.Swap(false) && last != nil {
			sched.SchedulingQueue.Activate(logger, map[string]*v1.Pod{string(last.UID): last})
		}
		c.snapshot.Unlock()
		queued, err := nextPod(logger)
		c.snapshot.Lock()
		if c.nominees.beginCycle(); queued != nil {
			last = queued.Pod
		}
		return queued, err
	}

	pods, podsErr := factory.Core().V1().Pods().Informer().AddEventHandler(c.watch.handler())
	_, nodesErr := factory.Core().V1().Nodes().Informer().AddEventHandler(onAnyChange(c.notify))
	if err := errors.Join(podsErr, nodesErr); err != nil {
		return err
	}
	c.synced = pods.HasSynced
	return nil
}

func (c *controller) serve(h *holder) {
	c.holders = append(c.holders, h)
	h.Backlog.OnChange(c.notify)
	if h.sharesQueue {
		h.framework.SetPodNominator(withoutHolds{c.scheduler.SchedulingQueue})
		return
	}
	h.framework.SetPodNominator(withDefaultSchedulers{c.scheduler.SchedulingQueue, c.nominees})
	if h.Settings.HoldRoom {
		c.holdBeforePreempting(h)
	}
}
