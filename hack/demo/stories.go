package main

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// story is a database of three members that starts on the disks it already has.
type story struct {
	title string
	nodes []runtime.Object
	// disks has each ordinal's zone, or a dash for a lost disk.
	disks   string
	options []fixture.PodOption
	// then, if set, happens once the database has started as far as it can.
	then func(stage) error
}

// stage is one side's cluster during a story.
type stage struct {
	*cluster.Cluster
	ctx context.Context
	ns  fixture.Namespace
}

func stories() []story {
	roomyB := slices.Concat(fixture.Nodes("a1 c1", fixture.CPUs(4)), fixture.Nodes("b1", fixture.CPUs(32)))
	fullC := slices.Concat(fixture.Nodes("a1 b1"), fixture.Nodes("c1", fixture.CPUs(1)))
	cordonedC := slices.Concat(fixture.Nodes("a1 b1"), fixture.Nodes("c1", fixture.Cordoned))
	return []story{
		{title: "The database restarts, and db-0 has lost its disk. The others' disks are in zone-b and zone-c.", nodes: roomyB, disks: "-bc"},
		{title: "The same, with required anti-affinity between zones.", nodes: roomyB, disks: "-bc", options: []fixture.PodOption{fixture.Apart("db", fixture.Zone)}},
		{
			title: "Two disks were once made in zone-a, and a hard spread constraint was added later.",
			nodes: roomyB, disks: "aab", options: []fixture.PodOption{fixture.Spread("db", fixture.Zone, v1.DoNotSchedule)},
		},
		{title: "A new database starts while zone-c is cordoned for a few seconds. Its disks stay where they are made.", nodes: cordonedC, then: stage.uncordonC},
		{
			title: "db-0 restarts in a full cluster, where the default scheduler has a pod waiting for room.",
			nodes: fixture.Nodes("a1 b1 c1"), disks: "abc", options: []fixture.PodOption{fixture.CPU("6")}, then: stage.restartBesideAWaitingPod,
		},
		{title: "The zone of db-2's disk has no room. No scheduler can help, but it can say so.", nodes: fullC, disks: "abc", options: []fixture.PodOption{fixture.CPU("2")}},
	}
}

func (s stage) uncordonC() error {
	_, err := s.Client.CoreV1().Nodes().Patch(s.ctx, "c1", types.MergePatchType, []byte(`{"spec":{"unschedulable":false}}`), metav1.PatchOptions{})
	return err
}

func (s stage) restartBesideAWaitingPod() error {
	s.Hardware.SetFaults(cluster.Faults{Admission: true, SlowToStop: cluster.StopsWithin(2 * time.Second)})
	if err := s.Create(s.ctx, s.ns.Pod("web", fixture.CPU("4"), fixture.Scheduler(v1.DefaultSchedulerName))); err != nil {
		return err
	}
	return errors.Join(s.settled("web"), s.Delete(s.ctx, s.ns.Pod("db-0")))
}

// play returns the pods as the story leaves them.
func (s story) play(on stage) (cluster.Pods, error) {
	if err := on.Create(on.ctx, slices.Concat(fixture.Classes(), s.nodes, []runtime.Object{on.ns.Object()}, on.ns.Disks("db", s.disks))...); err != nil {
		return nil, err
	}
	time.Sleep(300 * time.Millisecond) // for the scheduler to hear of the disks
	if err := on.Create(on.ctx, on.ns.StatefulSet("db", 3, fixture.Zonal, s.options...)); err != nil {
		return nil, err
	}
	err := on.settled("db")
	if err == nil && s.then != nil {
		if err = s.then(on); err == nil {
			err = on.settled("db")
		}
	}
	pods, listErr := on.Pods(on.ctx, string(on.ns), "")
	return pods, errors.Join(err, listErr, on.Wipe(on.ctx, string(on.ns)))
}

// settled waits until three pods run, or one has been refused.
func (s stage) settled(prefix string) error {
	refusedFor := 0
	return wait.PollUntilContextTimeout(s.ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := s.Pods(ctx, string(s.ns), prefix)
		// A new pod may be refused for a moment, until its claim is seen.
		refusedFor = (refusedFor + 1) * len(pods.Unschedulable())
		return len(pods.Running()) == 3 || refusedFor > 30, err
	})
}
