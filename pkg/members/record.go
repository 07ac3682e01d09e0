package members

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// record collects a member's objects. It lives while it has a pod or a claim.
type record struct {
	id     ID
	key    memberKey
	pods   []*v1.Pod
	claims []*claimEntry
	hadPod bool
	// last is the member's latest long-running pod.
	last      *v1.Pod
	firstSeen time.Time
	// controller is set while the record is filed under it in Index.controllers.
	controller Ref
	member     *Member
}

func (x *Index) record(key memberKey) *record {
	r := x.records[key]
	if r == nil {
		x.lastID++
		r = &record{id: x.lastID, key: key}
		x.records[key] = r
	}
	return r
}

func (x *Index) rebuildBoth(left, joined *record) {
	if joined != nil {
		x.rebuild(joined)
	}
	if left != nil && left != joined {
		x.rebuild(left)
	}
}

// rebuild derives the member from its objects, files it, and passes on what others depend on.
func (x *Index) rebuild(r *record) {
	if x.records[r.key] != r {
		return
	}
	old := r.member
	var m *Member
	var controller Ref
	if len(r.pods)+len(r.claims) > 0 {
		m, controller = x.derive(r)
	} else {
		delete(x.records, r.key)
	}
	r.member = m
	x.noteChange(old, m)
	x.refile(r, old, m)
	if mayFreeAPlace(old, m) {
		for _, version := range [...]*Member{old, m} {
			if version != nil {
				x.listener.GroupChanged(version.Group)
			}
		}
	}
	x.shareSample(r)
	x.trackController(r, controller)
}

func (x *Index) refile(r *record, old, m *Member) {
	x.move(x.groups, r, old.group(), m.group())
	x.move(x.groups, r, old.DeploymentRef(), m.DeploymentRef())
	x.move(x.families, r, old.family(), m.family())
	x.move(x.workloads, r, old.workload(), m.workload())
	if before, after := old.template(), m.template(); before != after {
		if x.templates.Remove(r); after != nil {
			x.templates.Add(r, struct{}{}, &framework.PodInfo{Pod: after.GetPod()})
		}
	}
	x.refileCohort(r, old, m)
}

// move takes a record from one entry to another. Either may be zero.
func (x *Index) move(entries catalog.Multimap[Ref, *record], r *record, from, to Ref) {
	if from == to {
		return
	}
	if entries.Remove(from, r); x.workloads[from].Len()+x.groups[from].Len() == 0 {
		delete(x.samples, from)
	}
	if to.Name != "" {
		entries.Add(to, r)
	}
}

// These say where a member is filed. They accept nil, which is filed nowhere.

func (m *Member) group() Ref {
	if m == nil || m.Group.Solitary() {
		return Ref{}
	}
	return m.Group
}

// DeploymentRef is zero for a member without a Deployment.
func (m *Member) DeploymentRef() Ref {
	if m == nil || m.Deployment == "" {
		return Ref{}
	}
	return Ref{m.Group.Namespace, KindDeployment, m.Deployment}
}

func (m *Member) family() Ref {
	if m == nil {
		return Ref{}
	}
	return m.Family
}

func (m *Member) workload() Ref {
	if m == nil || (len(m.Claims) == 0 && m.Workload.Kind != KindStatefulSet) {
		return Ref{}
	}
	return m.Workload
}

func (m *Member) template() *Template {
	if m == nil {
		return nil
	}
	return m.Template
}

// trackController keeps a controller known while it has members. We cannot watch controllers of unknown kinds.
func (x *Index) trackController(r *record, controller Ref) {
	if r.controller == controller {
		return
	}
	x.controllers.Remove(cache.NewObjectName(r.controller.Namespace, r.controller.Name), r)
	if r.controller = controller; controller.Name == "" {
		return
	}
	name := cache.NewObjectName(controller.Namespace, controller.Name)
	if x.controllers.Add(name, r); x.controllers[name].Len() == 1 {
		x.refreshClaimsNamedAfter(name)
	}
}

// mayFreeAPlace reports whether a change could let in a pod that the member's group kept out.
func mayFreeAPlace(old, m *Member) bool {
	if old == nil || m == nil {
		return old != nil || m.template() != nil
	}
	return old.Group != m.Group || old.Template != m.Template || old.Expectation != m.Expectation ||
		((old.node() != "" || m.Template != nil) && old.node() != m.node()) ||
		(len(old.Pods) == 0) != (len(m.Pods) == 0) || old.HasLivePod() != m.HasLivePod() ||
		!slices.EqualFunc(old.Claims, m.Claims, reach.Claim.SamePlace)
}
