package spread

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

func TestQueueRetriesAPodWhoseZoneWaitChanges(t *testing.T) {
	events, err := (&Plugin{}).EventsToRegister(t.Context())
	require.NoError(t, err)
	for annotation, want := range map[string]bool{names.ZoneWaitAnnotation: true, "example.org/other": false} {
		before, after := &v1.Pod{UID: "db"}, &v1.Pod{UID: "db", Annotations: map[string]string{annotation: "0s"}}
		change := framework.PodSchedulingPropertiesChange(after, before)[0]
		require.Equal(t, want, slices.ContainsFunc(events, func(event fwk.ClusterEventWithHint) bool {
			if !framework.MatchClusterEvents(event.Event, change) || event.QueueingHintFn == nil {
				return false
			}
			hint, err := event.QueueingHintFn(klog.Background(), after, before, after)
			require.NoError(t, err)
			return hint == fwk.Queue
		}), annotation)
	}
}
