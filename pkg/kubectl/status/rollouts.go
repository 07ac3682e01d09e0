package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

func checkRollouts(ctx context.Context, box *sandbox.Sandbox, namespace string) (findings []Finding, err error) {
	deployments, err := box.Informers.Apps().V1().Deployments().Lister().Deployments(namespace).List(labels.Everything())
	slices.SortFunc(deployments, func(a, b *appsv1.Deployment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, d := range deployments {
		if !diagnosis.KeepsAllOldPods(d) {
			continue
		}
		waits, err := waitsForDisk(ctx, box, d)
		if err != nil {
			return nil, err
		}
		if waits != "" {
			findings = append(findings, Finding{Kind: RolloutWaitsForDisk, Namespace: d.Namespace, Subject: "Deployment " + d.Name,
				Message: waits + ", and the old pod is kept until the new one is ready. Set strategy.type to Recreate, which keeps the data and takes the pod down for each update"})
		}
		if waits != "" || fwk.GetPodAntiAffinityTerms(d.Spec.Template.Spec.Affinity) == nil {
			continue
		}
		refusal, err := tryOut(ctx, box, box.DeploymentPod(d, "next", 0))
		if err != nil {
			return nil, err
		}
		if refusal != nil && refusal.Cause == diagnosis.RolloutDeadlock {
			findings = append(findings, Finding{Kind: RolloutDeadlock, Namespace: d.Namespace, Subject: "Deployment " + d.Name,
				Message: "its next rollout will not finish: " + refusal.Facts() + ". Remedy: " + refusal.Remedy + "."})
		}
	}
	return findings, err
}

// waitsForDisk says how a Deployment's next pod would wait for a volume that an old one has, or returns "".
func waitsForDisk(ctx context.Context, box *sandbox.Sandbox, d *appsv1.Deployment) (string, error) {
	template := &v1.Pod{Spec: d.Spec.Template.Spec}
	for name, ephemeral := range reach.ClaimNames(template) {
		claim := box.Claim(d.Namespace, name)
		if claim == nil || ephemeral {
			continue
		}
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			return fmt.Sprintf("its next pod will wait for claim %s, which is ReadWriteOncePod", name), nil
		}
		if !box.AttachesToOneNode(box.Index.Volumes.Locate(claim)) {
			continue
		}
		elsewhere, err := mayLandApart(ctx, box, box.DeploymentPod(d, "next", 0), claim)
		if err != nil || elsewhere {
			return fmt.Sprintf("its next pod can land on another node, where it will wait for the ReadWriteOnce volume of claim %s", name), err
		}
	}
	return "", nil
}

// mayLandApart reports whether a new pod fits on a node where no pod mounts the claim.
func mayLandApart(ctx context.Context, box *sandbox.Sandbox, pod *v1.Pod, claim *v1.PersistentVolumeClaim) (bool, error) {
	var taken []v1.NodeSelectorRequirement
	for _, name := range box.Index.Mounters(claim) {
		if old, err := box.Informers.Core().V1().Pods().Lister().Pods(claim.Namespace).Get(name); err == nil && old.Spec.NodeName != "" {
			taken = append(taken, v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpNotIn, Values: []string{old.Spec.NodeName}})
		}
	}
	if taken == nil {
		return false, nil
	}
	terms := snapshot.RequiredNodeTerms(pod)
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, taken...)
	}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &v1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}
	refusal, err := tryOut(ctx, box, pod)
	return refusal == nil, err
}
