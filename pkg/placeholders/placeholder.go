// Package placeholders tells the default scheduler and autoscalers what only we can see, with pods that never run.
//
// A hold keeps a member's room from the default scheduler, which counts a pod that is nominated to a node.
// An ask gets a node from an autoscaler, which adds one for a pod that is marked Unschedulable. A keep has it leave that node alone.
// The controller works out which should exist, between two scheduling cycles, and then makes it so.
package placeholders

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// Purpose is what a placeholder is for.
type Purpose string

// The purposes.
const (
	Hold Purpose = "hold"
	Ask  Purpose = "ask"
	Keep Purpose = "keep"
)

func purposes() []Purpose { return []Purpose{Hold, Ask, Keep} }

const (
	purposeLabel = names.Prefix + "placeholder"
	// keyLabel is the same for all of a member's holds, and for all of a group's asks.
	keyLabel = names.Prefix + "key"

	forAnnotation   = names.Prefix + "for"
	zonesAnnotation = names.Prefix + "zones"
	nodeAnnotation  = names.Prefix + "node"
	untilAnnotation = names.Prefix + "until"
	// touchedAnnotation changes to remind a restarted default scheduler of a hold.
	touchedAnnotation = names.Prefix + "touched"
)

// Placeholder is what a placeholder pod says of itself.
type Placeholder struct {
	Name    string  `json:"name"`
	Purpose Purpose `json:"purpose"`
	// Namespace and Pod name the pod that it stands for, which may be gone for now.
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Node is where a hold or a keep is, and Zones says where an ask wants one.
	Node  string `json:"node,omitempty"`
	Zones string `json:"zones,omitempty"`
}

// Read returns false for a pod that is no placeholder.
func Read(pod *v1.Pod) (Placeholder, bool) {
	name, _ := cache.ParseObjectName(pod.Annotations[forAnnotation]) // one that cannot be read names nothing
	return Placeholder{
		Name: pod.Name, Purpose: Purpose(pod.Labels[purposeLabel]), Namespace: name.Namespace, Pod: name.Name,
		Node: cmp.Or(pod.Status.NominatedNodeName, pod.Annotations[nodeAnnotation]), Zones: pod.Annotations[zonesAnnotation],
	}, isPlaceholder(pod)
}

// isPlaceholder asks as little as it can, so that it knows those of any release. It spares a pod that someone runs there.
func isPlaceholder(pod *v1.Pod) bool {
	return pod.Namespace == names.PlaceholderNamespace && len(pod.Spec.SchedulingGates) > 0
}

// wanted is a placeholder that should exist.
type wanted struct {
	// pod is as it is created. Its name changes with anything that a pod cannot change.
	pod *v1.Pod
	// node and until are a hold's.
	node  string
	until time.Time
	// verified is when the filters last accepted that node.
	verified time.Time
	// declined is an ask's, and is called when it will get no node.
	declined func()
	// avoided are the nodes that are of no use to it.
	avoided []string
}

func (w *wanted) purpose() Purpose { return Purpose(w.pod.Labels[purposeLabel]) }

func (w *wanted) tenant() string {
	p, _ := Read(w.pod)
	return p.Namespace
}

// newPod takes the requests and the priority of a pod that the API server has admitted.
// It takes no host ports, which Pod Security forbids.
func newPod(purpose Purpose, key string, model *v1.Pod) *v1.Pod {
	resources := v1.ResourceRequirements{Requests: resourcehelper.PodRequests(model, resourcehelper.PodResourcesOptions{}), Limits: v1.ResourceList{}}
	for name, amount := range resources.Requests {
		if !v1helper.IsOvercommitAllowed(name) {
			resources.Limits[name] = amount
		}
	}
	pod := &v1.Pod{
		Namespace:   names.PlaceholderNamespace,
		Labels:      map[string]string{purposeLabel: string(purpose), keyLabel: key},
		Annotations: map[string]string{forAnnotation: cache.MetaObjectToName(model).String()},
		Spec:        idleSpec(),
	}
	pod.Spec.Containers[0].Resources, pod.Spec.PriorityClassName = resources, model.Spec.PriorityClassName
	return pod
}

// idleSpec passes the restricted Pod Security level, and can never start: it is gated, and has no image to pull.
func idleSpec() v1.PodSpec {
	return v1.PodSpec{
		SchedulerName:                v1.DefaultSchedulerName,
		SchedulingGates:              []v1.PodSchedulingGate{{Name: purposeLabel}},
		RestartPolicy:                v1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false),
		SecurityContext:              &v1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
		Containers: []v1.Container{{
			Name: "placeholder", Image: "placeholder.invalid/never-runs:0", ImagePullPolicy: v1.PullNever,
			SecurityContext: &v1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}}},
		}},
	}
}

// named gives a pod a name that every leader would choose for it, so that the next one adopts it.
func named(pod *v1.Pod, identity ...string) *v1.Pod {
	spec, _ := pod.Spec.Marshal() // cannot fail: the message holds only strings and numbers
	pod.Name = pod.Labels[purposeLabel] + "-" + digest(append(identity, pod.Labels[keyLabel], string(spec))...)
	return pod
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// asCreated returns a placeholder that the API server has stored as one that it could be given again.
func asCreated(stored *v1.Pod) *v1.Pod {
	pod := newPod(Purpose(stored.Labels[purposeLabel]), stored.Labels[keyLabel], stored)
	pod.Name, pod.Annotations[forAnnotation], pod.Spec.Priority = stored.Name, stored.Annotations[forAnnotation], stored.Spec.Priority
	return pod
}
