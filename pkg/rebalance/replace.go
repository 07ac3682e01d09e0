package rebalance

import (
	"fmt"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// replace plans for a member that its volumes keep Pending. It is the last resort, so the diagnosis has to allow it.
func (r *rehearsal) replace(plan *Plan, m quorum.Member) error {
	if m.Pod() == nil {
		plan.Obstacle = m.Name + " has no pod; kubectl zonal status says what its controller waits for"
		return nil
	}
	placement, err := r.box.Place(r.ctx, m.Pod())
	if err != nil {
		return err
	}
	if placement.Node != nil {
		plan.Obstacle = fmt.Sprintf("%s needs no rebuild: it fits on node %s with its data", m.Name, placement.Node.Name)
		return nil
	}
	finding := placement.Diagnose(r.ctx)
	if !finding.MayNeedRebuild() {
		plan.Obstacle = fmt.Sprintf("%s needs no rebuild: %s. Remedy: %s", m.Name, finding.Facts(), finding.Remedy)
		return nil
	}
	o := option{member: m, rebuild: true, zones: []string{""}, helps: func(string, string) bool { return true }}
	if plan.Obstacle = r.unmovable(o); plan.Obstacle != "" {
		return nil
	}
	plan.Steps, plan.Obstacle, err = r.whatIf(func() ([]Step, string, error) { return r.relocate(o) })
	if plan.Steps == nil {
		return err
	}
	first := []Step{{Action: Confirm, Member: m, Reason: "this will not pass, and cannot be put right: " + finding.Facts()}}
	if critical := r.group.CriticalZones(); len(critical) > len(plan.Group.CriticalZones()) {
		reason := fmt.Sprintf("you can accept a majority in %s. A node in another zone, added first, may spare you a second rebuild", diagnosis.List(critical))
		first = append(first, Step{Action: Confirm, Member: m, Reason: reason})
	}
	plan.Steps, plan.After = append(first, plan.Steps...), r.layout()
	return err
}
