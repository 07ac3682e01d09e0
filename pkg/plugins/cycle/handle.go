package cycle

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/parallelize"
)

// FilteredHandle is the handle that we give to an upstream plugin that we wrap.
// Its cluster holds only the nodes that were last shown to it.
type FilteredHandle struct {
	fwk.Handle
	shown []fwk.NodeInfo
}

// Show sets the nodes that the plugin lists, until the returned function is called.
func (h *FilteredHandle) Show(nodes []fwk.NodeInfo) (done func()) {
	h.shown = nodes
	return func() { h.shown = nil }
}

// Scorer is an upstream plugin that scores.
type Scorer interface {
	fwk.PreScorePlugin
	fwk.ScorePlugin
}

// Score has the plugin score some nodes for a pod, in a cluster of the shown ones. Its state is apart from the cycle's,
// so that it can be asked several times.
func (h *FilteredHandle) Score(ctx context.Context, plugin Scorer, pod *v1.Pod, shown, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
	defer h.Show(shown)()
	state := framework.NewCycleState()
	if status := plugin.PreScore(ctx, state, pod, nodes); !status.IsSuccess() {
		return nil, status
	}
	list := make(fwk.NodeScoreList, len(nodes))
	for i, node := range nodes {
		score, status := plugin.Score(ctx, state, pod, node)
		if !status.IsSuccess() {
			return nil, status
		}
		list[i] = fwk.NodeScore{Name: node.Node().Name, Score: score}
	}
	return list, plugin.ScoreExtensions().NormalizeScore(ctx, state, pod, list)
}

// SnapshotSharedLister implements fwk.Handle.
func (h *FilteredHandle) SnapshotSharedLister() fwk.SharedLister {
	return filteredCluster{h.Handle.SnapshotSharedLister(), h}
}

// Parallelizer implements fwk.Handle.
func (h *FilteredHandle) Parallelizer() fwk.Parallelizer {
	return InlineUpTo(1000)
}

type filteredCluster struct {
	fwk.SharedLister
	handle *FilteredHandle
}

func (c filteredCluster) NodeInfos() fwk.NodeInfoLister { return c }

func (c filteredCluster) List() ([]fwk.NodeInfo, error) { return c.handle.shown, nil }

func (c filteredCluster) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return c.List() }

func (c filteredCluster) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return c.List()
}

func (c filteredCluster) Get(name string) (fwk.NodeInfo, error) {
	return c.SharedLister.NodeInfos().Get(name)
}

// InlineUpTo does jobs of up to so many pieces on the calling goroutine, because starting workers would
// cost more than the work. Larger jobs get upstream's default number of workers.
type InlineUpTo int

// Until implements fwk.Parallelizer.
func (limit InlineUpTo) Until(ctx context.Context, pieces int, work workqueue.DoWorkPieceFunc, operation string) {
	if pieces > int(limit) {
		parallelize.NewParallelizer(parallelize.DefaultParallelism).Until(ctx, pieces, work, operation)
		return
	}
	for piece := range pieces {
		work(piece)
	}
}
