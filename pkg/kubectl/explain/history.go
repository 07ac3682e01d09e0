package explain

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// history gives the sandbox what the running scheduler remembers: when members left, and when waits end.
// Without it, every seat and wait would begin now, and an operator's absent member would be merely presumed.
type history struct {
	box *sandbox.Sandbox
	now time.Time
	// unseen are the members that have no pod, and no hold either that says when their seat ends.
	unseen []*members.Member
}

func newHistory(box *sandbox.Sandbox, now time.Time) *history {
	seatEnds := map[cache.ObjectName]time.Time{}
	for _, pod := range box.Placeholders() {
		if until, held := placeholders.HeldUntil(pod); held {
			p, _ := placeholders.Read(pod)
			seatEnds[cache.NewObjectName(p.Namespace, p.Pod)] = until
		}
	}
	h := &history{box: box, now: now}
	for _, m := range box.Index.All() {
		if len(m.Pods) > 0 || m.Template == nil {
			continue
		}
		if end, held := seatEnds[cache.MetaObjectToName(m.Template.GetPod())]; held {
			box.Index.Recall(m, end.Add(-box.Settings.SeatTimeout))
		} else {
			h.unseen = append(h.unseen, m)
		}
	}
	return h
}

// recall applies what a pod of ours has been told, if anything, before it is tried.
func (h *history) recall(pod *v1.Pod) {
	told, wasTold := diagnosis.ToldTo(pod)
	var waitEnds time.Time
	switch {
	case told.Cause == diagnosis.WaitingForZone:
		waitEnds = told.Until()
	case wasTold:
		waitEnds = h.now // a wait that was still running would be the cause
	}
	if m, _ := h.box.Index.MemberOf(pod); m != nil {
		h.box.Backlog.RecallEnd(m.Group, waitEnds)
	}

	named, timeout := told.Seats(), h.box.Settings.SeatTimeout
	for _, m := range h.unseen {
		name := cache.MetaObjectToName(m.Template.GetPod())
		isNamed := slices.Contains(named, name.String()) || (name.Namespace == pod.Namespace && slices.Contains(named, name.Name))
		switch {
		case isNamed && told.Cause == diagnosis.SeatKept && !told.Until().IsZero():
			h.box.Index.Recall(m, told.Until().Add(-timeout))
		case isNamed:
			h.box.Index.Recall(m, h.now)
		case wasTold && len(named) == 0:
			// No seat was in the pod's way, so any that could be has lapsed.
			h.box.Index.Recall(m, h.now.Add(-timeout))
		case m.Expectation == members.Expected:
			h.box.Index.Recall(m, h.now)
		}
	}
}

// stillHolds returns what a pod has been told of a seat or a wait that has yet to end, or nil.
// It is for a pod that fits in the sandbox, whose message may not name all that the scheduler knows.
func (h *history) stillHolds(pod *v1.Pod) *diagnosis.Finding {
	told, _ := diagnosis.ToldTo(pod)
	if (told.Cause != diagnosis.SeatKept && told.Cause != diagnosis.WaitingForZone) || !told.Until().After(h.now) || pod.Status.NominatedNodeName != "" {
		return nil
	}
	finding := told.Finding()
	finding.Note = "This is the running scheduler's own message. A copy of the cluster lacks the history to work it out"
	return &finding
}
