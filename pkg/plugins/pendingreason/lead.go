package pendingreason

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
)

// Leading returns a framework for upstream's failure handler, which puts a text before the message of the condition and the Event.
// The error itself cannot carry it: only a bare FitError gets the pod its queueing hints, and that starts with the count of nodes.
func Leading(ctx context.Context, fw framework.Framework, text string) framework.Framework {
	if text == "" {
		return fw
	}
	return leadingFramework{fw, leadingRecorder{fw.EventRecorder(), text + " "}, leadingCacher{fw.APICacher(), ctx, fw.ClientSet(), text + " "}}
}

type leadingFramework struct {
	framework.Framework
	recorder leadingRecorder
	cacher   leadingCacher
}

func (f leadingFramework) EventRecorder() events.EventRecorderLogger { return f.recorder }

func (f leadingFramework) APICacher() fwk.APICacher { return f.cacher }

type leadingRecorder struct {
	events.EventRecorderLogger
	lead string
}

func (r leadingRecorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return leadingRecorder{r.EventRecorderLogger.WithLogger(logger), r.lead}
}

// Eventf takes the note for the message, as the failure handler gives it no arguments.
func (r leadingRecorder) Eventf(regarding, related runtime.Object, kind, reason, action, note string, _ ...any) {
	r.EventRecorderLogger.Eventf(regarding, related, kind, reason, action, "%s", diagnosis.Shorten(r.lead+note, validation.NoteLengthLimit))
}

type leadingCacher struct {
	// APICacher is nil unless the gate SchedulerAsyncAPICalls is on. The failure handler only patches.
	fwk.APICacher
	ctx    context.Context
	client kubernetes.Interface
	lead   string
}

// PatchPodStatus does, where there is no cacher, what upstream's updatePod would: one write, and none if nothing changes.
func (c leadingCacher) PatchPodStatus(pod *v1.Pod, condition *v1.PodCondition, nomination *fwk.NominatingInfo) (<-chan error, error) {
	led := *condition
	led.Message = c.lead + led.Message
	if c.APICacher != nil {
		return c.APICacher.PatchPodStatus(pod, &led, nomination)
	}
	status := pod.Status.DeepCopy()
	if nomination.Mode() == fwk.ModeOverride {
		status.NominatedNodeName = nomination.NominatedNodeName
	}
	if !podutil.UpdatePodCondition(status, &led) && status.NominatedNodeName == pod.Status.NominatedNodeName {
		return nil, nil
	}
	return nil, util.PatchPodStatus(c.ctx, c.client, pod.Name, pod.Namespace, &pod.Status, status)
}
