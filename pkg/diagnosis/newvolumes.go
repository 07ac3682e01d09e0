package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// volumeFor returns a step about a volume that the claim would accept. The node may be empty.
func volumeFor(action Action, claim reach.Claim, node string) Step {
	return Step{Action: action, Objects: []Object{claimObject(claim)}, Volume: &Volume{
		Class: storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim), Size: *claim.Spec.Resources.Requests.Storage(), AccessModes: claim.Spec.AccessModes,
		VolumeMode: ptr.Deref(claim.Spec.VolumeMode, v1.PersistentVolumeFilesystem), Selector: claim.Spec.Selector, Node: node,
	}}
}

// unprovided returns the new claims that may be why the binder refuses a node. It does not say which.
func (e *exam) unprovided(position int) (claims []reach.Claim, noSpace bool) {
	noSpace = slices.Contains(e.verdicts.reasons(stock.VolumeBinding, position), volumebinding.ErrReasonNotEnoughSpace)
	taken := map[string]*v1.PersistentVolume{}
	for _, claim := range e.Claims {
		switch class := e.classOf(claim); {
		case !claim.IsNew() || class == nil:
		case static(class):
			// An error is about the claim's selector, and then nothing matches.
			if match, _ := storage.FindMatchingVolume(claim.PersistentVolumeClaim, e.volumes.Free(class.Name), e.Topology.Node(position), taken, true, true); match != nil {
				taken[match.Name] = match
			} else {
				claims = append(claims, claim)
			}
		case noSpace || len(class.AllowedTopologies) > 0:
			claims = append(claims, claim)
		}
	}
	return claims, noSpace
}

func (e *exam) noVolume(nodes []int) Finding {
	claims, noSpace := e.unprovided(nodes[0])
	if len(claims) == 0 {
		return e.undetermined(nodes)
	}
	var evidence, misses []string
	for _, claim := range claims {
		switch class := e.classOf(claim); {
		case static(class):
			evidence = append(evidence, fmt.Sprintf("no free volume of StorageClass %s fits claim %s", class.Name, claim.Name))
			misses = append(misses, e.nearestVolume(claim, e.Topology.SetOf(nodes)))
		case noSpace:
			evidence = append(evidence, fmt.Sprintf("%s reports too little capacity for claim %s", class.Provisioner, claim.Name))
		default:
			evidence = append(evidence, fmt.Sprintf("the allowedTopologies of StorageClass %s allow no volume for claim %s", class.Name, claim.Name))
		}
	}
	return Finding{Cause: NoVolumeAvailable, Objects: storageObjects(claims...),
		Evidence: join(": ", join(", or ", evidence...)+" on "+e.nodes(nodes), join("; ", misses...))}
}

// nearestVolume says how the free volume that comes closest to fitting a claim differs from it, among those that some nodes reach.
func (e *exam) nearestVolume(claim reach.Claim, nodes *reach.Set) string {
	var nearest reach.Claim
	fewest := 0
	for _, volume := range e.volumes.Free(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)) {
		offer := reach.Claim{PersistentVolumeClaim: claim.PersistentVolumeClaim, Volume: volume}
		n := len(differences(offer))
		if n == 0 || (fewest > 0 && cmp.Or(n-fewest, nearest.Volume.Spec.Capacity.Storage().Cmp(*volume.Spec.Capacity.Storage()), cmp.Compare(volume.Name, nearest.Volume.Name)) > 0) {
			continue
		}
		if slices.ContainsFunc(e.Topology.Home(claim.BoundTo(volume)).Nodes, nodes.Has) {
			nearest, fewest = offer, n
		}
	}
	if fewest == 0 {
		return ""
	}
	return "the nearest is " + nearest.Volume.Name + ", but " + join(", and ", differences(nearest)...)
}

func (e *exam) provideVolumes(position int) []Alternative {
	claims, noSpace := e.unprovided(position)
	var way Alternative
	for _, claim := range claims {
		switch node := e.Topology.Node(position).Name; {
		case static(e.classOf(claim)):
			way.Steps = append(way.Steps, volumeFor(CreateVolume, claim, node))
		case noSpace:
			way.Steps = append(way.Steps, volumeFor(AddStorage, claim, node))
		default:
			return nil
		}
	}
	if way.Steps == nil {
		return nil
	}
	return []Alternative{way}
}
