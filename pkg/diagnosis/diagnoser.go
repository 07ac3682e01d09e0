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
	volumes     reach.Volumes
	pods        corelisters.PodLister
	claims      corelisters.PersistentVolumeClaimLister
	classes     storagelisters.StorageClassLister
	csiNodes    storagelisters.CSINodeLister
	deployments appslisters.DeploymentLister
	replicaSets appslisters.ReplicaSetLister
}

// NewDiagnoser must be called before the framework's informers start.
func NewDiagnoser(fw framework.Framework, volumes reach.Volumes) *Diagnoser {
	informers := fw.SharedInformerFactory()
	return &Diagnoser{
		framework:   fw,
		volumes:     volumes,
		pods:        informers.Core().V1().Pods().Lister(),
		claims:      informers.Core().V1().PersistentVolumeClaims().Lister(),
		classes:     informers.Storage().V1().StorageClasses().Lister(),
		csiNodes:    informers.Storage().V1().CSINodes().Lister(),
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
	// presumesNothing is set once a sample of the nodes has misled.
	presumesNothing bool
	// These are filled at their first use.
	requested   []request
	conflicting []conflict
}

// Circumstances are what a cycle knows beyond the filters' verdicts.
type Circumstances struct {
	SeatRules []seats.Rule
	// RoomIsContested, if set, reports whether a blocking seat may need room on a node.
	RoomIsContested func(position int) bool
	// Wait is set if the pod forgoes a node so that its new volume can go to a better zone.
	Wait *ZoneWait
	Ask  Ask
	// Prospects is nil unless the PreFilters passed.
	Prospects Prospects
	// Refused holds what the filters said of the nodes that a search tried, by position. It is nil if there was none.
	Refused []*fwk.Status
	// PassedOver are the filters that may not have been asked about a node that a later one has refused.
	PassedOver []string
}

// Diagnose explains a scheduling cycle that found no node.
func (d *Diagnoser) Diagnose(ctx context.Context, view *podview.View, known Circumstances, state fwk.CycleState, statuses fwk.NodeToStatusReader) (finding Finding) {
	var err error
	func() {
		defer recovery.AsError(ctx, &err)
		e := &exam{Diagnoser: d, View: view, Circumstances: known, verdicts: newVerdicts(ctx, d.framework, view, state, statuses, known)}
		finding = e.mindingOldTemplate(e.diagnose())
		finding.Objects = append(finding.Objects, storageObjects(e.tying()...)...)
	}()
	if err != nil {
		finding = Finding{Cause: Undetermined, Evidence: err.Error()}
	}
	return finding.worded(view.Pod)
}

func (e *exam) diagnose() Finding {
	view := e.View
	if finding, ok := e.unusableClaim(); ok {
		return finding
	}
	if _, err := limits.CapsOf(view.Pod); err != nil && e.verdicts.enforcesLimits() {
		return Finding{Cause: InvalidLimit, Evidence: "annotation " + err.Error(), Alternatives: []Alternative{do(on(CorrectLimit)).but("the filters have not judged the pod yet")}}
	}
	if view.Home.Tied() && len(view.Home.Nodes) == 0 {
		return e.noHome()
	}
	selected := e.selected(view.Home.Nodes)
	if len(selected) == 0 {
		return e.noneSelected()
	}
	if refusal := e.verdicts.preFilterRefusal(); refusal != nil && e.Prospects == nil {
		return Finding{Cause: Undetermined, Evidence: refusal.Plugin() + " refused the pod: " + refusal.Message()}
	}
	// Such a node is left alone only for a moment. The pod waits for the others.
	if _, others := divide(selected, e.isLeftToDefaultScheduler); len(others) > 0 {
		selected = others
	}
	if e.Wait != nil {
		return e.waiting(selected)
	}
	finding := e.funnel(selected)
	return finding.withNote(e.autoscalerNote(e.unseen))
}

// selected returns those of the nodes that the pod's node selector and required node affinity allow.
func (e *exam) selected(nodes []int) []int {
	selected, _ := divide(nodes, e.Selects)
	return selected
}

func (e *exam) isLeftToDefaultScheduler(position int) bool {
	status := e.verdicts.firstRefusal(position)
	return status != nil && status.Plugin() == names.VolumeZoneSpread && slices.Contains(status.Reasons(), names.ReasonRacing)
}

// tying returns the pod's claims that keep it off some nodes.
func (e *exam) tying() []reach.Claim {
	return slices.DeleteFunc(slices.Clone(e.Claims), func(c reach.Claim) bool { return !c.Restricted() })
}
