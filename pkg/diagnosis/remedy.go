package diagnosis

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Alternative is one way to get the pod placed. All of its steps are needed, in order.
type Alternative struct {
	Steps []Step `json:"steps"`
	// RecreatePod is true if a step edits a template, and no controller replaces the Pending pod for that.
	RecreatePod bool `json:"recreatePod,omitempty"`
	// MoreNeeded is empty if the steps are enough. Otherwise it says what may still keep the pod Pending.
	MoreNeeded string `json:"moreNeeded,omitempty"`
}

// Step is one thing to do. Its Action says which of the other fields are set.
type Step struct {
	Action Action `json:"action"`
	// Objects are what it acts on, or waits for.
	Objects   []Object                     `json:"objects,omitempty"`
	NewNodes  *NewNodes                    `json:"newNodes,omitempty"`
	Volume    *Volume                      `json:"volume,omitempty"`
	Labels    []v1.NodeSelectorRequirement `json:"labels,omitempty"`
	Taints    []v1.Taint                   `json:"taints,omitempty"`
	Resources v1.ResourceList              `json:"resources,omitempty"`
	Zones     []string                     `json:"zones,omitempty"`
	// Key is an annotation or a topologyKey, and Value the number to set.
	Key     string           `json:"key,omitempty"`
	Value   int              `json:"value,omitempty"`
	Until   *metav1.Time     `json:"until,omitempty"`
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// Action is a stable code.
type Action string

// Steps on nodes and on the pods that run there.
const (
	AddNodes          Action = "AddNodes"          // NewNodes
	RestoreNode       Action = "RestoreNode"       // any one of the nodes
	Uncordon          Action = "Uncordon"          // the node
	RepairNode        Action = "RepairNode"        // the node, so that it loses its Taints
	RemoveTaints      Action = "RemoveTaints"      // Taints, from the node
	LabelNodes        Action = "LabelNodes"        // the nodes, with Labels
	FreeResources     Action = "FreeResources"     // on the node, until Resources are free
	FreeAttachments   Action = "FreeAttachments"   // on the node
	RaiseZoneCapacity Action = "RaiseZoneCapacity" // of Zones
	MovePods          Action = "MovePods"          // the pods
	StopPods          Action = "StopPods"          // the pods
	StartMatchingPod  Action = "StartMatchingPod"  // on the node
	ConfirmPowerOff   Action = "ConfirmPowerOff"   // of the node's machine
	TaintOutOfService Action = "TaintOutOfService" // the node
	DeleteNode        Action = "DeleteNode"        // the node
)

// Steps on storage. None of them discards data.
const (
	CreateClaim        Action = "CreateClaim"        // the claim
	RecreateEmptyClaim Action = "RecreateEmptyClaim" // the claim, which has never been bound
	CreateClass        Action = "CreateClass"        // the StorageClass
	CreateVolume       Action = "CreateVolume"       // Volume, for the claim
	CorrectVolume      Action = "CorrectVolume"      // the volume, to match Volume
	RestoreVolume      Action = "RestoreVolume"      // the volume
	RetainVolume       Action = "RetainVolume"       // the volume
	RebindVolume       Action = "RebindVolume"       // the volume, to a new claim of the old name
	UpdateVolumeNodes  Action = "UpdateVolumeNodes"  // the volume
	CopyClaims         Action = "CopyClaims"         // the claims, to Zones or to where Labels hold
	AddStorage         Action = "AddStorage"         // for Volume
	ReleaseClaim       Action = "ReleaseClaim"       // the claim, from the node that was selected for it
	// CheckRebuild leaves it to kubectl zonal rebalance whether the pod's member should get new volumes.
	CheckRebuild Action = "CheckRebuild"
)

// Edits of the pod's template.
const (
	Tolerate           Action = "Tolerate"      // Taints
	LowerRequests      Action = "LowerRequests" // to Resources
	ChangeHostPorts    Action = "ChangeHostPorts"
	WidenNodeAffinity  Action = "WidenNodeAffinity" // to allow the node
	PreferAffinity     Action = "PreferAffinity"
	PreferAntiAffinity Action = "PreferAntiAffinity"
	RaiseMaxSkew       Action = "RaiseMaxSkew"    // on Key, to Value
	LowerMinDomains    Action = "LowerMinDomains" // on Key, to Value
	HonorTaints        Action = "HonorTaints"
	RaiseLimit         Action = "RaiseLimit" // the annotation Key, to Value
)

// Other steps on the pod and its workload, and waits.
const (
	CorrectLimit     Action = "CorrectLimit"
	AllowUnavailable Action = "AllowUnavailable" // Value pods of the Deployment
	ScaleDown        Action = "ScaleDown"        // the workload, to Value
	SkipZoneWait     Action = "SkipZoneWait"
	WaitForPods      Action = "WaitForPods"  // the pods, which are terminating
	WaitForSeat      Action = "WaitForSeat"  // Until, if that is known
	WaitForClaim     Action = "WaitForClaim" // the claim, to be made or bound
)

func (a Action) editsTemplate() bool {
	return slices.Contains([]Action{
		Tolerate, LowerRequests, ChangeHostPorts, WidenNodeAffinity, PreferAffinity, PreferAntiAffinity, RaiseMaxSkew, LowerMinDomains, HonorTaints, RaiseLimit,
	}, a)
}

// NewNodes describes nodes to add. They have no taint that the pod does not tolerate.
type NewNodes struct {
	Count int `json:"count"`
	// Zones is empty if any will do.
	Zones []string `json:"zones,omitempty"`
	// NewDomainOf is a topology key of which each node needs a value that no node has yet.
	NewDomainOf string `json:"newDomainOf,omitempty"`
	// NewZones is true if that key is the zone's.
	NewZones bool                         `json:"newZones,omitempty"`
	Labels   []v1.NodeSelectorRequirement `json:"labels,omitempty"`
	// AtLeast is the room that each must have, of the resources for which a node like the present ones may not do.
	AtLeast v1.ResourceList `json:"atLeast,omitempty"`
}

// Volume describes a volume that a claim would accept.
type Volume struct {
	Class       string                          `json:"class"`
	Size        resource.Quantity               `json:"size"`
	AccessModes []v1.PersistentVolumeAccessMode `json:"accessModes"`
	VolumeMode  v1.PersistentVolumeMode         `json:"volumeMode"`
	Selector    *metav1.LabelSelector           `json:"selector,omitempty"`
	// Node must be able to use it. OnNewNodes is true instead if each node that the alternative adds needs one.
	Node       string `json:"node,omitempty"`
	OnNewNodes bool   `json:"onNewNodes,omitempty"`
}

func do(steps ...Step) Alternative { return Alternative{Steps: steps} }

func on(action Action, objects ...Object) Step { return Step{Action: action, Objects: objects} }

// then joins two alternatives into one that needs both.
func (a Alternative) then(next Alternative) Alternative {
	a.Steps = slices.Concat(a.Steps, next.Steps)
	return a.but(next.MoreNeeded)
}

// but records the first reason why the steps may not be enough. An empty one changes nothing.
func (a Alternative) but(moreNeeded string) Alternative {
	if a.MoreNeeded == "" {
		a.MoreNeeded = moreNeeded
	}
	return a
}

func (a Alternative) isEnough() bool { return a.MoreNeeded == "" }

// Has reports whether one of the steps has the action.
func (a Alternative) Has(action Action) bool {
	return slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Action == action })
}

func (a Alternative) editsTemplate() bool {
	return slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Action.editsTemplate() })
}

// outline is what stays of a step while its figures, and the node that is nearest to fitting, drift.
func (s Step) outline() (Action, int) {
	if s.NewNodes != nil {
		return s.Action, s.NewNodes.Count
	}
	return s.Action, s.Value
}

func (a Alternative) same(other Alternative) bool {
	return a.isEnough() == other.isEnough() && slices.EqualFunc(a.Steps, other.Steps, func(x, y Step) bool {
		action, n := x.outline()
		otherAction, m := y.outline()
		return action == otherAction && n == m
	})
}
