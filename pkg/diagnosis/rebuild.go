package diagnosis

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// MayNeedRebuild reports whether the finding sends the reader to kubectl zonal rebalance, as new volumes elsewhere may be the only way.
func (f Finding) MayNeedRebuild() bool {
	return slices.ContainsFunc(f.Alternatives, func(a Alternative) bool { return a.Has(CheckRebuild) })
}

// orRebuild adds that pointer to a finding that blames the place of some claims, unless the trouble may pass.
// A message never advises a rebuild itself: only a look at the whole group can tell whether the data has another copy.
func (e *exam) orRebuild(finding Finding, blamed ...reach.Claim) Finding {
	inMaintenance := len(e.Home.Nodes) > 0 && !slices.ContainsFunc(e.Home.Nodes, func(position int) bool { return !e.isCordoned(position) })
	if !inMaintenance && !finding.MayNeedRebuild() && slices.ContainsFunc(blamed, e.isOwnData) {
		finding.Alternatives = append(finding.Alternatives, do(on(CheckRebuild, podObject(e.Pod))))
	}
	return finding
}

// isOwnData reports whether a claim is bound, outlives the pod, and is mounted by no other, even one that is stopping.
func (e *exam) isOwnData(claim reach.Claim) bool {
	return claim.Tie == reach.Bound && !metav1.IsControlledBy(claim, e.Pod) && len(e.Mounters(claim)) == 0 &&
		!slices.ContainsFunc(e.Shared, func(shared reach.Claim) bool { return shared.Name == claim.Name })
}
