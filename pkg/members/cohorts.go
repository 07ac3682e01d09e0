package members

import (
	"cmp"
	"iter"
	"time"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Cohort is the members without a running pod that have the same home and needs. While thousands
// restart at once, a cycle can tell from a few cohorts that there is room for all of them.
type Cohort struct {
	// Sample is any one of the members.
	Sample *Member
	Size   int
	Home   reach.HomeKey
	Needs  Needs
	// Rivals bounds the members that any one of them may not share a node with.
	Rivals int
	// Mixed is true if they are of several workloads, whose rules about other pods may differ.
	Mixed bool
}

type cohortKey struct {
	home  reach.HomeKey
	needs Needs
}

type cohort struct {
	Cohort
	records  catalog.Table[*record, struct{}]
	lastLeft time.Time
	workload Ref
}

func (m *Member) cohortKey() (cohortKey, bool) {
	if m.template() == nil || m.Expectation == Retired || (m.node() != "" && LongRunning(m.Pod())) {
		return cohortKey{}, false
	}
	return cohortKey{reach.HomeKeyOf(m.Claims), m.Template.Needs}, true
}

func (x *Index) refileCohort(r *record, old, m *Member) {
	before, was := old.cohortKey()
	after, is := m.cohortKey()
	if was && before != after && x.cohorts.Get(before).Size > 0 {
		c := x.cohorts.Edit(before)
		if c.records.Delete(r); len(c.records.Keys) == 0 {
			x.cohorts.Delete(before)
		} else {
			c.Sample, c.Size = c.records.Keys[0].member, len(c.records.Keys)
		}
	}
	if !is {
		return
	}
	c := x.cohorts.Edit(after)
	c.records.Edit(r)
	c.Sample, c.Size, c.Home, c.Needs, c.workload = m, len(c.records.Keys), after.home, after.needs, cmp.Or(c.workload, m.Workload)
	c.Rivals, c.Mixed = max(c.Rivals, x.templates.AtMost(m.Template.GetRequiredAntiAffinityTerms()...)), c.Mixed || m.Workload != c.workload
	if m.Template.HasCaps() {
		c.Rivals = max(c.Rivals, x.groups[m.Group].Len())
	}
	if m.AwaySince.After(c.lastLeft) {
		c.lastLeft = m.AwaySince
	}
}

// Cohorts yields those that have a member which left after the given time, and forgets the others. The index is locked meanwhile.
func (x *Index) Cohorts(leftAfter time.Time) iter.Seq[Cohort] {
	return func(yield func(Cohort) bool) {
		x.mu.Lock()
		defer x.mu.Unlock()
		for i := len(x.cohorts.Keys) - 1; i >= 0; i-- {
			if c := &x.cohorts.Values[i]; !c.lastLeft.After(leftAfter) {
				x.cohorts.Delete(x.cohorts.Keys[i])
			} else if !yield(c.Cohort) {
				return
			}
		}
	}
}

// InCohort lists a cohort's members.
func (x *Index) InCohort(of Cohort) (found []*Member) {
	if of.Size == 1 {
		return []*Member{of.Sample}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, r := range x.cohorts.Get(cohortKey{of.Home, of.Needs}).records.Keys {
		found = append(found, r.member)
	}
	return found
}
