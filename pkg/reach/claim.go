package reach

import (
	"iter"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"
)

// Tie is the way in which a claim's place is known.
type Tie int

const (
	// Free means that the volume can still be made or found anywhere.
	Free Tie = iota
	// Mismatched means that a volume names the claim, but the binder will not pair them.
	Mismatched
	// Cloning means that the volume will be made beside the one that it is a clone of.
	Cloning
	// Chosen means that a node was picked and the volume is on its way.
	Chosen
	// Reserved means that the binder will give the claim an existing volume.
	Reserved
	// Bound means that the claim has its volume.
	Bound
)

// place is interned, because a cycle may look up the place of every member of a group.
type place = unique.Handle[string]

// HomeKey is the same for members whose claims reach the same nodes, whatever the nodes are.
type HomeKey place

// HomeKeyOf returns the key of a member's claims.
func HomeKeyOf(claims []Claim) HomeKey {
	var key place
	for _, claim := range claims {
		switch {
		case !claim.Restricted() || claim.place == key:
		case key == place{}:
			key = claim.place
		default:
			key = unique.Make(key.Value() + "\x00and\x00" + claim.place.Value())
		}
	}
	return HomeKey(key)
}

// Claim is a PersistentVolumeClaim and what is known of its place.
type Claim struct {
	*v1.PersistentVolumeClaim
	Tie Tie
	// Volume is set when the tie is Mismatched, Reserved or Bound. When it is Cloning, this is the source.
	Volume *v1.PersistentVolume
	// Node is set when the tie is Chosen.
	Node string

	// place is the same for claims with the same reach, and zero if nothing restricts it.
	place place
	// zoneLabels are the volume's labels that restrict it.
	zoneLabels []zoneLabel
}

// ChosenOn returns the claim as it is once a node has been picked for its volume.
func (c Claim) ChosenOn(node string) Claim {
	return Claim{PersistentVolumeClaim: c.PersistentVolumeClaim, Tie: Chosen, Node: node, place: unique.Make("node:" + node)}
}

// BoundTo returns the claim as it would be with a volume.
func (c Claim) BoundTo(volume *v1.PersistentVolume) Claim {
	return tiedTo(c.PersistentVolumeClaim, Bound, volume, zoneLabelsOf(volume))
}

// CloneSource returns the name of the claim, in the same namespace, that this one is a clone of, or "".
func (c Claim) CloneSource() string {
	// The API server mirrors a dataSourceRef without a namespace into dataSource.
	if source := c.Spec.DataSource; source != nil && source.Kind == "PersistentVolumeClaim" && ptr.Deref(source.APIGroup, "") == "" {
		return source.Name
	}
	return ""
}

// Beside returns the claim as a clone that will be made where its bound source is.
func (c Claim) Beside(source Claim) Claim {
	source.PersistentVolumeClaim, source.Tie = c.PersistentVolumeClaim, Cloning
	return source
}

// IsNew reports whether the claim's volume has yet to be ordered or picked.
func (c Claim) IsNew() bool { return c.Tie == Free || c.Tie == Cloning }

// AsEphemeral returns the claim as the stock scheduler sees a generic ephemeral volume,
// whose zone labels it ignores.
func (c Claim) AsEphemeral() Claim {
	if len(c.zoneLabels) == 0 {
		return c
	}
	return tiedTo(c.PersistentVolumeClaim, c.Tie, c.Volume, nil)
}

// StaysBehind reports whether the claim's volume is a directory on whichever node its pod has, so that it is empty on any other.
func (c Claim) StaysBehind() bool {
	return c.Tie == Bound && c.Volume.Spec.HostPath != nil && !c.Restricted()
}

// Restricted reports whether the claim keeps its pod off some nodes, present or future.
func (c Claim) Restricted() bool { return c.place != place{} }

// SamePlace reports whether two claims are tied in the same way to the same nodes.
func (c Claim) SamePlace(other Claim) bool { return c.Tie == other.Tie && c.place == other.place }

func tiedTo(claim *v1.PersistentVolumeClaim, tie Tie, volume *v1.PersistentVolume, labels []zoneLabel) Claim {
	tied := Claim{PersistentVolumeClaim: claim, Tie: tie, Volume: volume, zoneLabels: labels}
	var demands strings.Builder
	if terms := requiredAffinity(volume); terms != nil {
		encoded, _ := terms.Marshal() // cannot fail: the message holds only strings
		demands.WriteString("terms:")
		demands.Write(encoded)
	}
	for _, label := range labels {
		demands.WriteString("\x00" + label.key + "=" + volume.Labels[label.key])
	}
	if demands.Len() > 0 {
		tied.place = unique.Make(demands.String() + "\x00" + sourceKind(volume))
	}
	return tied
}

// ClaimNames yields the name of each claim that a pod mounts, and whether it is ephemeral.
func ClaimNames(pod *v1.Pod) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for i := range pod.Spec.Volumes {
			volume := &pod.Spec.Volumes[i]
			if volume.PersistentVolumeClaim != nil && !yield(volume.PersistentVolumeClaim.ClaimName, false) {
				return
			}
			if volume.Ephemeral != nil && !yield(ephemeral.VolumeClaimName(pod, volume), true) {
				return
			}
		}
	}
}
