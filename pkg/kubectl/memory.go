package kubectl

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// gcPercent spares the many collections of a heap that only grows, as it does while a cluster is read.
	gcPercent = 400
	// memoryBudget is enough for a cluster of 5,000 nodes. With the program's own pages it comes to under 600 MiB.
	memoryBudget = 520 << 20
)

// paceGC collects seldom within the budget and often at it, unless the user has set the pace.
var paceGC = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(gcPercent)
		followLiveHeap()
	}
})

// followLiveHeap moves the limit after each collection. A larger cluster would thrash at a fixed one.
func followLiveHeap() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(memoryBudget, int64(live[0].Value.Uint64())*5/3))
	runtime.AddCleanup(new(*byte), func(struct{}) { followLiveHeap() }, struct{}{})
}
