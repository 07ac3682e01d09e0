package compact

import (
	"fmt"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const shop = f.Namespace("shop")

func TestOnlyManagedFieldsAreLost(t *testing.T) {
	var c Compactor
	// Sparse objects have many parts that are equal or nearly so.
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.6).NumElements(0, 2)
	for range 200 {
		for _, object := range []runtime.Object{&v1.Pod{}, &appsv1.StatefulSet{}, &v1.PersistentVolumeClaim{}, &v1.PersistentVolume{}, &v1.Node{}} {
			filler.Fill(object)
			want := object.DeepCopyObject()
			want.(metav1.Object).SetManagedFields(nil)
			for _, got := range []runtime.Object{object.DeepCopyObject(), object} {
				got.(metav1.Object).SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl"}})
				c.Compact(got.(metav1.Object))
				require.True(t, equality.Semantic.DeepEqual(want, got), "want %v\ngot %v", want, got)
			}
		}
	}
}

func TestSiblingsShareWhatIsEqual(t *testing.T) {
	var c Compactor
	set := shop.StatefulSet("db", 3, f.Zonal, f.Apart("db", f.Host))
	first, second, mounting, larger := f.Replica(set, 0), f.Replica(set, 1), f.Replica(set, 2), f.Replica(set, 3, f.CPU("2"))
	mounting.Spec.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: "kube-api-access-x"}}
	for _, pod := range []*v1.Pod{first, second, mounting, larger} {
		c.Compact(pod)
	}
	requests := func(pod *v1.Pod) uintptr { return reflect.ValueOf(pod.Spec.Containers[0].Resources.Requests).Pointer() }
	require.Same(t, first.Spec.Affinity, second.Spec.Affinity)
	require.Same(t, &first.Spec.Containers[0], &second.Spec.Containers[0])
	require.NotSame(t, &first.Spec.Containers[0], &mounting.Spec.Containers[0])
	require.Equal(t, requests(first), requests(mounting))
	require.NotEqual(t, requests(first), requests(larger))
}

func TestSharedListsHaveNoSpareCapacity(t *testing.T) {
	pod := shop.Pod("web")
	pod.Spec.Tolerations = make([]v1.Toleration, 1, 4)
	new(Compactor).Compact(pod)
	require.Equal(t, 1, cap(pod.Spec.Tolerations))
}

func TestAPoolForgets(t *testing.T) {
	const size = 1 << 10
	var c Compactor
	for i := range 3 * poolBytes / size {
		c.Compact(&v1.Pod{Annotations: map[string]string{fmt.Sprint(i): strings.Repeat("x", size)}})
	}
	require.LessOrEqual(t, len(c.stringMaps.values), poolBytes/size)
}
