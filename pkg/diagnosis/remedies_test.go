package diagnosis_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	d "github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

var worlds = flag.Int("worlds", 1500, "how many generated clusters TestRemediesWork tries")

// refusal returns nil if the pod is placed. Otherwise it records the refusal, as the scheduler would.
func (w *world) refusal() *d.Finding {
	trial, err := w.Try(w.Ctx, w.pod, sandbox.Ours)
	require.NoError(w.t, err)
	if trial.Node != "" {
		return nil
	}
	finding := trial.Diagnose(w.Ctx)
	w.pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, LastTransitionTime: metav1.NewTime(w.Clock.Now())}}
	return &finding
}

// stillPending follows an alternative, and returns why the pod has no node after that, or "".
func (w *world) stillPending(cause d.Cause, way d.Alternative) string {
	if (&follower{world: w}).follow(way); w.pod == nil {
		return ""
	}
	_, err := w.PrepareClaims(w.Ctx, w.pod)
	require.NoError(w.t, err)
	placement, err := w.Place(w.Ctx, w.pod)
	require.NoError(w.t, err)
	switch {
	case placement.Node == nil:
		return placement.Diagnose(w.Ctx).String()
	case placement.Waited && cause == d.WaitingForZone:
		return "it goes on waiting"
	}
	return ""
}

func (w *world) checkIsSafe(finding *d.Finding) {
	text := finding.String()
	require.NotRegexp(w.t, `(?i)(delete|replace) (the|that member's|its) claim|%`, text)
	require.Contains(w.t, text[:min(len(text), validation.NoteLengthLimit)], finding.Remedy)
	require.Equal(w.t, finding.MayNeedRebuild(), strings.Contains(text, "kubectl zonal rebalance -n shop --member "+w.pod.Name+" "), text)
	if finding.MayNeedRebuild() {
		member, _ := w.Index.MemberOf(w.pod)
		require.True(w.t, slices.ContainsFunc(member.Claims, func(claim reach.Claim) bool { return claim.Tie == reach.Bound }), text)
		require.True(w.t, finding.Alternatives[len(finding.Alternatives)-1].Has(d.CheckRebuild), "a safe remedy comes first: %s", text)
	}
}

func TestRemediesWork(t *testing.T) {
	causes, worked := map[d.Cause]int{}, map[d.Action]int{}
	tried, pending, helped := 0, 0, 0
	for seed := range *worlds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			tried++
			w := newWorld(t, seed)
			finding := w.refusal()
			if finding == nil {
				return
			}
			w.checkIsSafe(finding)
			pending++
			causes[finding.Cause]++
			if slices.ContainsFunc(finding.Alternatives, func(way d.Alternative) bool { return way.MoreNeeded == "" && !way.Has(d.CheckRebuild) }) {
				helped++
			}
			for i, way := range finding.Alternatives {
				if way.Has(d.CheckRebuild) {
					continue // kubectl zonal rebalance rehearses it
				}
				// The index remembers which pods have left, so an undone change would not do.
				if i > 0 {
					w = newWorld(t, seed)
					way = w.refusal().Alternatives[i]
				}
				if why := w.stillPending(finding.Cause, way); why != "" {
					require.NotEmpty(t, way.MoreNeeded, "told: %s\nafter alternative %d: %s", finding, i, why)
					continue
				}
				for _, step := range way.Steps {
					worked[step.Action]++
				}
			}
		})
	}
	t.Logf("%d pods were Pending, and %d had a remedy that is enough\n%v\n%v", pending, helped, causes, worked)
	if t.Failed() || tried < *worlds {
		return // some seeds have been picked with -run
	}
	require.Greater(t, helped, pending*2/3, "saying that more is needed must not be the usual way out")
	require.Subset(t, slices.Collect(maps.Keys(causes)), slices.DeleteFunc(d.Causes(), func(c d.Cause) bool { return c == d.Undetermined }))
	require.Subset(t, slices.Collect(maps.Keys(worked)), []d.Action{
		d.AddNodes, d.RestoreNode, d.Uncordon, d.RepairNode, d.RemoveTaints, d.LabelNodes, d.FreeResources, d.FreeAttachments, d.RaiseZoneCapacity, d.MovePods,
		d.StartMatchingPod, d.CreateClaim, d.RecreateEmptyClaim, d.CreateClass, d.CreateVolume, d.CorrectVolume, d.RetainVolume, d.RebindVolume,
		d.UpdateVolumeNodes, d.CopyClaims, d.ReleaseClaim, d.Tolerate, d.LowerRequests, d.ChangeHostPorts, d.WidenNodeAffinity, d.PreferAffinity,
		d.RaiseMaxSkew, d.LowerMinDomains, d.HonorTaints, d.RaiseLimit, d.CorrectLimit, d.AllowUnavailable, d.ScaleDown, d.SkipZoneWait,
		d.WaitForPods, d.WaitForSeat, d.WaitForClaim,
	})
}
