// Package diagnosis says why a pod cannot be placed and what to do about it.
// It works from the filters' own verdicts, for the scheduler and for kubectl zonal alike.
package diagnosis

import (
	"strings"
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
	TopologyLabelMissing   Cause = "TopologyLabelMissing"
	VolumesShareNoZone     Cause = "VolumesShareNoZone"
	AffinityExcludesVolume Cause = "AffinityExcludesVolume"
	ImmediateBinding       Cause = "ImmediateBinding"
	SharedClaim            Cause = "SharedClaim"
	NoNodeSelected         Cause = "NoNodeSelected"
	NodesCordoned          Cause = "NodesCordoned"
	NodesTainted           Cause = "NodesTainted"
	NodesFull              Cause = "NodesFull"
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
)

// Causes lists every Cause.
func Causes() []Cause {
	return []Cause{
		ClaimMissing, ClaimUnbound, VolumeReserved, ReservedVolumeMismatch, NoVolumeAvailable, VolumeZoneHasNoNode, VolumeNodeGone,
		TopologyLabelMissing, VolumesShareNoZone, AffinityExcludesVolume, ImmediateBinding, SharedClaim, NoNodeSelected,
		NodesCordoned, NodesTainted, NodesFull, PodLimitReached, AttachLimitReached, AntiAffinity, TopologySpread,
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
	Remedy  string `json:"remedy"`
	// Note says what else the reader would otherwise assume wrongly.
	Note string `json:"note,omitempty"`
}

// Same reports whether two findings differ in their figures at most.
func (f Finding) Same(other Finding) bool {
	f.Figures = other.Figures
	return f == other
}

// MayNeedRebuild reports whether a new volume elsewhere is among the ways to place the pod.
func (f Finding) MayNeedRebuild() bool { return strings.Contains(f.Remedy, rebuildRemedy) }

// Facts returns the evidence with its figures.
func (f Finding) Facts() string {
	if f.Figures == "" {
		return f.Evidence
	}
	return f.Evidence + " (" + f.Figures + ")"
}

// String has no percent sign: upstream uses the message as a format string.
func (f Finding) String() string {
	text := string(f.Cause) + ": " + f.Facts() + ". Remedy: " + f.Remedy + "."
	if f.Note != "" {
		text += " " + f.Note + "."
	}
	return strings.ReplaceAll(text, "%", " percent")
}

func (f Finding) withNote(note string) Finding {
	f.Note = join(". ", f.Note, note)
	return f
}
