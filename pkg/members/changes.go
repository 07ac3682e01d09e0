package members

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// mostChanges bounds the memory of changes that nobody collects, as in a scheduler that is idle or does not lead.
const mostChanges = 4096

// ID is the same for all versions of a member. It is zero for one that the index does not have.
type ID uint64

// Change is a member before and after. One of them is nil if it came or went.
type Change struct{ Before, After *Member }

// Changes returns those since the last call, oldest first. It returns false if there were too many, and at the first call.
func (x *Index) Changes() (changes []Change, complete bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	changes, complete = x.changes, x.noteChanges
	x.changes, x.noteChanges = nil, true
	return changes, complete
}

// Touch has Changes list the members of some pods, of which the scheduler knows more than the API shows.
func (x *Index) Touch(pods []*v1.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := 0; x.noteChanges && i < len(pods); i++ {
		if r := x.pods[cache.MetaObjectToName(pods[i])].record; r != nil {
			x.noteChange(r.member, r.member)
		}
	}
}

func (x *Index) noteChange(before, after *Member) {
	switch {
	case len(x.changes) == mostChanges:
		x.changes, x.noteChanges = nil, false
	case x.noteChanges && (before != nil || after != nil):
		x.changes = append(x.changes, Change{before, after})
	}
}
