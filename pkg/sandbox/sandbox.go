// Package sandbox runs the scheduler in process on a copy of a cluster, with no API server.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/manifests"
	zonalconfig "github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
)

// The profiles.
const (
	// Ours is the shipped profile.
	Ours = names.Scheduler
	// LikeStock gives the stock filters' verdicts at our speed: it has no seats, returns or limits.
	LikeStock = v1.DefaultSchedulerName
	// Stock is upstream's default profile, against which the other two are tested.
	Stock = "stock"
)

// Object is an API object of a built-in kind.
type Object interface {
	runtime.Object
	metav1.Object
}

// Sandbox changes only when it is told to, and is for one goroutine.
type Sandbox struct {
	// Informers are never started; their listers hold the objects.
	Informers informers.SharedInformerFactory
	// Index, Settings and Backlog are our profile's.
	Backlog  *backlog.Backlog
	Index    *members.Index
	Settings *zonalconfig.Settings

	scheduler  *scheduler.Scheduler
	diagnosers map[string]*diagnosis.Diagnoser
	// version counts the changes to the objects.
	version int
	suite   *plugins.Suite
	logger  klog.Logger
	// finished holds, by claim, the pods that mount it and have finished.
	finished map[cache.ObjectName][]string
	// journal is nil outside WhatIf.
	journal *[]change
}

// Options may all be left out.
type Options struct {
	// Configure changes the shipped configuration, and Settings replaces the arguments of our plugins in it.
	Configure func(*config.KubeSchedulerConfiguration)
	Settings  *zonalconfig.Settings
	Clock     clock.WithDelayedExecution
}

// New returns a sandbox that holds the objects, which must have UIDs. Cancel the context when done with it.
func New(ctx context.Context, objects []Object, options Options) (*Sandbox, error) {
	shipped := &config.KubeSchedulerConfiguration{}
	_, _, shippedErr := scheme.Codecs.UniversalDecoder().Decode(manifests.SchedulerConfig, nil, shipped)
	stock, stockErr := latest.Default()
	if err := errors.Join(shippedErr, stockErr); err != nil {
		return nil, err
	}
	if options.Configure != nil {
		options.Configure(shipped)
	}
	likeStock := shipped.Profiles[0].DeepCopy()
	likeStock.SchedulerName, stock.Profiles[0].SchedulerName = LikeStock, Stock
	for _, set := range []*config.PluginSet{&likeStock.Plugins.MultiPoint, &likeStock.Plugins.Filter} {
		set.Enabled = slices.DeleteFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == names.PlacementLimits })
	}
	shipped.Profiles = append(shipped.Profiles, *likeStock, stock.Profiles[0])
	client, suite := fake.NewSimpleClientset(), plugins.NewSuite(shipped)
	if options.Clock != nil {
		suite.Clock = options.Clock
	}
	s := &Sandbox{Informers: scheduler.NewInformerFactory(client, 0), diagnosers: map[string]*diagnosis.Diagnoser{}, finished: map[cache.ObjectName][]string{}, suite: suite, logger: klog.FromContext(ctx)}
	var err error
	s.scheduler, err = scheduler.New(ctx, client, s.Informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(shipped.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(suite.Registry()))
	if err != nil {
		return nil, err
	}
	for _, profile := range suite.Profiles {
		if options.Settings != nil {
			*profile.Settings = *options.Settings
		}
	}
	settings := suite.Profiles[LikeStock].Settings
	settings.IgnoreAbsent, settings.EnforceSpreadOnReturn = true, true
	for name, fw := range s.scheduler.Profiles {
		s.diagnosers[name] = diagnosis.NewDiagnoser(fw, suite.Profiles[Ours].Index.Volumes)
	}
	for _, object := range objects {
		if err := s.Put(ctx, object); err != nil {
			return nil, err
		}
	}
	// Members and placed pods are the same for both profiles.
	ours, second := suite.Profiles[Ours], suite.Profiles[LikeStock]
	second.Index, second.Snapshot, second.Rosters = ours.Index, ours.Snapshot, roster.NewBook(ours.Index)
	ours.Snapshot.SourceVersion = func() int { return s.version }
	ours.Index.Load()
	s.Index, s.Settings, s.Backlog = ours.Index, ours.Settings, ours.Backlog
	return s, suite.Install(s.scheduler)
}

func (s *Sandbox) profile(name string) *plugins.Profile {
	if name == Stock {
		name = LikeStock
	}
	return s.suite.Profiles[name]
}

// Put adds or replaces an object. A finished pod is removed instead, as the scheduler would not see it.
func (s *Sandbox) Put(ctx context.Context, object Object) error {
	pod, isPod := object.(*v1.Pod)
	if isPod && podutil.IsPodTerminal(pod) {
		s.noteFinished(pod)
		return s.Remove(object)
	}
	store, err := s.takeOut(object)
	if err == nil {
		err = store.Add(object)
	}
	switch node, isNode := object.(*v1.Node); {
	case err != nil:
	case isNode:
		s.scheduler.Cache.AddNode(s.logger, node)
	case isPod && pod.Spec.NodeName != "":
		err = s.scheduler.Cache.AddPod(s.logger, pod)
	case isPod && pod.Status.NominatedNodeName != "" && s.scheduler.Profiles[pod.Spec.SchedulerName] != nil:
		s.scheduler.SchedulingQueue.Add(ctx, pod)
	}
	return s.changed(object, err)
}

// Remove deletes an object, if it is there.
func (s *Sandbox) Remove(object Object) error {
	store, err := s.takeOut(object)
	if err == nil {
		err = store.Delete(object)
	}
	return s.changed(object, err)
}

// takeOut removes the object's present version from the scheduler's cache and queue, and returns its store.
func (s *Sandbox) takeOut(object Object) (cache.Store, error) {
	kinds, _, err := clientscheme.Scheme.ObjectKinds(object)
	if err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	informer, err := s.Informers.ForResource(resource)
	if err != nil {
		return nil, err
	}
	store := informer.Informer().GetStore()
	old, _, err := store.Get(object)
	if s.journal != nil {
		before, _ := old.(Object) // nil if there was none
		*s.journal = append(*s.journal, change{object, before})
	}
	switch old := old.(type) {
	case *v1.Node:
		err = s.scheduler.Cache.RemoveNode(s.logger, old)
	case *v1.Pod:
		if old.Spec.NodeName != "" {
			err = s.scheduler.Cache.RemovePod(s.logger, old)
		} else if old.Status.NominatedNodeName != "" {
			s.scheduler.SchedulingQueue.Delete(old)
		}
	}
	return store, err
}

func (s *Sandbox) changed(object Object, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", cache.MetaObjectToName(object), err)
	}
	// There is no index while the first objects are put.
	if s.version++; s.Index != nil {
		s.Index.Refresh(object)
	}
	return nil
}
