package kubectl

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheMemoryLimitRisesWithTheLiveHeap(t *testing.T) {
	followLiveHeap()
	held := make([]byte, memoryBudget) // its pages are never touched
	require.Eventually(t, func() bool {
		runtime.GC()
		return debug.SetMemoryLimit(-1) > memoryBudget*3/2
	}, time.Minute, time.Millisecond)
	runtime.KeepAlive(held)
}
