// Package explain says why pods are Pending, or stuck Terminating.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// State is how far a pod has got.
type State string

// The states.
const (
	Scheduled     State = "Scheduled"
	Gated         State = "Gated"
	Schedulable   State = "Schedulable"
	Provisioning  State = "Provisioning"
	Preempting    State = "Preempting"
	Unschedulable State = "Unschedulable"
	// Terminating pods are stuck on a node that is dead or deleted.
	Terminating State = "Terminating"
)

// Report is the answer of explain.
type Report struct {
	Pods []Pod `json:"pods"`
}

// Pod is one pod's explanation.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Scheduler string `json:"scheduler"`
	State     State  `json:"state"`
	// Node is where the pod is, fits, or would fit after preemption.
	Node string `json:"node,omitempty"`
	// WaitsFor holds the scheduling gates or the victims.
	WaitsFor []string `json:"waitsFor,omitempty"`
	*diagnosis.Finding
	Zones []Zone `json:"zones,omitempty"`
	// ZonalSchedulerNode is where zonal-scheduler would place another scheduler's pod.
	ZonalSchedulerNode string `json:"zonalSchedulerNode,omitempty"`
}

// Zone counts the refusals among a zone's nodes.
type Zone struct {
	Name    string         `json:"name"`
	Nodes   int            `json:"nodes"`
	Reasons map[string]int `json:"reasons"`
}

// Explain examines the pods.
func Explain(ctx context.Context, box *sandbox.Sandbox, pods []*v1.Pod, progress func(done, all int)) (*Report, error) {
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	// While the running scheduler asks for nodes, pods wait for the zones that have none.
	box.Backlog.SetAutoscaler(slices.ContainsFunc(box.Placeholders(), func(pod *v1.Pod) bool {
		p, _ := placeholders.Read(pod)
		return p.Purpose == placeholders.Ask
	}))
	moment, err := box.Moment()
	if err != nil {
		return nil, err
	}
	r, past := &Report{Pods: []Pod{}}, newHistory(box, moment.Now)
	byTemplate := map[types.UID]Pod{}
	for i, pod := range pods {
		progress(i, len(pods))
		explained, known := byTemplate[templateOf(pod)]
		if !known {
			if explained, err = explainPod(ctx, box, past, pod); err != nil {
				return nil, fmt.Errorf("pod %s: %w", cache.MetaObjectToName(pod), err)
			}
			byTemplate[templateOf(pod)] = explained
		}
		explained.Name = pod.Name
		r.Pods = append(r.Pods, explained)
	}
	return r, nil
}

// templateOf is the same for pods that have the same answer: a ReplicaSet's, if nothing sets one apart.
func templateOf(pod *v1.Pod) types.UID {
	for range reach.ClaimNames(pod) {
		return pod.UID
	}
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || controller.UID == "" || controller.Kind != "ReplicaSet" || pod.Spec.NodeName+pod.Status.NominatedNodeName != "" || len(pod.Spec.SchedulingGates) > 0 {
		return pod.UID
	}
	return controller.UID
}

func explainPod(ctx context.Context, box *sandbox.Sandbox, past *history, pod *v1.Pod) (Pod, error) {
	p := Pod{Namespace: pod.Namespace, Scheduler: pod.Spec.SchedulerName, State: Scheduled, Node: pod.Spec.NodeName}
	if p.Node != "" {
		if p.Finding = Stuck(box, pod, past.now); p.Finding != nil {
			p.State = Terminating
		}
		return p, nil
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		p.State = Gated
		for _, gate := range pod.Spec.SchedulingGates {
			p.WaitsFor = append(p.WaitsFor, gate.Name)
		}
		return p, nil
	}
	profile := sandbox.ProfileFor(pod)
	if profile == sandbox.Ours {
		past.recall(pod)
	}
	trial, err := box.Try(ctx, pod, profile)
	if err != nil {
		return p, err
	}
	if p.State, p.Node = Schedulable, trial.Node; p.Node != "" {
		if p.Finding = trial.Provisioning(); p.Finding != nil {
			p.State = Provisioning
		} else if p.Finding = past.stillHolds(pod); p.Finding != nil {
			p.State, p.Node = Unschedulable, ""
		} else if pod.Spec.SchedulerName == v1.DefaultSchedulerName {
			if p.Finding, err = blockedByHolds(ctx, box, pod, p.Node); p.Finding != nil {
				p.State, p.Node = Unschedulable, ""
			}
		}
		return p, err
	}
	node, victims, err := trial.Preempt(ctx)
	if p.State, p.Node = Preempting, node; err != nil || node != "" {
		for _, victim := range victims {
			p.WaitsFor = append(p.WaitsFor, cache.MetaObjectToName(victim).String())
		}
		return p, err
	}
	finding := trial.Diagnose(ctx)
	p.State, p.Finding, p.Zones = Unschedulable, &finding, refusalsByZone(trial)
	// Our profile accepts more than the stock one only under a spread constraint.
	if profile != sandbox.Ours && len(pod.Spec.TopologySpreadConstraints) > 0 {
		if trial, err = box.Try(ctx, pod, sandbox.Ours); err != nil {
			return p, err
		}
		p.ZonalSchedulerNode = trial.Node
	}
	return p, nil
}

// Stuck explains a pod that is Terminating on a dead or deleted node, and returns nil for any other.
func Stuck(box *sandbox.Sandbox, pod *v1.Pod, now time.Time) *diagnosis.Finding {
	node, _ := box.Informers.Core().V1().Nodes().Lister().Get(pod.Spec.NodeName) // nil if it has been deleted
	return diagnosis.Terminating(pod, node, now)
}

func refusalsByZone(trial *sandbox.Trial) []Zone {
	view, byName := trial.View(), map[string]*Zone{}
	for position := range view.Nodes {
		name := view.Topology.Zones().NameOf(position)
		if byName[name] == nil {
			byName[name] = &Zone{Name: name, Reasons: map[string]int{}}
		}
		byName[name].Nodes++
		if !view.Home.Has(position) {
			byName[name].Reasons["out of reach of the pod's volumes"]++
			continue
		}
		for _, reason := range trial.Statuses.Get(view.Topology.Node(position).Name).Reasons() {
			byName[name].Reasons[strings.TrimPrefix(reason, "node(s) ")]++
		}
	}
	var zones []Zone
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		zones = append(zones, *byName[name])
	}
	return zones
}

// HasFindings reports whether any of the pods waits for a node, or is stuck on one.
func (r *Report) HasFindings() bool {
	return slices.ContainsFunc(r.Pods, func(p Pod) bool { return p.State != Scheduled })
}
