// Package members knows which replicas belong together and where each one's data is.
// It derives everything from API objects, and is the one index that every plugin reads.
package members

import (
	"cmp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Kinds of Ref that the rules treat specially.
const (
	KindLabel       = "Group"
	KindStatefulSet = "StatefulSet"
	KindReplicaSet  = "ReplicaSet"
	KindDeployment  = "Deployment"
	KindJob         = "Job"
	KindDaemonSet   = "DaemonSet"
	// KindPod is the kind of the group of a member that has no siblings.
	KindPod = "Pod"
)

// Ref names a group, a family, a workload or a controller.
type Ref struct{ Namespace, Kind, Name string }

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Key is the same only for equal Refs.
func (r Ref) Key() string { return r.Namespace + "/" + r.String() }

// Path is the Ref as kubectl takes and prints it, such as statefulset/db.
func (r Ref) Path() string { return strings.ToLower(r.Kind) + "/" + r.Name }

// Solitary reports whether the Ref is the group of a member that belongs with no others.
func (r Ref) Solitary() bool { return r.Kind == KindPod }

// Replicated reports whether the group's members are copies of one another, unlike a DaemonSet's or a Job's.
func (r Ref) Replicated() bool {
	return !r.Solitary() && r.Kind != KindJob && r.Kind != KindDaemonSet && r.Kind != "Node"
}

// Compare orders Refs by namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Kind, other.Kind))
}

// Expectation is what a member's StatefulSet or Deployment says about it.
type Expectation int

const (
	// Undeclared members have no such controller, or none that we can see.
	Undeclared Expectation = iota
	// Expected members will get a pod.
	Expected
	// Retired members will not.
	Retired
)

// Member is one replica: its pods, its claims, or both. A Member never changes; the index replaces it.
// It holds facts only; package seats decides what follows from them.
type Member struct {
	ID    ID
	Name  string
	Group Ref
	// Workload is the group that the member would have without labels.
	Workload Ref
	// Family is zero if the member has none.
	Family Ref
	// Deployment is the name of the Deployment of which the member is one revision's replica.
	Deployment string
	// Scheduler is the schedulerName of the member's pod, present or expected, if that is known.
	Scheduler string
	// Set is the member's StatefulSet, if that exists.
	Set *appsv1.StatefulSet
	// Ordinal counts from the start of Set's range. It is negative below that, and without a Set.
	Ordinal int
	// Pods are usually one; a Job may work on the member's claims beside or before it. They are in order of podRank.
	Pods []*v1.Pod
	// LastPod is the latest long-running pod that we saw, which may be gone.
	LastPod *v1.Pod
	// Claims are the member's own: those that it shares with other replicas are left out.
	Claims []reach.Claim
	// Template is nil if no volume holds the member, or if nothing says what its pod is like.
	Template    *Template
	Expectation Expectation
	// Transient is true if nothing is known to bring the member back: its pod has no controller, or runs to completion.
	Transient bool
	// HadPod is true once we have seen a pod of the member.
	HadPod bool
	// Departure is zero unless we saw the member's volumes in use.
	Departure Departure
	// AwaySince is when the member left, or else began to wait for a node.
	AwaySince time.Time
	// PodlessSince is when the member last had a pod, else when we first saw it.
	PodlessSince time.Time
}

// Is reports whether the two are versions of the same member.
func (m *Member) Is(other *Member) bool { return m.Name == other.Name && m.Workload == other.Workload }

// Stateful reports whether the member has a claim or a StatefulSet.
func (m *Member) Stateful() bool { return len(m.Claims) > 0 || m.Set != nil }

// HasLivePod reports whether the member has a pod that is not terminating.
func (m *Member) HasLivePod() bool { return len(m.Pods) > 0 && m.Pods[0].DeletionTimestamp == nil }

// IsOtherRevision reports whether a pod belongs to the member's Deployment, but to another ReplicaSet.
func (m *Member) IsOtherRevision(pod *v1.Pod) bool {
	own := m.Pod()
	return m.Deployment != "" && own != nil && pod.Namespace == own.Namespace && ControllerOf(pod) != ControllerOf(own) && deploymentOf(pod) == m.Deployment
}

// Wanted reports whether the member's StatefulSet will make a pod for it.
func (m *Member) Wanted() bool {
	return m.Set != nil && m.Set.DeletionTimestamp == nil && m.Ordinal >= 0 && m.Ordinal < int(ptr.Deref(m.Set.Spec.Replicas, 1))
}

// Pod returns the pod that best speaks for the member, or nil.
func (m *Member) Pod() *v1.Pod {
	if len(m.Pods) == 0 {
		return nil
	}
	return m.Pods[0]
}

// node returns the node on which the API shows the member's pod, bound or nominated.
func (m *Member) node() string {
	if m.HasLivePod() {
		return NodeOf(m.Pod())
	}
	return ""
}

// NodeOf returns the node that a pod is bound to, else the one that it is nominated to.
func NodeOf(pod *v1.Pod) string { return cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName) }

// How well a pod speaks for a member, best first.
const (
	replica = iota
	task
	leavingReplica
	leavingTask
	ranks
)

func podRank(pod *v1.Pod) int {
	rank := task
	if LongRunning(pod) {
		rank = replica
	}
	if pod.DeletionTimestamp != nil {
		rank += leavingReplica
	}
	return rank
}

// LongRunning tells a replica from a task that runs to completion.
func LongRunning(pod *v1.Pod) bool {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return controller.Kind != KindJob
	}
	return !runsToCompletion(pod)
}

// IsDaemon reports whether a pod belongs to its node: it is a DaemonSet's, or a static pod's mirror.
func IsDaemon(pod *v1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, v1.MirrorPodAnnotationKey) || ControllerOf(pod).Kind == KindDaemonSet
}

func runsToCompletion(pod *v1.Pod) bool {
	return pod.Spec.RestartPolicy == v1.RestartPolicyNever || pod.Spec.RestartPolicy == v1.RestartPolicyOnFailure
}
