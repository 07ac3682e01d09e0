package app

import (
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/kubernetes/pkg/scheduler"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestCachedPodsAreCompacted(t *testing.T) {
	const shop = f.Namespace("shop")
	first, second := shop.Pod("a"), shop.Pod("b")
	first.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	factory := scheduler.NewInformerFactory(fake.NewSimpleClientset(first, second), 0)
	require.NoError(t, saveMemory(factory))
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())

	cached := func(name string) *v1.Pod {
		pod, err := factory.Core().V1().Pods().Lister().Pods(string(shop)).Get(name)
		require.NoError(t, err)
		return pod
	}
	require.Empty(t, cached("a").ManagedFields)
	require.Equal(t, first.Spec, cached("a").Spec)
	require.Same(t, &cached("a").Spec.Containers[0], &cached("b").Spec.Containers[0])
}
