package status

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// checkReturns finds the members that run now, but would not again if their pod were deleted.
func checkReturns(ctx context.Context, box *sandbox.Sandbox, group quorum.Group) (findings []Finding, err error) {
	for _, member := range group.Members {
		pod := member.Pod()
		if pod == nil || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || member.NodeDown || !members.LongRunning(pod) || !slices.ContainsFunc(member.Claims, reach.Claim.Restricted) {
			continue
		}
		fits, err := box.FitsWhereItIs(ctx, pod)
		if err != nil {
			return nil, err
		}
		if fits {
			continue
		}
		refusal, err := tryOut(ctx, box, box.Recreated(pod))
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			findings = append(findings, Finding{Kind: CannotReturn, Namespace: pod.Namespace, Subject: "Pod " + pod.Name,
				Message: "it would stay Pending if it were deleted now. " + refusal.String()})
		}
	}
	return findings, nil
}

// tryOut returns why a pod that does not exist yet would stay Pending, or nil. It stands in for any pod of that name.
func tryOut(ctx context.Context, box *sandbox.Sandbox, pod *v1.Pod) (refusal *diagnosis.Finding, err error) {
	err = box.WhatIf(ctx, func() (bool, error) {
		if err := box.Put(ctx, pod); err != nil {
			return false, err
		}
		placement, err := box.Place(ctx, pod)
		if err == nil && placement.Node == nil {
			refusal = new(placement.Diagnose(ctx))
		}
		return false, err
	})
	return refusal, err
}
