package members

import (
	"context"
	"errors"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
)

// Listener hears of the changes that may let a waiting pod in. It must not call the index.
type Listener interface {
	// GroupChanged means that a member may have given up a place.
	GroupChanged(group Ref)
	// NeedsChanged means that one of the pod's claims is tied differently, or that its zone-wait has changed.
	NeedsChanged(pod types.UID)
	// PodLeft means that a pod that was bound to the node is gone.
	PodLeft(node string)
	// StoppedWaiting means that the pod is bound or gone.
	StoppedWaiting(pod types.UID)
}

// Index keeps members up to date, one changed object at a time. An event only says what to read
// again from the informers' stores, so the order and the repetition of events do not matter.
type Index struct {
	Volumes reach.Volumes

	settings    *config.Settings
	clock       clock.PassiveClock
	listener    Listener
	podLister   corelisters.PodLister
	claimLister corelisters.PersistentVolumeClaimLister
	pvLister    corelisters.PersistentVolumeLister
	setLister   appslisters.StatefulSetLister
	deployments deployments
	handlers    []cache.ResourceEventHandlerRegistration

	mu     sync.Mutex
	loaded bool

	records map[memberKey]*record
	pods    map[cache.ObjectName]podEntry
	claims  map[cache.ObjectName]*claimEntry

	// mounters holds the pods that mount each claim.
	mounters       catalog.Multimap[mount, cache.ObjectName]
	claimsByStem   catalog.Multimap[cache.ObjectName, cache.ObjectName]
	claimsByVolume catalog.Multimap[string, cache.ObjectName]
	nominated      map[cache.ObjectName]*v1.Pod
	// pendingNominations holds the stored pods that do not show their nomination yet.
	pendingNominations map[cache.ObjectName]*v1.Pod

	// groups also holds all revisions of a Deployment under its Ref.
	groups, families catalog.Multimap[Ref, *record]
	// workloads holds only stateful members.
	workloads catalog.Multimap[Ref, *record]
	// samples holds a pod of each workload and labelled group, for the members whose own we have not seen.
	samples     map[Ref]*v1.Pod
	controllers catalog.Multimap[cache.ObjectName, *record]
	// templates is only asked how many a term may select.
	templates *catalog.Catalog[struct{}, *record]
	cohorts   catalog.Table[cohortKey, cohort]

	lastID ID
	feeds  []*Feed
}

// NewIndex follows the factory's informers. The settings may change until those start.
func NewIndex(ctx context.Context, factory informers.SharedInformerFactory, settings *config.Settings, c clock.PassiveClock, listener Listener) (*Index, error) {
	core, apps := factory.Core().V1(), factory.Apps().V1()
	volumes, volumesErr := reach.NewVolumes(core.PersistentVolumes())
	deployments, deploymentsErr := newDeployments(apps.Deployments())
	x := &Index{
		Volumes:            volumes,
		settings:           settings,
		clock:              c,
		listener:           listener,
		podLister:          core.Pods().Lister(),
		claimLister:        core.PersistentVolumeClaims().Lister(),
		pvLister:           core.PersistentVolumes().Lister(),
		setLister:          apps.StatefulSets().Lister(),
		deployments:        deployments,
		records:            map[memberKey]*record{},
		pods:               map[cache.ObjectName]podEntry{},
		claims:             map[cache.ObjectName]*claimEntry{},
		mounters:           catalog.Multimap[mount, cache.ObjectName]{},
		claimsByStem:       catalog.Multimap[cache.ObjectName, cache.ObjectName]{},
		claimsByVolume:     catalog.Multimap[string, cache.ObjectName]{},
		nominated:          map[cache.ObjectName]*v1.Pod{},
		pendingNominations: map[cache.ObjectName]*v1.Pod{},
		groups:             catalog.Multimap[Ref, *record]{},
		families:           catalog.Multimap[Ref, *record]{},
		workloads:          catalog.Multimap[Ref, *record]{},
		samples:            map[Ref]*v1.Pod{},
		controllers:        catalog.Multimap[cache.ObjectName, *record]{},
		templates:          catalog.New[struct{}, *record](),
	}
	onChange := func(obj any) {
		defer recovery.Log(ctx)
		x.onChange(obj)
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: onChange, DeleteFunc: onChange, UpdateFunc: func(oldObj, newObj any) {
		defer recovery.Log(ctx)
		x.onUpdate(oldObj, newObj)
	}}
	err := errors.Join(volumesErr, deploymentsErr)
	for _, informer := range []cache.SharedIndexInformer{
		core.Pods().Informer(), core.PersistentVolumeClaims().Informer(), core.PersistentVolumes().Informer(),
		apps.StatefulSets().Informer(), apps.Deployments().Informer(),
	} {
		registration, addErr := informer.AddEventHandler(handler)
		x.handlers, err = append(x.handlers, registration), errors.Join(err, addErr)
	}
	return x, err
}

func (x *Index) onChange(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	if object, ok := obj.(metav1.Object); ok {
		x.Refresh(object)
	}
}

func (x *Index) onUpdate(oldObj, newObj any) {
	switch old := oldObj.(type) {
	case *appsv1.StatefulSet:
		// Its status changes with each of its pods.
		set := newObj.(*appsv1.StatefulSet)
		if set.UID == old.UID && set.Generation == old.Generation && set.Status.UpdateRevision == old.Status.UpdateRevision && ownerOf(set) == ownerOf(old) {
			return
		}
	case *appsv1.Deployment:
		if deployment := newObj.(*appsv1.Deployment); deployment.UID == old.UID && deployment.Generation == old.Generation {
			return
		}
		// The template may have mounted other claims.
		x.Refresh(old)
	case *v1.PersistentVolumeClaim:
		x.noteRefusal(old, newObj.(*v1.PersistentVolumeClaim))
	case *v1.PersistentVolume:
		// The claimRef may have named another claim.
		x.Refresh(old)
	}
	x.onChange(newObj)
}

// Refresh reads again what depends on an object that was added, changed or deleted.
func (x *Index) Refresh(object metav1.Object) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.refresh(object)
}

func (x *Index) refresh(object metav1.Object) {
	name := cache.MetaObjectToName(object)
	switch object := object.(type) {
	case *v1.Pod:
		x.refreshPod(name)
	case *v1.PersistentVolumeClaim:
		x.refreshClaim(name)
	case *v1.PersistentVolume:
		if ref := object.Spec.ClaimRef; ref != nil {
			x.refreshClaim(cache.NewObjectName(ref.Namespace, ref.Name))
		}
		for _, claim := range x.claimsByVolume[object.Name].List() {
			x.refreshClaim(claim)
		}
	case *appsv1.StatefulSet:
		x.refreshClaimsNamedAfter(name)
		for _, r := range x.workloads[Ref{name.Namespace, KindStatefulSet, name.Name}].List() {
			x.rebuild(r)
		}
	case *appsv1.Deployment:
		for _, claim := range claimsOfDeployment(object) {
			x.refreshClaim(claim)
		}
	}
}

// Load reads the stores whole, for a caller that filled them without starting the informers.
func (x *Index) Load() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.catchUp()
}

// catchUp reads the stores whole if our handlers are behind them at the first use:
// the scheduler's start-up waits only for its own handlers.
func (x *Index) catchUp() {
	if x.loaded {
		return
	}
	x.loaded = true
	if !slices.ContainsFunc(x.handlers, func(h cache.ResourceEventHandlerRegistration) bool { return !h.HasSynced() }) {
		return
	}
	x.refreshAll(x.claimLister.List)
	// A claim has read its own volume and StatefulSet. What is left is the volumes that are reserved for one still to be made.
	volumes, _ := x.pvLister.List(labels.Everything()) // listing a store cannot fail
	for _, volume := range volumes {
		if ref := volume.Spec.ClaimRef; ref != nil && x.claims[cache.NewObjectName(ref.Namespace, ref.Name)] == nil {
			x.refresh(volume)
		}
	}
	x.refreshAll(x.podLister.List)
}

func (x *Index) refreshAll[T metav1.Object](list func(labels.Selector) ([]T, error)) {
	objects, _ := list(labels.Everything()) // listing a store cannot fail
	for _, object := range objects {
		x.refresh(object)
	}
}
