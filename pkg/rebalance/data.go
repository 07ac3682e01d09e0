package rebalance

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Vanishing returns the claims that go once a pod does, because they are being deleted or are its own. An ephemeral volume is meant to.
func Vanishing(box *sandbox.Sandbox, pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for name, ephemeral := range reach.ClaimNames(pod) {
		if claim := box.Claim(pod.Namespace, name); claim != nil && !ephemeral && (claim.DeletionTimestamp != nil || ownedOnlyBy(pod, claim)) {
			claims = append(claims, claim)
		}
	}
	return claims
}

func ownedOnlyBy(pod *v1.Pod, claim *v1.PersistentVolumeClaim) bool {
	return len(claim.OwnerReferences) == 1 && claim.OwnerReferences[0].Kind == "Pod" && claim.OwnerReferences[0].Name == pod.Name
}

// lasting returns the member's claims that outlive its pod.
func lasting(m quorum.Member) []reach.Claim {
	return slices.DeleteFunc(slices.Clone(m.Claims), func(claim reach.Claim) bool {
		return m.Pod() != nil && ownedOnlyBy(m.Pod(), claim.PersistentVolumeClaim)
	})
}

// pinning returns those of them that hold it in place.
func pinning(m quorum.Member) []reach.Claim {
	return slices.DeleteFunc(lasting(m), func(claim reach.Claim) bool { return !claim.Restricted() })
}

// leftOnNode names the directories of its node that a member writes to.
func leftOnNode(m quorum.Member) (paths []string) {
	pod := m.Pod()
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil && holdsFiles(volume.HostPath) && !onlyReads(pod, volume.Name) {
			paths = append(paths, fmt.Sprintf("hostPath %s on node %s", volume.HostPath.Path, pod.Spec.NodeName))
		}
	}
	for _, claim := range m.Claims {
		if claim.StaysBehind() {
			paths = append(paths, fmt.Sprintf("hostPath %s of claim %s on node %s", claim.Volume.Spec.HostPath.Path, claim.Name, pod.Spec.NodeName))
		}
	}
	return paths
}

func holdsFiles(source *v1.HostPathVolumeSource) bool {
	kind := ptr.Deref(source.Type, v1.HostPathUnset)
	return kind != v1.HostPathSocket && kind != v1.HostPathCharDev
}

func onlyReads(pod *v1.Pod, volume string) bool {
	mounts := func(readOnly bool) bool {
		return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c v1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(mount v1.VolumeMount) bool { return mount.Name == volume && mount.ReadOnly == readOnly })
		})
	}
	return mounts(true) && !mounts(false)
}

// lostOnRestart names the volumes that a pod starts with empty.
func lostOnRestart(pod *v1.Pod) (volumes []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			volumes = append(volumes, "emptyDir "+volume.Name)
		} else if volume.Ephemeral != nil {
			volumes = append(volumes, "ephemeral volume "+volume.Name)
		}
	}
	return volumes
}

// keepsDataOnNode reports whether a move may cost the member its data, with no way back. Beside a claim, an emptyDir is scratch space.
func keepsDataOnNode(m quorum.Member) bool {
	return leftOnNode(m) != nil || (len(lasting(m)) == 0 && lostOnRestart(m.Pod()) != nil)
}

// unmovable says why an option is unsafe whatever the scheduler would do, or returns "".
func (r *rehearsal) unmovable(o option) string {
	m := o.member
	if metav1.GetControllerOfNoCopy(m.Pod()) == nil {
		return fmt.Sprintf("%s has no controller to make its pod again", m.Name)
	}
	if !o.rebuild {
		return ""
	}
	hasCopy := func(other quorum.Member) bool {
		return !other.Is(m.Member) && other.Health == quorum.Ready && len(lasting(other)) > 0
	}
	if !slices.ContainsFunc(r.group.Members, hasCopy) || m.Deployment != "" {
		return fmt.Sprintf("%s has no other member to copy its data from", m.Name)
	}
	for _, claim := range pinning(m) {
		if obstacle := cmp.Or(r.protected(m, claim.PersistentVolumeClaim), unrebuildable(m, claim)); obstacle != "" {
			return obstacle
		}
	}
	return ""
}

// protected says which other pod would keep a member's claim from being deleted, and so the member from coming back. It may return "".
func (r *rehearsal) protected(m quorum.Member, claim *v1.PersistentVolumeClaim) string {
	others := slices.DeleteFunc(r.box.Protectors(claim), func(pod string) bool { return pod == m.Pod().Name })
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("claim %s cannot be replaced while pod %s mounts it, even after finishing", claim.Name, diagnosis.List(others))
}

func unrebuildable(m quorum.Member, claim reach.Claim) string {
	switch {
	case claim.Tie != reach.Bound:
		return fmt.Sprintf("claim %s is not bound yet", claim.Name)
	case claim.Volume.DeletionTimestamp != nil:
		return fmt.Sprintf("volume %s is being deleted, so it could not be kept as a way back", claim.Volume.Name)
	case m.Set == nil:
		return ""
	}
	template := members.ClaimTemplate(m.Set, m.Pod().Name, claim.Name)
	if template == nil {
		return fmt.Sprintf("claim %s is not from the volumeClaimTemplates of %s, so nothing would make it again", claim.Name, m.Workload)
	}
	// A claim is often expanded without its template, which cannot be changed.
	if had, gets := claim.Spec.Resources.Requests.Storage(), template.Spec.Resources.Requests.Storage(); gets.Cmp(*had) < 0 {
		return fmt.Sprintf("claim %s has %s and its template makes only %s, which the data may not fit; create %s again with the larger size, after deleting it with --cascade=orphan",
			claim.Name, had, gets, m.Workload)
	}
	if source := (reach.Claim{PersistentVolumeClaim: template}).CloneSource(); source != "" {
		return fmt.Sprintf("claim %s would be a clone of %s, which is made beside that wherever the pod goes", claim.Name, source)
	}
	return ""
}
