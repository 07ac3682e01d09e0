package placeholders

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

const (
	lookEvery = 5 * time.Second

	karpenterAPI            = "/apis/karpenter.sh"
	clusterAutoscalerStatus = "cluster-autoscaler-status"
	lastUpdatedAnnotation   = "cluster-autoscaler.kubernetes.io/last-updated"
	lastUpdatedLayout       = "2006-01-02 15:04:05.999999999 -0700 MST"
	// Cluster Autoscaler writes its status every few seconds. An older one was left behind.
	staleAfter = 15 * time.Minute
)

// autoscalers are those that the cluster has.
type autoscalers struct{ karpenter, clusterAutoscaler bool }

// lookAgain keeps what was known where the API server gives no answer.
func (a autoscalers) lookAgain(ctx context.Context, client kubernetes.Interface) autoscalers {
	ctx, cancel := context.WithTimeout(ctx, lookEvery)
	defer cancel()
	answered := func(err error) bool {
		if err != nil && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).V(2).Info("Cannot look for an autoscaler", "err", err)
			return false
		}
		return true
	}
	if err := client.Discovery().RESTClient().Get().AbsPath(karpenterAPI).Do(ctx).Error(); answered(err) {
		a.karpenter = err == nil
	}
	if status, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, clusterAutoscalerStatus, metav1.GetOptions{}); answered(err) {
		a.clusterAutoscaler = err == nil && !isStale(status.Annotations[lastUpdatedAnnotation])
	}
	return a
}

func isStale(lastUpdated string) bool {
	at, err := time.Parse(lastUpdatedLayout, lastUpdated)
	return err == nil && time.Since(at) > staleAfter
}

// isDeclinedBy reads an Event on an ask. No scheduler speaks of a gated pod.
func (w *wanted) isDeclinedBy(event *v1.Event) bool {
	if event.Reason == "Nominated" {
		// If Karpenter can add no node, it drops the preference that keeps the ask off those that are of no use.
		_, node, _ := strings.Cut(event.Message, " node/")
		return slices.Contains(w.avoided, node)
	}
	return event.Reason == "FailedScheduling" || event.Reason == "NotTriggerScaleUp"
}
