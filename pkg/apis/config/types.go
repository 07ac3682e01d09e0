// Package config defines the plugins' arguments, as kinds of kubescheduler.config.k8s.io/v1.
package config

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// VolumeZonePinArgs says how nodes are divided into zones.
type VolumeZonePinArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ZoneKeys are the node labels that name a zone. The first that a node has applies.
	ZoneKeys []string `json:"zoneKeys"`
}

// VolumeZoneSpreadArgs says what a member is and how long its place is kept.
type VolumeZoneSpreadArgs struct {
	metav1.TypeMeta `json:",inline"`

	// GroupLabels are sets of label keys. Pods with the same values for a whole set are a group.
	GroupLabels [][]string `json:"groupLabels"`
	// InstanceLabels are claim labels whose value names the member that the claim belongs to.
	InstanceLabels []string `json:"instanceLabels"`
	// DormantAfter is how long a member that no StatefulSet or Deployment wants counts without having a pod.
	DormantAfter Duration `json:"dormantAfter,omitempty"`
	// SeatTimeout is how long a seat lasts against other groups, and how long a sibling waits for it.
	SeatTimeout Duration `json:"seatTimeout,omitempty"`
	// EnforceSpreadOnReturn applies DoNotSchedule constraints to members whose volume
	// leaves them no choice, as the stock scheduler does.
	EnforceSpreadOnReturn bool `json:"enforceSpreadOnReturn,omitempty"`
	// ZoneWait is how long a new volume waits for the zone with the fewest members. Zero turns waiting off.
	ZoneWait Duration `json:"zoneWait,omitempty"`
	// ZoneWaitWithAutoscaler applies instead while an autoscaler has been asked for a node and has not declined.
	ZoneWaitWithAutoscaler Duration `json:"zoneWaitWithAutoscaler,omitempty"`
	// HoldRoom keeps a member's room from the default scheduler, with a placeholder.
	HoldRoom *bool `json:"holdRoom,omitempty"`
	// AskForNodes says when autoscalers are asked for the nodes that only our rules need.
	AskForNodes Asking `json:"askForNodes,omitempty"`
	// GroupMetrics exports a series for each group that is at risk, with its name.
	GroupMetrics bool `json:"groupMetrics,omitempty"`
}

// Asking is a value of AskForNodes.
type Asking string

const (
	// AskIfFound asks once Karpenter or Cluster Autoscaler has been found.
	AskIfFound Asking = "IfFound"
	// AskAlways is for an autoscaler that cannot be found.
	AskAlways Asking = "Always"
	// AskNever also keeps volumes from waiting for zones that have no node.
	AskNever Asking = "Never"
)

// Duration is a text such as "5m". A metav1.Duration would fail in the decoder, without the field's path.
type Duration string

// Value returns zero for a text that is not valid.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

// DeepCopyObject implements runtime.Object.
func (a *VolumeZonePinArgs) DeepCopyObject() runtime.Object {
	out := *a
	out.ZoneKeys = slices.Clone(a.ZoneKeys)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (a *VolumeZoneSpreadArgs) DeepCopyObject() runtime.Object {
	out := *a
	out.InstanceLabels, out.GroupLabels = slices.Clone(a.InstanceLabels), slices.Clone(a.GroupLabels)
	if a.HoldRoom != nil {
		out.HoldRoom = new(*a.HoldRoom)
	}
	for i, keys := range out.GroupLabels {
		out.GroupLabels[i] = slices.Clone(keys)
	}
	return &out
}
