// Package roster keeps count of where members are as they come and go, so that a pod's cycle need not walk its group.
package roster

import (
	"cmp"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const (
	// A roster is kept up to date if making it took a walk over this many members.
	fewestWorthKeeping = 16
	// Kept rosters are dropped after this many members and changes, so that those of groups that have gone do not pile up.
	mostKept = 200_000
)

// Scope says which members a Roster counts. It must have a Group, a Family or OtherRevisions. Fields that are zero allow any member.
type Scope struct {
	Group, Family, Workload members.Ref
	// Revision is a replica's Deployment and ReplicaSet. The Deployment's other revisions are left out, unless they alone are wanted.
	Revision       Revision
	OtherRevisions bool
}

// Revision is zero for a member without a Deployment.
type Revision struct{ Deployment, ReplicaSet members.Ref }

// RevisionOf returns a member's.
func RevisionOf(m *members.Member) Revision {
	if m.Deployment == "" {
		return Revision{}
	}
	return Revision{m.DeploymentRef(), m.Workload}
}

func (s Scope) has(m *members.Member) bool {
	allows := func(wanted, actual members.Ref) bool { return wanted == members.Ref{} || wanted == actual }
	other := m.Deployment != "" && m.DeploymentRef() == s.Revision.Deployment && m.Workload != s.Revision.ReplicaSet
	return other == s.OtherRevisions && allows(s.Group, m.Group) && allows(s.Family, m.Family) && allows(s.Workload, m.Workload)
}

// Book holds one profile's rosters. It belongs to the scheduling goroutine.
type Book struct {
	// Away holds, by their Template, the members that may have a seat: they have a home, and no pod that runs.
	Away *catalog.Catalog[reach.HomeKey, *members.Member]

	index *members.Index
	feed  *members.Feed
	away  map[members.ID]*members.Member
	kept  map[Scope]*Roster
	byRef catalog.Multimap[members.Ref, *Roster]
	held  int
	// updating stays set if an update panics, so that the next one starts afresh.
	updating bool
}

// NewBook follows an index.
func NewBook(index *members.Index) *Book {
	return &Book{index: index, feed: index.NewFeed(), updating: true}
}

// Update takes in the members that have changed.
func (b *Book) Update(at seats.Moment) {
	changes, complete := b.feed.Read()
	afresh := !complete || b.updating
	if b.updating = true; afresh {
		changes, b.Away, b.away = nil, catalog.New[reach.HomeKey, *members.Member](), map[members.ID]*members.Member{}
		b.dropRosters()
		for _, m := range b.index.All() {
			b.fileAway(at, m.ID, m)
		}
	}
	for _, change := range changes {
		id := cmp.Or(change.After, change.Before).ID
		b.fileAway(at, id, change.After)
		for _, m := range [...]*members.Member{change.Before, change.After} {
			if m == nil || len(b.kept) == 0 {
				continue
			}
			for _, ref := range [...]members.Ref{m.Group, m.Family, m.Workload, m.DeploymentRef()} {
				for r := range b.byRef[ref].All {
					r.stale[id] = change.After
				}
			}
		}
	}
	if b.held += len(changes); b.held > mostKept {
		b.dropRosters()
	}
	b.updating = false
}

func (b *Book) fileAway(at seats.Moment, id members.ID, m *members.Member) {
	if old := b.away[id]; old != nil {
		b.Away.Remove(old)
		delete(b.away, id)
	}
	if m != nil && m.Template != nil && m.Expectation != members.Retired && !at.Runs(m) {
		b.away[id] = m
		b.Away.Add(m, reach.HomeKeyOf(m.Claims), m.Template)
	}
}

func (b *Book) dropRosters() {
	b.kept, b.byRef, b.held = map[Scope]*Roster{}, catalog.Multimap[members.Ref, *Roster]{}, 0
}

// Roster counts a scope's members but for one. It is good until the next call for that scope.
func (b *Book) Roster(at seats.Moment, scope Scope, except *members.Member) *Roster {
	b.updating = true
	r := b.kept[scope]
	if r == nil {
		r = b.newRoster(at, scope)
	} else {
		r.update(at)
	}
	if m := r.remove(except.ID); m != nil {
		r.stale[m.ID] = m
	}
	b.updating = false
	return r
}

// list returns at least the scope's members, and a Ref that they all have.
func (b *Book) list(scope Scope) ([]*members.Member, members.Ref) {
	switch {
	case scope.Workload.Kind == members.KindStatefulSet:
		return b.index.InStatefulSet(scope.Workload), scope.Workload
	case scope.Group == members.Ref{} && scope.Family != members.Ref{}:
		return b.index.InFamily(scope.Family), scope.Family
	}
	ref := cmp.Or(scope.Group, scope.Revision.Deployment)
	return b.index.InGroup(ref), ref
}

func (b *Book) newRoster(at seats.Moment, scope Scope) *Roster {
	all, ref := b.list(scope)
	r := New(at, scope, all)
	if len(all) >= fewestWorthKeeping {
		b.kept[scope], b.held = r, b.held+len(r.Locations())+fewestWorthKeeping
		b.byRef.Add(ref, r)
	}
	return r
}
