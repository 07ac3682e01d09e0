package integration

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func (s *scene) needPolicies() {
	if !s.ServesPolicies() {
		s.t.Skip("MutatingAdmissionPolicy is in v1 from Kubernetes 1.36")
	}
}

// admitted returns a pod as the API server would store it.
func (s *scene) admitted(pod *v1.Pod) *v1.Pod {
	s.t.Helper()
	pod, err := s.Client.CoreV1().Pods(s.ns).Create(s.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	s.must(err)
	return pod
}

var ofSet = f.With(f.ControlledBy("apps/v1", "StatefulSet", "db"))

func (s *scene) awaitCapsPolicy() {
	s.needPolicies()
	s.eventually("the policy to apply", func() bool {
		return s.admitted(s.Pod("probe", ofSet, maxPerNode("1"))).Spec.TopologySpreadConstraints != nil
	})
}

func TestPolicyStatesCapsInStockTerms(t *testing.T) {
	s := newScene(t)
	s.awaitCapsPolicy()
	unlabelled := func(pod *v1.PodTemplateSpec) { pod.Labels = nil }
	for name, c := range map[string]struct {
		options []f.PodOption
		// want has the maxSkew by key, and selects the selector of each.
		want    map[string]int32
		selects string
	}{
		"both caps":           {[]f.PodOption{ofSet, maxPerNode(" 03 "), maxPerZone("+5")}, map[string]int32{f.Host: 3, f.Zone: 5}, "zonal-scheduler/controller=StatefulSet.db"},
		"no labels":           {[]f.PodOption{unlabelled, ofSet, maxPerNode("1")}, map[string]int32{f.Host: 1}, "zonal-scheduler/controller=StatefulSet.db"},
		"a labelled revision": {[]f.PodOption{f.Revision("web", "abc"), f.With(f.Label(names.GroupLabel, "site")), maxPerNode("2")}, map[string]int32{f.Host: 2}, "pod-template-hash=abc,zonal-scheduler/group=site"},
		"a long name":         {[]f.PodOption{f.With(f.ControlledBy("batch/v1", "Job", strings.Repeat("x", 63)), withOwnerUID), maxPerNode("2")}, map[string]int32{f.Host: 2}, "zonal-scheduler/controller=1234"},
		"a key that is taken": {[]f.PodOption{ofSet, f.Spread("db", f.Zone, v1.DoNotSchedule), maxPerZone("2"), maxPerNode("1")}, map[string]int32{f.Host: 1}, "zonal-scheduler/controller=StatefulSet.db"},
		"an unreadable cap":   {[]f.PodOption{ofSet, maxPerNode("three"), maxPerZone("99999999999")}, map[string]int32{}, ""},
		"no group":            {[]f.PodOption{maxPerNode("1")}, map[string]int32{}, ""},
		"another scheduler":   {[]f.PodOption{ofSet, theirs, maxPerNode("1")}, map[string]int32{}, ""},
	} {
		pod, got := s.admitted(s.Pod("probe", c.options...)), map[string]int32{}
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			if constraint.MinDomains != nil {
				require.EqualValues(t, names.DerivedMinDomains, *constraint.MinDomains)
				require.Equal(t, c.selects, metav1.FormatLabelSelector(constraint.LabelSelector), name)
				require.Subset(t, pod.Labels, constraint.LabelSelector.MatchLabels, name)
				got[constraint.TopologyKey] = constraint.MaxSkew
			}
		}
		require.Equal(t, c.want, got, name)
		restored := s.admitted(&v1.Pod{Name: "restored", Labels: pod.Labels, Annotations: pod.Annotations, Spec: pod.Spec})
		require.Equal(t, pod.Spec.TopologySpreadConstraints, restored.Spec.TopologySpreadConstraints, name)
	}
}

func withOwnerUID(meta *metav1.ObjectMeta) { meta.OwnerReferences[0].UID = "1234" }

func TestPolicyStatesTheCapsOfANamespaceThatOptsIn(t *testing.T) {
	s := newScene(t)
	s.awaitCapsPolicy()
	// Policies run in no stated order, and in practice by name.
	policy, err := cluster.Parse(bytes.ReplaceAll(readFile(t, "manifests/overlays/namespace-opt-in/policy.yaml"), []byte("ame: zonal-scheduler\n"), []byte("ame: zz-last\n")))
	s.must(err)
	s.add(generic(policy)...)
	defer s.remove(generic(policy)...)
	s.patch(s.Client.CoreV1().Namespaces(), s.ns, `{"metadata":{"labels":{"zonal-scheduler/enabled":"true"}}}`)
	s.eventually("both policies to apply", func() bool {
		return len(s.admitted(s.Pod("probe", ofSet, f.Scheduler(""), maxPerNode("1"))).Spec.TopologySpreadConstraints) == 1
	})
}

func TestRaisingAPendingPodsCapOutranksItsDerivedConstraint(t *testing.T) {
	s := newScene(t)
	s.awaitCapsPolicy()
	s.nodes("a1")
	s.start(s.StatefulSet("db", 2, "", maxPerNode("1")))
	require.NotContains(t, s.told("db-1", diagnosis.MaxPerNode, `\b1 more node`), "Autoscalers")
	require.Empty(t, s.events(s.ns, "CapHiddenFromAutoscalers"))
	s.patch(s.Client.CoreV1().Pods(s.ns), "db-1", `{"metadata":{"annotations":{%q:"2"}}}`, names.MaxPerNodeAnnotation)
	s.perNode("db", 2)
}

func TestHiddenCapComesWithAConstraintThatWorks(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 a2")
	// The pod's own hard constraint keeps the policy from adding one.
	own := func(pod *v1.PodTemplateSpec) {
		f.Spread("db", f.Host, v1.DoNotSchedule)(pod)
		pod.Spec.TopologySpreadConstraints[0].MaxSkew = 5
	}
	s.start(s.StatefulSet("db", 3, "", maxPerNode("1"), own))
	s.told("db-2", diagnosis.MaxPerNode, "Autoscalers do not see")
	s.warned("CapHiddenFromAutoscalers", "minDomains")
	advice := regexp.MustCompile(`topologySpreadConstraints: \[.*\]`).FindString(s.printed("status"))
	require.Contains(t, s.events(s.ns, "CapHiddenFromAutoscalers")[0], advice)

	var pasted v1.PodSpec
	s.must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(advice, `"db"`, `"next"`)), &pasted))
	s.start(s.StatefulSet("next", 3, "", maxPerNode("1"), func(pod *v1.PodTemplateSpec) { pod.Spec.TopologySpreadConstraints = pasted.TopologySpreadConstraints }))
	require.NotRegexp(t, `Autoscalers|9999`, s.told("next-2", diagnosis.MaxPerNode, `add 1 more node\b`))
	require.NotContains(t, s.printed("status"), "CapHiddenFromAutoscalers: StatefulSet next")
}
