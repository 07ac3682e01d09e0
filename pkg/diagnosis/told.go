package diagnosis

import (
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

var (
	// Our text comes before upstream's. It came after it in earlier releases, whose messages outlive an upgrade.
	causePattern    = regexp.MustCompile(`(?:^|[.,] )([A-Z]\w+): `)
	upstreamPattern = regexp.MustCompile(` (0/\d+ nodes are available|running PreBind plugin)`)
	untilPattern    = regexp.MustCompile(`until (\d{4}-\S+Z)`)
)

// Told is what the scheduler has written in a Pending pod's condition.
type Told struct {
	Cause Cause
	// Text follows the cause, and leaves out upstream's part.
	Text string
}

// ToldTo returns false if the pod has a node, or has been given no cause.
func ToldTo(pod *v1.Pod) (Told, bool) {
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if condition == nil || pod.Spec.NodeName != "" {
		return Told{}, false
	}
	for _, at := range causePattern.FindAllStringSubmatchIndex(condition.Message, -1) {
		if cause := Cause(condition.Message[at[2]:at[3]]); slices.Contains(Causes(), cause) {
			return Told{cause, upstreamPattern.Split(condition.Message[at[1]:], 2)[0]}, true
		}
	}
	return Told{}, false
}

// ZoneWaitIn returns what a Pending pod has been told of its wait, or "".
func ZoneWaitIn(pod *v1.Pod) string {
	if told, _ := ToldTo(pod); told.Cause == WaitingForZone {
		return told.Text
	}
	return ""
}

// Until returns when the wait or the seat ends, or zero.
func (t Told) Until() time.Time {
	match := untilPattern.FindStringSubmatch(t.Text)
	if match == nil {
		return time.Time{}
	}
	until, _ := time.Parse(time.RFC3339, match[1]) // zero if it is no time
	return until
}

// Seats returns the absent members that the text names, as seen from the pod's namespace, among other words.
func (t Told) Seats() (words []string) {
	for _, rest := range strings.Split(t.Text, keptForAbsent)[1:] {
		words = append(words, strings.Fields(strings.NewReplacer(",", " ", ";", " ", ". ", " ").Replace(rest+" "))...)
	}
	return words
}

// Finding has the texts only. Any note is part of its remedy.
func (t Told) Finding() Finding {
	evidence, remedy, _ := strings.Cut(strings.TrimSuffix(t.Text, "."), remedyHeading)
	return Finding{Cause: t.Cause, Evidence: evidence, Remedy: remedy}
}
