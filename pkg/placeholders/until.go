package placeholders

import (
	"time"

	v1 "k8s.io/api/core/v1"
)

// HeldUntil returns when a hold is due to end, and false for any other pod.
func HeldUntil(pod *v1.Pod) (time.Time, bool) {
	until, err := time.Parse(time.RFC3339, pod.Annotations[untilAnnotation])
	return until, err == nil && Purpose(pod.Labels[purposeLabel]) == Hold
}
