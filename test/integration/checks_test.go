package integration

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
)

// patience is far below the five minutes after which the scheduler retries a pod unasked.
const patience = 45 * time.Second

func (s *scene) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s\nrunning: %v\nunschedulable: %v", what, s.pods("").Running(), s.pods("").Unschedulable())
		}
	}
}

func (s *scene) pods(prefix string) cluster.Pods {
	s.t.Helper()
	pods, err := s.Pods(s.ctx, s.ns, prefix)
	s.must(err)
	return pods
}

// running waits for exactly n running pods and returns their nodes.
func (s *scene) running(prefix string, n int) (nodes map[string]string) {
	s.t.Helper()
	s.eventually("pods "+prefix+" to run", func() bool { nodes = s.pods(prefix).Running(); return len(nodes) == n })
	return nodes
}

func (s *scene) runsOn(pod, node string) {
	s.t.Helper()
	s.eventually(pod+" to run", func() bool { return s.pods(pod).Running()[pod] != "" })
	require.Equal(s.t, node, s.pods(pod).Running()[pod], pod)
}

// counts returns how many pods share a place, largest first, so that ties cannot make a test flake.
func counts(nodes map[string]string, place func(node string) string) []int {
	perPlace := map[string]int{}
	for _, node := range nodes {
		perPlace[place(node)]++
	}
	sorted := slices.Sorted(maps.Values(perPlace))
	slices.Reverse(sorted)
	return sorted
}

func (s *scene) spreadOver(prefix string, place func(string) string, want []int) {
	s.t.Helper()
	total := 0
	for _, n := range want {
		total += n
	}
	nodes := s.running(prefix, total)
	require.Equal(s.t, want, counts(nodes, place), "%v", nodes)
}

func (s *scene) perZone(prefix string, want ...int) {
	s.t.Helper()
	s.spreadOver(prefix, func(node string) string { return node[:1] }, want)
}

func (s *scene) perNode(prefix string, want ...int) {
	s.t.Helper()
	s.spreadOver(prefix, func(node string) string { return node }, want)
}

// told waits until a pod's condition starts with a cause and matches each pattern, and returns our part of the message.
func (s *scene) told(prefix string, cause diagnosis.Cause, patterns ...string) (text string) {
	s.t.Helper()
	s.eventually(prefix+" to be told "+string(cause)+" "+strings.Join(patterns, " "), func() bool {
		for _, message := range s.pods(prefix).Unschedulable() {
			if strings.HasPrefix(message, string(cause)+": ") {
				if text, _, _ = strings.Cut(message, " 0/"); !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(text) }) {
					return true
				}
			}
		}
		return false
	})
	return text
}

func (s *scene) events(namespace, reason string) (notes []string) {
	list, err := s.Client.CoreV1().Events(namespace).List(s.ctx, metav1.ListOptions{FieldSelector: labels.Set{"reason": reason}.String()})
	s.must(err)
	for _, event := range list.Items {
		require.Equal(s.t, v1.EventTypeWarning, event.Type)
		notes = append(notes, event.Message)
	}
	return notes
}

func (s *scene) warned(reason, pattern string) {
	s.t.Helper()
	s.warnedIn(s.ns, reason, pattern)
}

func (s *scene) warnedIn(namespace, reason, pattern string) {
	s.t.Helper()
	s.eventually("a "+reason+" Event with "+pattern, func() bool {
		return slices.ContainsFunc(s.events(namespace, reason), regexp.MustCompile(pattern).MatchString)
	})
}

// exports waits for a line in the scheduler's metrics.
func (s *scene) exports(pattern string) {
	s.t.Helper()
	s.eventually("metric "+pattern, func() bool {
		text, err := s.scheduler.Get("/metrics")
		return err == nil && regexp.MustCompile("(?m)^"+pattern+"$").MatchString(text)
	})
}
