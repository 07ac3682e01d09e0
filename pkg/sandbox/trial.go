package sandbox

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/backlog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Trial is one scheduling cycle, up to the choice of a node. It is good until the next one.
type Trial struct {
	// Node is empty if none fits.
	Node string
	// Statuses holds the refusals if no node fits.
	Statuses *framework.NodeToStatus

	sandbox *Sandbox
	profile string
	pod     *v1.Pod
	state   fwk.CycleState
	cycle   *cycle.Cycle
	// scores is nil unless several nodes fit.
	scores []fwk.NodePluginScores
}

// ProfileFor takes any scheduler but ours to behave like the stock one.
func ProfileFor(pod *v1.Pod) string {
	if pod.Spec.SchedulerName == Ours {
		return Ours
	}
	return LikeStock
}

// Nodes brings the scheduler's snapshot up to date and returns its nodes.
func (s *Sandbox) Nodes() ([]fwk.NodeInfo, error) {
	shared := s.scheduler.Profiles[Ours].SnapshotSharedLister().(*schedulercache.Snapshot)
	if err := s.scheduler.Cache.UpdateSnapshot(s.logger, shared); err != nil {
		return nil, err
	}
	return shared.List()
}

// Framework returns a profile's plugins.
func (s *Sandbox) Framework(profile string) framework.Framework { return s.scheduler.Profiles[profile] }

// Try finds a node for a pod that has been Put, and changes nothing.
func (s *Sandbox) Try(ctx context.Context, pod *v1.Pod, profile string) (*Trial, error) {
	if _, err := s.Nodes(); err != nil {
		return nil, err
	}
	t := &Trial{sandbox: s, profile: profile, pod: pod, state: framework.NewCycleState()}
	queued := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}}
	result, err := s.scheduler.SchedulePod(ctx, scoreRecorder{s.Framework(profile), t}, t.state, queued)
	t.Node = result.SuggestedHost
	if refused, ok := errors.AsType[*framework.FitError](err); ok {
		t.Statuses, err = refused.Diagnosis.NodeToStatus, nil
	} else if errors.Is(err, scheduler.ErrNoNodesAvailable) {
		t.Statuses, err = framework.NewDefaultNodeToStatus(), nil
	}
	t.cycle, _ = cycle.Of(t.state) // the stock profile has none
	return t, err
}

// scoreRecorder keeps the scores, of which upstream returns only the winner.
type scoreRecorder struct {
	framework.Framework
	trial *Trial
}

func (r scoreRecorder) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := r.Framework.RunScorePlugins(ctx, state, pod, nodes)
	r.trial.scores = slices.Clone(scores)
	return scores, status
}

// PreFilter starts a cycle and runs a profile's PreFilters, for a caller that asks the filters itself.
func (s *Sandbox) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, profile string) (*fwk.PreFilterResult, *fwk.Status) {
	fw := s.Framework(profile)
	_, err := s.Nodes()
	if err == nil && profile != Stock {
		_, err = s.profile(profile).Begin(fw, state, pod)
	}
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	result, status, _ := fw.RunPreFilterPlugins(ctx, state, pod)
	return result, status
}

// FitsWhereItIs reports whether a bound pod's own node would take it again, without changing the snapshot.
func (s *Sandbox) FitsWhereItIs(ctx context.Context, pod *v1.Pod) (bool, error) {
	profile, state := ProfileFor(pod), framework.NewCycleState()
	fw := s.Framework(profile)
	if _, err := s.Nodes(); err != nil {
		return false, err
	}
	node, err := fw.SnapshotSharedLister().NodeInfos().Get(pod.Spec.NodeName)
	if err != nil {
		return false, nil //nolint:nilerr // the node is gone
	}
	c, err := s.profile(profile).Begin(fw, state, pod)
	if err != nil {
		return false, err
	}
	// Only one node is asked about, so the home need not be listed nor ranked.
	c.Searched, c.Ranked = true, false
	if _, status, _ := fw.RunPreFilterPlugins(ctx, state, pod); !status.IsSuccess() {
		return false, nil
	}
	node = node.Snapshot()
	info, _ := framework.NewPodInfo(pod) // PreFilter has parsed it
	err = errors.Join(node.RemovePod(s.logger, pod), fw.RunPreFilterExtensionRemovePod(ctx, state, pod, info, node).AsError())
	return err == nil && fw.RunFilterPlugins(ctx, state, pod, node).IsSuccess(), err
}

// Moment returns the cluster as our profile sees it now.
func (s *Sandbox) Moment() (seats.Moment, error) {
	nodes, err := s.Nodes()
	return s.profile(Ours).Moment(nodes), err
}

// View returns the cluster as the pod saw it.
func (t *Trial) View() *podview.View { return t.ourCycle().View }

// ourCycle makes one up for a trial of the stock profile.
func (t *Trial) ourCycle() *cycle.Cycle {
	if t.cycle == nil {
		t.cycle, _ = t.sandbox.profile(t.profile).Begin(t.sandbox.Framework(t.profile), t.state, t.pod) // the trial has listed the nodes
	}
	return t.cycle
}

// Diagnose explains a trial that found no node.
func (t *Trial) Diagnose(ctx context.Context) diagnosis.Finding {
	return t.sandbox.diagnosers[t.profile].Diagnose(ctx, t.View(), t.ourCycle().Circumstances, t.state, t.Statuses)
}

// WaitsForZone reports whether a trial found no node while the pod's new volume forgoes one.
func (t *Trial) WaitsForZone() bool { return t.ourCycle().Wait != nil }

// Ask returns what an autoscaler would be asked for after a trial that found no node, or nil.
func (t *Trial) Ask() *backlog.Request { return t.ourCycle().Request }

// Provisioning explains a trial that found a node, if the pod's volume has been ordered and is not there yet.
func (t *Trial) Provisioning() *diagnosis.Finding {
	return t.sandbox.diagnosers[t.profile].Provisioning(t.pod, t.View().Now)
}

// Preempt returns the node and the victims that the scheduler would choose after a trial that found no node.
func (t *Trial) Preempt(ctx context.Context) (node string, victims []*v1.Pod, err error) {
	fw := t.sandbox.Framework(t.profile)
	candidates, err := t.Statuses.NodesForStatusCode(fw.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	if err != nil || !snapshot.MayPreempt(t.pod) {
		return "", nil, err
	}
	view := t.View()
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(n fwk.NodeInfo) bool { return !view.HasVictim(view.PositionOf(n), t.pod) })
	if len(candidates) == 0 {
		return "", nil, nil
	}
	plugin, pluginErr := defaultpreemption.New(ctx, &config.DefaultPreemptionArgs{MinCandidateNodesAbsolute: 100}, fw,
		feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	budgets, budgetsErr := t.sandbox.Informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything())
	if err := errors.Join(pluginErr, budgetsErr); err != nil {
		return "", nil, err
	}
	t.sandbox.profile(t.profile).SpareVictims(plugin)
	offset, count := plugin.GetOffsetAndNumCandidates(int32(len(candidates)))
	found, _, err := plugin.Evaluator.DryRunPreemption(ctx, t.state, t.pod, candidates, budgets, offset, count)
	if len(found) == 0 {
		return "", nil, err
	}
	best := plugin.Evaluator.SelectCandidate(ctx, found)
	return best.Name(), best.Victims().Pods, nil
}
