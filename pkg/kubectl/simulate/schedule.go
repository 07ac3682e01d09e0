package simulate

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// schedule reports whether it has placed the pod.
func (w *world) schedule(pod *v1.Pod) bool {
	// A pod that was Pending before is no result of the change, and what has not bound its claims so far will not now.
	isNew := w.moves[cache.MetaObjectToName(pod)] != nil
	var immediate []string
	if isNew || w.storageApplied {
		immediate = w.prepareClaims(pod)
	}
	placement := w.place(pod)
	if placement == nil {
		return false
	}
	if placement.Waited {
		w.assume("A new volume that waits for its zone gets no room there, and goes to another once its wait has ended.")
	}
	move := w.move(pod)
	if !isNew || move.Outcome == Waiting {
		move.Detail = "was Pending before"
		w.resume(move.workload)
	}
	node := w.choose(placement, move)
	if len(immediate) > 0 {
		w.doubtProvisioner(pod, immediate, move)
	}
	for _, victim := range placement.Victims {
		w.evict(victim, "preempted by "+pod.Name)
	}
	w.placed = true
	w.wake(move.workload)
	defer w.recount(pod)
	if why := w.attachedElsewhere(pod, node.Name); why != "" {
		stuck := sandbox.BoundTo(pod, node.Name)
		stuck.Status, move.Outcome, move.Detail = v1.PodStatus{Phase: v1.PodPending}, Waiting, why
		w.put(stuck)
		return true
	}
	return w.check(w.box.Bind(w.ctx, pod, node))
}

// prepareClaims returns the classes with Immediate binding that are to make a volume for the pod.
func (w *world) prepareClaims(pod *v1.Pod) []string {
	immediate, err := w.box.PrepareClaims(w.ctx, pod)
	w.check(err)
	for _, class := range immediate {
		w.assume(fmt.Sprintf("New volumes of StorageClass %s are made where their pod fits. It has Immediate binding, so they may not be.", class))
	}
	return immediate
}

// place returns nil if the pod stays Pending.
func (w *world) place(pod *v1.Pod) *sandbox.Placement {
	w.trials++
	placement, err := w.box.Place(w.ctx, pod)
	if !w.check(err) || placement.Node == nil {
		return nil
	}
	return placement
}

// findingFor returns nil if the pod would be placed.
func (w *world) findingFor(pod *v1.Pod) *diagnosis.Finding {
	placement, err := w.box.Place(w.ctx, pod)
	if !w.check(err) || placement.Node != nil {
		return nil
	}
	return new(placement.Diagnose(w.ctx))
}

// diagnose says why each pod of the report is left without a node.
func (w *world) diagnose() {
	known := map[members.Ref]*diagnosis.Finding{}
	stuck := w.stuck.pods()
	for i, pod := range stuck {
		w.progress(i, len(stuck))
		move := w.moves[cache.MetaObjectToName(pod)]
		if move == nil || !w.exists(pod) {
			continue
		}
		twins, hasTwins := twinsOf(pod)
		if move.Finding = known[twins]; move.Finding == nil {
			move.Finding = w.findingFor(pod)
		}
		if hasTwins {
			known[twins] = move.Finding
		}
	}
}
