package source

import (
	"encoding/json/v2"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apijson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// The fast decoder must not fail on these either: nothing but the time would show it.
func TestEveryKindDecodesAsInTheAPIServer(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs)
	for _, k := range kinds {
		for range 20 {
			object, err := scheme.Scheme.New(k.groupVersion().WithKind(k.name))
			require.NoError(t, err)
			want, got := object.DeepCopyObject(), object.DeepCopyObject()
			filler.Fill(object)
			object.(metav1.Object).SetManagedFields(nil)
			text, err := apijson.Marshal(object)
			require.NoError(t, err)
			require.NoError(t, apijson.Unmarshal(text, want))
			require.NoError(t, json.Unmarshal(text, got, likeAPIServer))
			require.Equal(t, want, got)
		}
	}
}

func TestOddJSONDecodesAsInTheAPIServer(t *testing.T) {
	for _, text := range []string{
		`{"spec": {"NodeName": "a", "node_name": "b", "unknown": [1]}}`,
		`{"spec": {"nodeName": "a"}, "spec": {"hostname": "b", "nodeName": null}}`,
		`{"metadata": {"labels": {"a": null, "b": "1", "b": "2"}, "creationTimestamp": null, "name": "` + "\xff" + `\ud800"}}`,
		`{"spec": {"containers": [{"resources": {"requests": {"cpu": 0.5, "memory": null}}}, null], "tolerations": []}}`,
		`{"spec": {"containers": [{"resources": {"requests": {"cpu": "much"}}}]}}`,
		`{"spec": {"priority": 1.0}}`,
		`{"spec": {"priority": "1"}}`,
		`{"spec": {"priority": 3000000000}}`,
		`{"spec": {"containers": {}}}`,
	} {
		want := &v1.Pod{}
		wantErr := apijson.Unmarshal([]byte(text), want)
		got, err := unmarshal(v1.SchemeGroupVersion.WithKind("Pod"), []byte(text))
		require.Equal(t, wantErr, err, text)
		require.Equal(t, want, got, text)
	}
}
