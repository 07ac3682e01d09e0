package diagnosis

import (
	"context"
	"slices"

	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/recovery"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// Diagnoser diagnoses the pods of one profile.
type Diagnoser struct {
	framework   framework.Framework
	claims      corelisters.PersistentVolumeClaimLister
	classes     storagelisters.StorageClassLister
	deployments appslisters.DeploymentLister
	replicaSets appslisters.ReplicaSetLister
}

// NewDiagnoser must be called before the framework's informers start.
func NewDiagnoser(fw framework.Framework) *Diagnoser {
	informers := fw.SharedInformerFactory()
	return &Diagnoser{
		framework:   fw,
		claims:      informers.Core().V1().PersistentVolumeClaims().Lister(),
		classes:     informers.Storage().V1().StorageClasses().Lister(),
		deployments: informers.Apps().V1().Deployments().Lister(),
		replicaSets: informers.Apps().V1().ReplicaSets().Lister(),
	}
}

// exam is one diagnosis in progress.
type exam struct {
	*Diagnoser
	*podview.View
	Circumstances
	verdicts *verdicts
	// unseen is set by the funnel if a rule that autoscalers do not simulate rules out some node.
	unseen bool
}

// Circumstances are what a cycle knows beyond the filters' verdicts.
type Circumstances struct {
	SeatRules []seats.Rule
	// Wait is set if the pod forgoes a node so that its new volume can go to a better zone.
	Wait *ZoneWait
	Ask  Ask
}

// Diagnose explains a scheduling cycle that found no node.
func (d *Diagnoser) Diagnose(ctx context.Context, view *podview.View, known Circumstances, state fwk.CycleState, statuses fwk.NodeToStatusReader) (finding Finding) {
	var err error
	func() {
		defer recovery.AsError(ctx, &err)
		finding = (&exam{d, view, known, newVerdicts(ctx, d.framework, view, state, statuses), false}).diagnose()
	}()
	if err != nil {
		return Finding{Cause: Undetermined, Evidence: err.Error(), Remedy: "act on the filters' own reasons"}
	}
	return finding
}

func (e *exam) diagnose() Finding {
	view := e.View
	if finding, ok := e.unusableClaim(); ok {
		return finding
	}
	if _, err := limits.CapsOf(view.Pod); err != nil && e.verdicts.enforcesLimits() {
		return Finding{Cause: InvalidLimit, Evidence: "annotation " + err.Error(), Remedy: "correct or remove the annotation, in the pod template too"}
	}
	if view.Home.Tied() && len(view.Home.Nodes) == 0 {
		return e.noHome()
	}
	selected := slices.DeleteFunc(slices.Clone(view.Home.Nodes), func(position int) bool { return !view.Selects(position) })
	if len(selected) == 0 {
		return e.noneSelected()
	}
	if refusal := e.verdicts.preFilterRefusal(); refusal != nil {
		return Finding{Cause: Undetermined, Evidence: refusal.Plugin() + " refused the pod: " + refusal.Message(), Remedy: "act on that reason"}
	}
	// Such a node is left alone only for a moment. The pod waits for the others.
	if others := slices.DeleteFunc(slices.Clone(selected), e.isLeftToDefaultScheduler); len(others) > 0 {
		selected = others
	}
	if e.Wait != nil {
		return e.waiting(selected)
	}
	finding := e.funnel(selected)
	return finding.withNote(e.autoscalerNote(e.unseen))
}

func (e *exam) isLeftToDefaultScheduler(position int) bool {
	status := e.verdicts.firstRefusal(position)
	return status != nil && slices.Contains(status.Reasons(), names.ReasonRacing)
}

// tying returns the pod's claims that keep it off some nodes.
func (e *exam) tying() []reach.Claim {
	return slices.DeleteFunc(slices.Clone(e.Claims), func(c reach.Claim) bool { return !c.Restricted() })
}
