package integration

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// scene is one test's cluster and namespace.
type scene struct {
	*site
	fixture.Namespace
	t   *testing.T
	ctx context.Context
	ns  string
}

var sceneCount atomic.Int64

func newScene(t *testing.T) *scene {
	t.Parallel()
	site, err := borrowSite()
	require.NoError(t, err)
	s := sceneOn(t, site)
	t.Cleanup(func() {
		site.Controllers.Signal(syscall.SIGCONT)
		require.False(t, site.scheduler.Exited(), "the scheduler exited")
		require.NoError(t, site.Wipe(s.ctx, s.ns))
		s.heldOn()
		idleSites <- site
	})
	return s
}

// newSceneOn is for a test that needs a cluster of its own.
func newSceneOn(t *testing.T, options cluster.Options) *scene {
	t.Parallel()
	c, err := cluster.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { c.Stop(t.Failed()) })
	scheduler, err := c.StartOurs(t.Context())
	require.NoError(t, err)
	return sceneOn(t, &site{c, scheduler})
}

func sceneOn(t *testing.T, site *site) *scene {
	ns := fmt.Sprint("test-", sceneCount.Add(1))
	s := &scene{site: site, Namespace: fixture.Namespace(ns), t: t, ctx: context.Background(), ns: ns}
	t.Cleanup(func() {
		if t.Failed() {
			failed.Store(true)
			t.Logf("namespace %s, logs in %s", ns, site.Dir)
		}
	})
	s.add(append(fixture.Classes(), s.Object())...)
	return s
}

// asScheduler returns a client with the shipped ServiceAccount's permissions.
func (s *scene) asScheduler() kubernetes.Interface {
	path, err := s.AccountKubeconfig(s.ctx, names.Scheduler)
	s.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	s.must(err)
	return kubernetes.NewForConfigOrDie(config)
}

func (s *scene) must(err error) {
	s.t.Helper()
	require.NoError(s.t, err)
}

// settle lets the scheduler's watches catch up: nothing orders one kind's events against another's.
func settle() { time.Sleep(300 * time.Millisecond) }

func (s *scene) add(objects ...runtime.Object) {
	s.t.Helper()
	s.must(s.Create(s.ctx, objects...))
}

// start adds what leads to scheduling.
func (s *scene) start(objects ...runtime.Object) {
	s.t.Helper()
	settle()
	s.add(objects...)
}

func (s *scene) nodes(names string, options ...fixture.NodeOption) {
	s.t.Helper()
	s.add(fixture.Nodes(names, options...)...)
}

func (s *scene) remove(objects ...runtime.Object) {
	s.t.Helper()
	s.must(s.Delete(s.ctx, objects...))
}

func (s *scene) deletePods(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.remove(s.Pod(name))
	}
}

// stopSlowly deletes pods and keeps them Terminating until the returned function is called.
func (s *scene) stopSlowly(names ...string) (finish func()) {
	s.Hardware.SetFaults(cluster.Faults{SlowToStop: func(pod *v1.Pod) bool { return slices.Contains(names, pod.Name) }})
	s.deletePods(names...)
	return func() { s.Hardware.SetFaults(cluster.Faults{}) }
}

type patcher[T runtime.Object] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func (s *scene) patch[T runtime.Object](client patcher[T], name, format string, args ...any) {
	s.t.Helper()
	_, err := client.Patch(s.ctx, name, types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	s.must(err)
}

func (s *scene) cordon(node string, cordoned bool) {
	s.patch(s.Client.CoreV1().Nodes(), node, `{"spec":{"unschedulable":%t}}`, cordoned)
	settle()
}

func (s *scene) labelNode(node, key, value string) {
	s.patch(s.Client.CoreV1().Nodes(), node, `{"metadata":{"labels":{%q:%q}}}`, key, value)
}

func (s *scene) scale(set string, replicas int) {
	s.patch(s.Client.AppsV1().StatefulSets(s.ns), set, `{"spec":{"replicas":%d}}`, replicas)
}

func (s *scene) ungate(pod string) {
	s.eventually("pod "+pod, func() bool { return slices.ContainsFunc(s.pods(pod), func(p v1.Pod) bool { return p.Name == pod }) })
	s.patch(s.Client.CoreV1().Pods(s.ns), pod, `{"spec":{"schedulingGates":null}}`)
}

func (s *scene) roll(deployment string) {
	s.patch(s.Client.AppsV1().Deployments(s.ns), deployment, `{"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}`)
}

func (s *scene) rolledOut(deployment string, replicas int) {
	s.t.Helper()
	s.eventually("the rollout", func() bool {
		pods := s.pods(deployment)
		return len(pods) == replicas && len(pods.Running()) == replicas && !slices.ContainsFunc(pods, func(p v1.Pod) bool { return p.Labels["version"] != "2" })
	})
}

// urgent returns the option for a priority above the default.
func (s *scene) urgent() fixture.PodOption {
	s.add(&schedulingv1.PriorityClass{Name: s.ns, Value: 1000})
	return fixture.Priority(s.ns)
}

// refuseBindings has the API server refuse the namespace's bindings until the returned function is called.
func (s *scene) refuseBindings() (allow func()) {
	policy := fixture.BindingPolicy(s.ns, fmt.Sprintf("request.namespace != %q", s.ns))
	s.add(policy, fixture.Enforce(policy), s.Pod("probe", fixture.Scheduler("nobody")))
	s.eventually("the policy to apply", func() bool {
		probe := &v1.Binding{Name: "probe", Target: v1.ObjectReference{Name: "nowhere"}}
		return s.Client.CoreV1().Pods(s.ns).Bind(s.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})
	s.deletePods("probe")
	return func() { s.remove(fixture.Enforce(policy)) }
}

// replaceScheduler runs another scheduler for the rest of the test.
func (s *scene) replaceScheduler(command []string, config *cluster.Config) {
	s.t.Helper()
	usual := s.scheduler
	usual.Stop(syscall.SIGTERM)
	other, err := s.StartScheduler(s.ctx, "scheduler-"+s.ns, command, config)
	s.t.Cleanup(func() {
		if other != nil {
			other.Stop(syscall.SIGTERM)
		}
		s.scheduler = usual
		s.must(usual.Start())
		s.must(usual.AwaitReady(s.ctx))
	})
	s.must(err)
	s.scheduler = other
}

func withArgs(plugin, json string) *cluster.Config {
	config := cluster.ShippedConfig()
	config.Profiles[0].PluginConfig = []configv1.PluginConfig{{Name: plugin, Args: runtime.RawExtension{Raw: []byte(json)}}}
	return config
}

func (s *scene) restartScheduler() {
	s.scheduler.Stop(syscall.SIGTERM)
	s.must(s.scheduler.Start())
	s.must(s.scheduler.AwaitReady(s.ctx))
}

// startingAt moves a StatefulSet's first ordinal.
func startingAt(start int32, set *appsv1.StatefulSet) *appsv1.StatefulSet {
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: start}
	return set
}

func minDomains(n int32) fixture.PodOption {
	return func(t *v1.PodTemplateSpec) { t.Spec.TopologySpreadConstraints[0].MinDomains = new(n) }
}
