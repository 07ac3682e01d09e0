package placeholders

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
)

const (
	ownerName = "placeholders"
	// ownerLasts covers a change of leader several times over.
	ownerLasts = 90 * time.Second
	renewEvery = 15 * time.Second
)

// owner is a Job without pods that owns every placeholder, and whose deadline the leader keeps moving. If no leader of ours
// is left, the Job fails and expires, and the garbage collector removes the placeholders. A gated pod has no expiry of its own.
type owner struct {
	jobs batchclient.JobInterface
	// job is nil while we know of none.
	job     *batchv1.Job
	renewed time.Time
	// released is true once the Job is known to be gone.
	released bool
}

func (o *owner) reference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Name: ownerName, UID: o.job.UID}
}

func (o *owner) owns(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == o.job.UID })
}

// renew makes sure that the Job exists, and will for a while.
func (o *owner) renew(ctx context.Context) error {
	if o.job != nil && time.Since(o.renewed) < renewEvery {
		return nil
	}
	job, err := o.jobs.Get(ctx, ownerName, metav1.GetOptions{})
	if err == nil && (job.DeletionTimestamp != nil || slices.ContainsFunc(job.Status.Conditions, hasFailed)) {
		if err = o.remove(ctx); err == nil {
			job, err = o.create(ctx)
		}
	} else if apierrors.IsNotFound(err) {
		job, err = o.create(ctx)
	} else if err == nil {
		job.Spec.ActiveDeadlineSeconds = new(int64((max(0, time.Since(job.CreationTimestamp.Time)) + ownerLasts).Seconds()))
		job, err = o.jobs.Update(ctx, job, metav1.UpdateOptions{})
	}
	if o.released = false; err == nil {
		o.job, o.renewed = job, time.Now()
	}
	return err
}

func hasFailed(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobFailed) && c.Status == v1.ConditionTrue
}

func (o *owner) create(ctx context.Context) (*batchv1.Job, error) {
	return o.jobs.Create(ctx, &batchv1.Job{Name: ownerName, Spec: batchv1.JobSpec{
		Parallelism: new(int32(0)), Completions: new(int32(1)), TTLSecondsAfterFinished: new(int32(0)),
		ActiveDeadlineSeconds: new(int64(ownerLasts.Seconds())), Template: v1.PodTemplateSpec{Spec: idleSpec()},
	}}, metav1.CreateOptions{})
}

// release removes the Job of a cluster that has had no placeholder since the last renewal, so that nobody sees it fail.
func (o *owner) release(ctx context.Context) {
	if !o.released && time.Since(o.renewed) >= renewEvery {
		o.released = true
		_ = o.remove(ctx) // it expires anyway
	}
}

func (o *owner) remove(ctx context.Context) error {
	o.job = nil
	err := o.jobs.Delete(ctx, ownerName, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
