package placeholders

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/metrics"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

const (
	mostInAll, mostPerNamespace = 500, 100

	// After a pass, the controller rests for restFactor times as long as its planning took, so that the cycle keeps the rest of the time.
	restFactor = 20
	leastRest  = 10 * time.Millisecond
	// longestRest is for a pass that was slow because the whole process was.
	longestRest = 2 * time.Second
	// passEvery is for what changes with time alone.
	passEvery = time.Second
	// cacheLag is when a change gets a second pass, in case the scheduler's cache heard of it after we did.
	cacheLag = 50 * time.Millisecond
)

// controller serves all profiles of one scheduler, while that leads.
type controller struct {
	client    kubernetes.Interface
	scheduler *scheduler.Scheduler
	holders   []*holder
	watch     *watch
	nominees  *nominees
	// synced reports whether the watch has seen the placeholders of an earlier leader.
	synced      cache.InformerSynced
	changed     chan struct{}
	autoscalers atomic.Pointer[autoscalers]
	quotas      corelisters.ResourceQuotaLister
	events      corelisters.EventLister

	// snapshot is held by the scheduling goroutine except while it waits for a pod.
	snapshot sync.Mutex

	// writing guards the rest. It is a channel so that a preemption can give up waiting.
	writing chan struct{}
	writer  *writer
	planned []*wanted
	adopted bool
	// urgent holds the holds for preemptors that the last plan may not know of, by key.
	urgent map[string]urgentHold
}

// start returns once the first cycle can know whether there is an autoscaler.
func (c *controller) start(ctx context.Context) {
	own := informers.NewSharedInformerFactoryWithOptions(c.client, 0, informers.WithNamespace(names.PlaceholderNamespace))
	all := informers.NewSharedInformerFactory(c.client, 0)
	c.events, c.quotas = own.Core().V1().Events().Lister(), all.Core().V1().ResourceQuotas().Lister()
	_, _ = own.Core().V1().Events().Informer().AddEventHandler(onAnyChange(c.notify)) // fails only once it has stopped
	// Nothing waits for these, so that missing permissions cannot stop scheduling.
	own.Start(ctx.Done())
	all.Start(ctx.Done())

	c.autoscalers.Store(&autoscalers{})
	c.lookForAutoscalers(ctx)
	go wait.UntilWithContext(ctx, c.lookForAutoscalers, lookEvery)
	go c.run(ctx)
}

func (c *controller) lookForAutoscalers(ctx context.Context) {
	found := c.autoscalers.Load().lookAgain(ctx, c.client)
	if *c.autoscalers.Swap(&found) != found {
		klog.FromContext(ctx).Info("Autoscalers found", "karpenter", found.karpenter, "clusterAutoscaler", found.clusterAutoscaler)
	}
	asking := 0.0
	for _, h := range c.holders {
		mode := h.Settings.AskForNodes
		if h.Backlog.SetAutoscaler(mode == config.AskAlways || (mode == config.AskIfFound && found != autoscalers{})); h.Backlog.HasAutoscaler() {
			asking = 1
		}
	}
	metrics.AutoscalerFound.Set(asking)
}

func (c *controller) notify() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *controller) run(ctx context.Context) {
	cache.WaitForCacheSync(ctx.Done(), c.synced)
	for idle := passEvery; ctx.Err() == nil; {
		took := c.reconcile(ctx)
		time.Sleep(min(max(leastRest, restFactor*took), longestRest))
		select {
		case <-c.changed:
			idle = cacheLag
		case <-time.After(idle):
			idle = passEvery
		case <-ctx.Done():
		}
	}
}

// reconcile returns the time that it took from the scheduling cycle.
func (c *controller) reconcile(ctx context.Context) (took time.Duration) {
	defer recovery.Log(ctx)
	var all []*wanted
	held := c.currentHolds()
	began := time.Now()
	for _, h := range c.holders {
		holds, waited := c.planHolds(ctx, h, held)
		took -= waited
		a := asker{h, c.autoscalers.Load().karpenter}
		all = slices.Concat(all, holds, a.asks(), a.keeps())
	}
	took += time.Since(began)

	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	c.planned = all
	c.dropUrgentHolds(began)
	c.apply(ctx)
	return took
}

// currentHolds returns them by key: those of the last plan, else those that an earlier leader left.
func (c *controller) currentHolds() map[string]*wanted {
	held := map[string]*wanted{}
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	if !c.adopted {
		c.adopted = true
		for _, pod := range c.watch.listPlaceholders() {
			if until, err := time.Parse(time.RFC3339, pod.Annotations[untilAnnotation]); err == nil {
				held[pod.Labels[keyLabel]] = &wanted{pod: asCreated(pod), node: pod.Status.NominatedNodeName, until: until}
			}
		}
	}
	for _, w := range c.wantedNow() {
		if w.purpose() == Hold {
			held[w.pod.Labels[keyLabel]] = w
		}
	}
	return held
}

// planHolds also returns how long it waited for a cycle to end.
func (c *controller) planHolds(ctx context.Context, h *holder, held map[string]*wanted) (_ []*wanted, waited time.Duration) {
	if !h.Settings.HoldRoom || len(h.claimants(held, c.watch.hasRivals())) == 0 {
		h.Backlog.SetHeld(nil, false)
		return nil, 0
	}
	asked := time.Now()
	c.snapshot.Lock()
	defer c.snapshot.Unlock()
	waited = time.Since(asked)
	shared := h.framework.SnapshotSharedLister().(*schedulercache.Snapshot)
	if err := c.scheduler.Cache.UpdateSnapshot(klog.FromContext(ctx), shared); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot update the snapshot") // it has been rebuilt
	}
	nodes, _ := shared.List() // cannot fail
	moment, rivals := h.Moment(nodes), c.watch.listRivals()
	// Taking the moment has brought the index up to it.
	return h.holds(ctx, moment, h.claimants(held, len(rivals) > 0), rivals, quotas{c.quotas, map[*v1.ResourceQuota]v1.ResourceList{}}), waited
}

// apply needs c.writing.
func (c *controller) apply(ctx context.Context) {
	all := c.wantedNow()
	allowed := withinBounds(all)
	existing := c.writer.apply(ctx, allowed, c.watch.listPlaceholders())
	said, inPlace, missing := c.eventsByPod(), map[Purpose]int{}, len(all)
	for _, w := range allowed {
		if pod := existing[w.pod.Name]; isInPlace(w, pod) {
			inPlace[w.purpose()]++
			if missing--; slices.ContainsFunc(said[pod.UID], w.isDeclinedBy) {
				declineAll(w)
			}
		}
	}
	for _, purpose := range purposes() {
		metrics.Placeholders.WithLabelValues(string(purpose)).Set(float64(inPlace[purpose]))
	}
	metrics.PlaceholdersMissing.Set(float64(missing))
}

func (c *controller) eventsByPod() map[types.UID][]*v1.Event {
	byPod := map[types.UID][]*v1.Event{}
	events, _ := c.events.List(labels.Everything()) // listing a store cannot fail
	for _, event := range events {
		byPod[event.InvolvedObject.UID] = append(byPod[event.InvolvedObject.UID], event)
	}
	return byPod
}

// withinBounds keeps the first placeholders of each namespace, so that no tenant can use up the quota.
func withinBounds(all []*wanted) (allowed []*wanted) {
	perTenant := map[string]int{}
	for _, w := range all {
		if tenant := w.tenant(); len(allowed) < mostInAll && perTenant[tenant] < mostPerNamespace {
			allowed = append(allowed, w)
			perTenant[tenant]++
		}
	}
	return allowed
}

func onAnyChange(do func()) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{AddFunc: func(any) { do() }, UpdateFunc: func(any, any) { do() }, DeleteFunc: func(any) { do() }}
}
