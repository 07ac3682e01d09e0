// Package diagnosis says why a pod cannot be placed and what to do about it.
// It works from the filters' own verdicts, for the scheduler and for kubectl zonal alike.
package diagnosis

import (
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/apis/core/validation"
)

// Cause is a stable code. docs/troubleshooting.md has an entry for each.
type Cause string

// The causes.
const (
	ClaimMissing           Cause = "ClaimMissing"
	ClaimUnbound           Cause = "ClaimUnbound"
	VolumeReserved         Cause = "VolumeReserved"
	ReservedVolumeMismatch Cause = "ReservedVolumeMismatch"
	NoVolumeAvailable      Cause = "NoVolumeAvailable"
	VolumeZoneHasNoNode    Cause = "VolumeZoneHasNoNode"
	VolumeNodeGone         Cause = "VolumeNodeGone"
	VolumeNodesRetired     Cause = "VolumeNodesRetired"
	TopologyLabelMissing   Cause = "TopologyLabelMissing"
	VolumesShareNoZone     Cause = "VolumesShareNoZone"
	AffinityExcludesVolume Cause = "AffinityExcludesVolume"
	ImmediateBinding       Cause = "ImmediateBinding"
	SharedClaim            Cause = "SharedClaim"
	NoNodeSelected         Cause = "NoNodeSelected"
	NodesCordoned          Cause = "NodesCordoned"
	NodesTainted           Cause = "NodesTainted"
	NodesFull              Cause = "NodesFull"
	PodTooLarge            Cause = "PodTooLarge"
	ResourceNotOffered     Cause = "ResourceNotOffered"
	HostPortInUse          Cause = "HostPortInUse"
	PodLimitReached        Cause = "PodLimitReached"
	AttachLimitReached     Cause = "AttachLimitReached"
	AntiAffinity           Cause = "AntiAffinity"
	TopologySpread         Cause = "TopologySpread"
	RolloutDeadlock        Cause = "RolloutDeadlock"
	PodAffinityUnmatched   Cause = "PodAffinityUnmatched"
	SeatKept               Cause = "SeatKept"
	WaitingForZone         Cause = "WaitingForZone"
	MaxPerNode             Cause = "MaxPerNode"
	MaxPerZone             Cause = "MaxPerZone"
	ZonePodCapacity        Cause = "ZonePodCapacity"
	InvalidLimit           Cause = "InvalidLimit"
	// Undetermined comes with the filters' own reasons.
	Undetermined Cause = "Undetermined"
	// StuckTerminating is about a pod that has a node, so only kubectl zonal gives it.
	StuckTerminating Cause = "StuckTerminating"
)

// Causes lists every Cause that a Pending pod can be told.
func Causes() []Cause {
	return []Cause{
		ClaimMissing, ClaimUnbound, VolumeReserved, ReservedVolumeMismatch, NoVolumeAvailable, VolumeZoneHasNoNode, VolumeNodeGone,
		VolumeNodesRetired, TopologyLabelMissing, VolumesShareNoZone, AffinityExcludesVolume, ImmediateBinding, SharedClaim, NoNodeSelected,
		NodesCordoned, NodesTainted, NodesFull, PodTooLarge, ResourceNotOffered, HostPortInUse, PodLimitReached, AttachLimitReached, AntiAffinity, TopologySpread,
		RolloutDeadlock, PodAffinityUnmatched, SeatKept, WaitingForZone, MaxPerNode, MaxPerZone, ZonePodCapacity, InvalidLimit, Undetermined,
	}
}

// Finding is a diagnosis. Its texts have no final full stop.
type Finding struct {
	Cause Cause `json:"cause"`
	// Evidence names the objects involved.
	Evidence string `json:"evidence"`
	// Figures are the part of the evidence that drifts while the cause stays, such as free memory.
	Figures string `json:"figures,omitempty"`
	// Remedy is the Alternatives in words.
	Remedy string `json:"remedy"`
	// Note says what else the reader would otherwise assume wrongly.
	Note string `json:"note,omitempty"`
	// Objects are those involved, with no more than a few nodes and pods.
	Objects []Object `json:"objects,omitempty"`
	// Alternatives are best first. There are none if no step is known to help.
	Alternatives []Alternative `json:"alternatives,omitempty"`
}

// Same reports whether two findings differ at most in their figures, and in the node that is nearest to fitting.
func (f Finding) Same(other Finding) bool {
	return f.Cause == other.Cause && f.Evidence == other.Evidence && f.Note == other.Note && slices.EqualFunc(f.Alternatives, other.Alternatives, Alternative.same)
}

// Facts returns the evidence with its figures.
func (f Finding) Facts() string {
	if f.Figures == "" {
		return f.Evidence
	}
	return f.Evidence + " (" + f.Figures + ")"
}

const remedyHeading = ". Remedy: "

// shortestFacts is what is kept of the evidence however long the remedy is.
const shortestFacts = 200

// String shortens the evidence if the remedy would not fit in an Event otherwise.
// It has no percent sign, since upstream uses a message as a format string.
func (f Finding) String() string {
	plain := func(text string) string { return strings.ReplaceAll(text, "%", " percent") }
	facts, remedy := plain(string(f.Cause)+": "+f.Facts()), plain(remedyHeading+f.Remedy+".")
	text := Shorten(facts, max(shortestFacts, validation.NoteLengthLimit-len(remedy)-len(ellipsis))) + remedy
	if f.Note != "" {
		text += " " + plain(f.Note) + "."
	}
	return text
}

func (f Finding) withNote(note string) Finding {
	f.Note = join(". ", f.Note, note)
	return f
}
