package app

import (
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/profile"
	"sigs.k8s.io/scheduler-plugins/pkg/coscheduling"
	"sigs.k8s.io/scheduler-plugins/pkg/preemptiontoleration"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// need is one kind of request that the scheduler makes.
type need = authorizationv1.ResourceAttributes

// needs multiplies verbs by resources, both separated by spaces.
func needs(group, version, verbs, resources string) (all []need) {
	for resource := range strings.FieldsSeq(resources) {
		resource, subresource, _ := strings.Cut(resource, "/")
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, need{Group: group, Version: version, Verb: verb, Resource: resource, Subresource: subresource})
		}
	}
	return all
}

func needsOf(c *config.KubeSchedulerConfiguration, profiles profile.Map, serving bool) []need {
	const follow = "list watch"
	all := slices.Concat(
		needs("", "v1", follow, "pods nodes namespaces persistentvolumes persistentvolumeclaims services replicationcontrollers"),
		needs("", "v1", "create", "pods/binding"),
		needs("", "v1", "patch", "pods/status"),
		needs("", "v1", "delete", "pods"),
		needs("", "v1", "update", "persistentvolumes persistentvolumeclaims"),
		needs("apps", "v1", follow, "statefulsets replicasets"),
		needs("policy", "v1", follow, "poddisruptionbudgets"),
		needs("storage.k8s.io", "v1", follow, "storageclasses csinodes csidrivers csistoragecapacities volumeattachments"),
		needs("events.k8s.io", "v1", "create patch", "events"),
	)
	if utilfeature.DefaultFeatureGate.Enabled(features.DynamicResourceAllocation) {
		all = append(all, needs("resource.k8s.io", "v1", follow, "resourceclaims resourceslices deviceclasses")...)
	}
	if serving {
		all = slices.Concat(all, needs("authentication.k8s.io", "v1", "create", "tokenreviews"), needs("authorization.k8s.io", "v1", "create", "subjectaccessreviews"))
	}
	if election := c.LeaderElection; election.LeaderElect {
		for _, n := range needs("coordination.k8s.io", "v1", "create get update", "leases") {
			if n.Namespace = election.ResourceNamespace; n.Verb != "create" {
				n.Name = election.ResourceName
			}
			all = append(all, n)
		}
	}
	byPlugin := map[string][]need{
		names.VolumeZonePin:       needs("apps", "v1", follow, "deployments"),
		preemptiontoleration.Name: needs("scheduling.k8s.io", "v1", follow, "priorityclasses"),
		coscheduling.Name:         needs("scheduling.x-k8s.io", "v1alpha1", follow, "podgroups"),
	}
	for _, fw := range profiles {
		for _, plugin := range fw.ListPlugins().Names() {
			all = append(all, byPlugin[plugin]...)
		}
	}
	return all
}
