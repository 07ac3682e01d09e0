package members

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// mostChanges bounds the memory of changes that nobody collects, as in a scheduler that is idle or does not lead.
const mostChanges = 4096

// ID is the same for all versions of a member. It is zero for one that the index does not have.
type ID uint64

// Change is a member before and after. One of them is nil if it came or went.
type Change struct{ Before, After *Member }

// Feed collects the changes for one reader.
type Feed struct {
	index   *Index
	changes []Change
	// complete is false until the first read, and once there have been too many.
	complete bool
}

// NewFeed adds a reader.
func (x *Index) NewFeed() *Feed {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.feeds = append(x.feeds, &Feed{index: x})
	return x.feeds[len(x.feeds)-1]
}

// Read returns the changes since the last call, oldest first, or false if they are not all known.
func (f *Feed) Read() (changes []Change, complete bool) {
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	changes, complete = f.changes, f.complete
	f.changes, f.complete = nil, true
	return changes, complete
}

// Touch has the feeds list the members of some pods, of which the scheduler knows more than the API shows.
func (x *Index) Touch(pods []*v1.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := 0; i < len(pods) && slices.ContainsFunc(x.feeds, func(f *Feed) bool { return f.complete }); i++ {
		if r := x.pods[cache.MetaObjectToName(pods[i])].record; r != nil {
			x.noteChange(r.member, r.member)
		}
	}
}

func (x *Index) noteChange(before, after *Member) {
	for _, f := range x.feeds {
		switch {
		case len(f.changes) == mostChanges:
			f.changes, f.complete = nil, false
		case f.complete && (before != nil || after != nil):
			f.changes = append(f.changes, Change{before, after})
		}
	}
}
