package members

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

const byClaim = "zonal-scheduler/claim"

// deployments finds Deployments by name, and by the claims that their templates mount.
type deployments struct {
	lister  appslisters.DeploymentLister
	indexer cache.Indexer
}

func newDeployments(informer appsinformers.DeploymentInformer) (deployments, error) {
	d := deployments{informer.Lister(), informer.Informer().GetIndexer()}
	if _, added := d.indexer.GetIndexers()[byClaim]; added {
		return d, nil
	}
	return d, informer.Informer().AddIndexers(cache.Indexers{byClaim: func(obj any) (keys []string, _ error) {
		for _, claim := range claimsOfDeployment(obj.(*appsv1.Deployment)) {
			keys = append(keys, claim.String())
		}
		return keys, nil
	}})
}

func claimsOfDeployment(d *appsv1.Deployment) (claims []cache.ObjectName) {
	for _, volume := range d.Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, cache.NewObjectName(d.Namespace, volume.PersistentVolumeClaim.ClaimName))
		}
	}
	return claims
}

// expectation asks the Deployments that mount the member's claims.
func (d deployments) expectation(m *Member) Expectation {
	mounted := m.Deployment != "" && len(m.Claims) > 0
	for _, claim := range m.Claims {
		found, _ := d.indexer.ByIndex(byClaim, cache.MetaObjectToName(claim).String()) // the index exists
		if slices.ContainsFunc(found, func(obj any) bool { return replicasOf(obj.(*appsv1.Deployment)) > 0 }) {
			return Expected
		}
		mounted = mounted || len(found) > 0
	}
	if mounted && !m.HasLivePod() {
		return Retired
	}
	return Undeclared
}

func replicasOf(d *appsv1.Deployment) int {
	if d.DeletionTimestamp != nil {
		return 0
	}
	return int(ptr.Deref(d.Spec.Replicas, 1))
}

// deploymentOf reads the Deployment's name from its ReplicaSet's, which adds the template's hash.
func deploymentOf(pod *v1.Pod) string {
	controller := ControllerOf(pod)
	name, found := strings.CutSuffix(controller.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if !found || controller.Kind != KindReplicaSet {
		return ""
	}
	return name
}
