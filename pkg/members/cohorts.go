package members

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Cohort is the members without a running pod that have the same home and needs. While thousands
// restart at once, a cycle can tell from a few cohorts that there is room for all of them.
type Cohort struct {
	// Sample is any one of the members.
	Sample *Member
	Size   int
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
	records  sets.Set[*record]
	lastLeft time.Time
	rivals   int
	workload Ref
	mixed    bool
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
	if c := x.cohorts[before]; was && c != nil && before != after {
		if c.records.Delete(r); len(c.records) == 0 {
			delete(x.cohorts, before)
		}
	}
	if !is {
		return
	}
	c := x.cohorts[after]
	if c == nil {
		c = &cohort{records: sets.New[*record](), workload: m.Workload}
		x.cohorts[after] = c
	}
	c.records.Insert(r)
	c.rivals, c.mixed = max(c.rivals, x.templates.AtMost(m.Template.GetRequiredAntiAffinityTerms()...)), c.mixed || m.Workload != c.workload
	if m.Template.HasCaps() {
		c.rivals = max(c.rivals, x.groups[m.Group].Len())
	}
	if m.AwaySince.After(c.lastLeft) {
		c.lastLeft = m.AwaySince
	}
}

// Cohorts returns those that have a member which left after the given time, and forgets the others.
func (x *Index) Cohorts(leftAfter time.Time) []Cohort {
	x.mu.Lock()
	defer x.mu.Unlock()
	found := make([]Cohort, 0, len(x.cohorts))
	for key, c := range x.cohorts {
		if !c.lastLeft.After(leftAfter) {
			delete(x.cohorts, key)
			continue
		}
		for r := range c.records {
			found = append(found, Cohort{r.member, len(c.records), c.rivals, c.mixed})
			break
		}
	}
	return found
}

// InCohort lists a cohort's members.
func (x *Index) InCohort(of Cohort) (found []*Member) {
	if of.Size == 1 {
		return []*Member{of.Sample}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	key, _ := of.Sample.cohortKey()
	if c := x.cohorts[key]; c != nil {
		for r := range c.records {
			found = append(found, r.member)
		}
	}
	return found
}
