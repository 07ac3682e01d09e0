package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func (s *scene) simulate(args ...string) (report simulate.Report, output string) {
	s.t.Helper()
	settle()
	output = s.printed(append([]string{"simulate", "-o", "json"}, args...)...)
	s.must(json.Unmarshal([]byte(output), &report))
	return report, output
}

// predicted simulates a change, makes it, and waits for the cluster to match the prediction:
// the zones that each StatefulSet's pods take, each Pending pod's cause, and the number of pods that run and that do not.
// Which of them takes which of several equally good zones is chance.
func (s *scene) predicted(change func(), args ...string) {
	s.t.Helper()
	report, output := s.simulate(args...)
	require.NotEmpty(s.t, report.Pods)
	running, pending := len(s.pods("").Running()), 0
	change()
	predicted, actual := map[string]int{}, map[string]int{}
	for _, move := range report.Pods {
		name := move.Name
		if name[:3] == "web" {
			name = "web"
		}
		if move.From != "" {
			running--
		}
		switch move.Outcome {
		case simulate.Placed:
			if running++; name != "web" {
				s.eventually(name+" to run", func() bool { node := s.pods(name).Running()[name]; return node != "" && node != move.From })
				set, _, _ := strings.Cut(name, "-")
				predicted[set+" in "+move.Zone]++
				actual[set+" in "+f.ZoneOf(s.pods(name).Running()[name])]++
			}
		case simulate.Pending:
			pending++
			s.told(name, move.Cause)
		case simulate.Contested:
			s.t.Fatalf("nothing here is a race: %s", output)
		case simulate.Waiting, simulate.Removed:
		}
	}
	require.Equal(s.t, predicted, actual)
	s.eventually(fmt.Sprintf("%d running and %d pending, as in %s", running, pending, output), func() bool {
		pods := s.pods("")
		return len(pods.Running()) == running && len(pods.Unschedulable()) == pending && len(pods) == running+pending
	})
}

func (s *scene) shop() (db *appsv1.StatefulSet, web *appsv1.Deployment) {
	s.nodes("a1 a2 b1 c1")
	db, web = s.StatefulSet("db", 3, f.Zonal, f.Apart("db", f.Host)), s.Deployment("web", 4, f.Apart("web", f.Host))
	s.start(db, web)
	s.running("", 7)
	return db, web
}

func (s *scene) evictFrom(nodes ...string) {
	for pod, node := range s.pods("").Running() {
		if slices.Contains(nodes, node) {
			s.deletePods(pod)
		}
	}
}

func (s *scene) manifest(objects ...runtime.Object) string {
	var text bytes.Buffer
	s.must(f.WriteList(&text, objects))
	file := filepath.Join(s.t.TempDir(), "manifest.json")
	s.must(os.WriteFile(file, text.Bytes(), 0o600))
	return file
}

func TestSimulateMatchesWhatThenHappens(t *testing.T) {
	t.Parallel()
	for name, play := range map[string]func(*scene){
		"lose a zone": func(s *scene) {
			s.shop()
			s.predicted(func() { s.remove(f.Nodes("a1 a2")...); settle(); s.evictFrom("a1", "a2") }, "--lose-zone", "zone-a")
		},
		"drain": func(s *scene) {
			s.shop()
			nodes := slices.Collect(maps.Values(s.running("db", 3)))
			node := slices.Min(nodes) // the member in zone-a, which has a second node
			s.predicted(func() { s.cordon(node, true); s.evictFrom(node) }, "--drain", node)
		},
		"scale up": func(s *scene) {
			s.shop()
			s.predicted(func() { s.scale("db", 6) }, "--scale", "sts/db=6")
		},
		"scale down": func(s *scene) {
			s.shop()
			s.predicted(func() {
				s.patch(s.Client.AppsV1().Deployments(s.ns), "web", `{"spec":{"replicas":2}}`)
				s.scale("db", 1)
			}, "--scale", "deploy/web=2", "--scale", "sts/db=1")
		},
		"apply a new workload": func(s *scene) {
			s.nodes("a1 b1 c1")
			s.add(f.Volume("only", f.Static, f.InZone("b")))
			objects := []runtime.Object{s.StatefulSet("kv", 4, f.Zonal, maxPerZone("1")), s.StatefulSet("static", 2, f.Static)}
			s.predicted(func() { s.add(objects...) }, "--apply", s.manifest(objects...))
		},
		"apply a new revision": func(s *scene) {
			_, web := s.shop()
			web.Spec.Replicas, web.Spec.Template.Labels["version"] = new(int32(3)), "2"
			s.remove(f.Node("a2"))
			s.patch(s.Client.AppsV1().Deployments(s.ns), "web", `{"spec":{"replicas":3}}`)
			s.scale("db", 0)
			s.evictFrom("a2")
			s.perNode("web", 1, 1, 1)
			s.eventually("a steady state", func() bool { return len(s.pods("")) == 3 })
			s.predicted(func() { s.roll("web") }, "--apply", s.manifest(web))
		},
		"preempt": func(s *scene) {
			s.nodes("a1", f.CPUs(1))
			s.start(s.StatefulSet("low", 1, ""))
			s.running("low", 1)
			urgent := s.StatefulSet("db", 1, "", s.urgent())
			s.predicted(func() { s.add(urgent) }, "--apply", s.manifest(urgent))
		},
	} {
		t.Run(name, func(t *testing.T) { play(newScene(t)) })
	}
}
