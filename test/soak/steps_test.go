package soak

import (
	"fmt"
	"hash/crc32"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/promise"
)

// step is a change or a fault. do returns what it picked.
type step struct {
	name   string
	weight int
	do     func(*history) string
}

var steps = []step{
	{"scale", 30, (*history).scale},
	{"crowd the nodes", 14, func(h *history) string { return h.scaleTo(urgent, len(h.state().Nodes)+1) }},
	{"queue the default scheduler's pods", 20, func(h *history) string { return h.scaleTo(rival, 4*len(h.state().Nodes)) }},
	{"drain a node", 10, (*history).drain},
	{"roll out", 16, (*history).roll},
	{"delete pods", 30, (*history).deletePods},
	{"lose a disk", 24, (*history).loseDisk},
	{"restore a disk", 10, (*history).restoreDisk},
	{"cordon or uncordon", 12, (*history).toggleCordon},
	{"add a node", 16, (*history).addNode},
	{"lose a node", 8, func(h *history) string {
		node := h.pickNode()
		return h.loseNodes(func(n string) bool { return n == node })
	}},
	{"lose a zone", 4, func(h *history) string {
		zone := "abc"[h.IntN(3)]
		return h.loseNodes(func(n string) bool { return n[0] == zone })
	}},
	{"slow provisioning", 8, func(h *history) string { h.faults.Slow = half[*v1.PersistentVolumeClaim]; return h.setFaults() }},
	{"failed provisioning", 8, func(h *history) string { h.faults.Failed = half[*v1.PersistentVolumeClaim]; return h.setFaults() }},
	{"kubelets reject pods", 6, func(h *history) string { h.faults.Rejected = half[*v1.Pod]; return h.setFaults() }},
	{"pods stop slowly", 8, func(h *history) string { h.faults.SlowToStop = half[*v1.Pod]; return h.setFaults() }},
	{"failed binds", 8, func(h *history) string { return h.labelNamespace(`"yes"`) }},
	{"end the faults", 12, (*history).heal},
	{"kill the leader", 5, func(h *history) string { h.leader().Stop(syscall.SIGKILL); return "" }},
	{"restart the API server", 1, func(h *history) string { return h.restart(h.APIServer, syscall.SIGKILL) }},
	// The test's etcd skips fsync, so it is stopped cleanly.
	{"restart etcd", 1, func(h *history) string { return h.restart(h.Etcd, syscall.SIGTERM) }},
}

func (h *history) pickStep() step {
	total := 0
	for _, s := range steps {
		total += s.weight
	}
	left := h.IntN(total)
	return steps[slices.IndexFunc(steps, func(s step) bool { left -= s.weight; return left < 0 })]
}

func half[T metav1.Object](object T) bool { return crc32.ChecksumIEEE([]byte(object.GetUID()))%2 == 0 }

func (h *history) setFaults() string {
	h.Hardware.SetFaults(h.faults)
	return ""
}

func (h *history) heal() string {
	h.faults = cluster.Faults{Admission: true, SlowToStop: cluster.StopsWithin(stopTime)}
	return h.setFaults() + h.labelNamespace("null")
}

// done accepts that a step's object has gone meanwhile.
func (h *history) done(err error) {
	h.t.Helper()
	if !apierrors.IsNotFound(err) {
		require.NoError(h.t, err)
	}
}

func (h *history) labelNamespace(value string) string {
	_, err := h.Client.CoreV1().Namespaces().Patch(h.ctx, h.ns, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, refuseLabel, value), metav1.PatchOptions{})
	h.done(err)
	return ""
}

// excuse records what a step changed that can strand a member through no fault of the scheduler's.
// It looks again after a pause, which lets decisions that were made before the change reach the API.
func (h *history) excuse(before *promise.State) {
	if h.changes.Record(before, h.state()) {
		time.Sleep(300 * time.Millisecond)
		h.changes.Record(before, h.state())
	}
}

func (h *history) patchWorkload(name, patch string) {
	apps := h.Client.AppsV1()
	var err error
	if slices.Contains(statefulSets, name) {
		_, err = apps.StatefulSets(h.ns).Patch(h.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	} else {
		_, err = apps.Deployments(h.ns).Patch(h.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}
	h.done(err)
}

func (h *history) pick(names ...[]string) string {
	all := slices.Concat(names...)
	return all[h.IntN(len(all))]
}

func (h *history) pickWorkload() string { return h.pick(deployments, statefulSets, []string{brokers}) }

const (
	stopTime     = 600 * time.Millisecond
	maxReplicas  = 7
	versionLabel = "version"
)

func (h *history) scale() string { return h.scaleTo(h.pickWorkload(), 1+h.IntN(maxReplicas)) }

func (h *history) scaleTo(name string, replicas int) string {
	before := h.state()
	if name == brokers {
		h.podSet.replicas = replicas
	} else {
		h.patchWorkload(name, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
	}
	// A member that comes back from dormancy may exceed a cap, by design, so this set's claims go with their pods.
	for ordinal := replicas; name == capped && ordinal < maxReplicas; ordinal++ {
		h.done(h.Delete(h.ctx, h.Claim(claimOf(fmt.Sprint(name, "-", ordinal)), "")))
	}
	h.excuse(before)
	return fmt.Sprint(name, "=", replicas)
}

func claimOf(pod string) string { return "data-" + pod }

func (h *history) name(name string) cache.ObjectName { return cache.NewObjectName(h.ns, name) }

func (h *history) roll() string {
	name := h.pickWorkload()
	h.serial++
	if name == brokers {
		h.podSet.version = fmt.Sprint(h.serial)
	} else {
		h.patchWorkload(name, fmt.Sprintf(`{"spec":{"template":{"metadata":{"labels":{%q:"%d"}}}}}`, versionLabel, h.serial))
	}
	return name
}

func (h *history) deletePods() string {
	name := h.pickWorkload()
	h.done(h.Client.CoreV1().Pods(h.ns).DeleteCollection(h.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: f.App + "=" + name}))
	return name
}

func (h *history) deleteMember(pod string) string {
	h.done(h.Delete(h.ctx, h.Claim(claimOf(pod), "")))
	h.done(h.Delete(h.ctx, h.Pod(pod)))
	return pod
}

func (h *history) loseDisk() string {
	return h.deleteMember(fmt.Sprint(h.pick(statefulSets, []string{brokers}), "-", h.IntN(3)))
}

// restoreDisk reserves a volume in any zone for a member's next claim.
func (h *history) restoreDisk() string {
	pod, zone := fmt.Sprint(spreadHard, "-", h.IntN(2)), string("abc"[h.IntN(3)])
	claim := h.state().Claims[h.name(claimOf(pod))]
	if claim == nil || claim.Spec.VolumeName == "" || claim.DeletionTimestamp != nil || h.restored.Has(pod) {
		return "(not now)"
	}
	h.restored.Insert(pod)
	volume := h.Reserved(claim.Name, f.Static, f.InZone(zone))
	volume.Annotations = map[string]string{promise.Replaces: string(claim.UID)}
	h.done(h.Create(h.ctx, volume))
	return h.deleteMember(pod)
}

// restart returns once the controllers act again: their watches back off while the API server is away.
func (h *history) restart(p *cluster.Process, signal syscall.Signal) string {
	p.Stop(signal)
	require.NoError(h.t, p.Start())
	require.NoError(h.t, h.AwaitAPIServer(h.ctx))
	h.serial++
	name := fmt.Sprint("probe", h.serial)
	h.done(h.Create(h.ctx, h.StatefulSet(name, 1, f.Static, f.Gated)))
	require.Eventually(h.t, func() bool { return h.state().Pods[h.name(name+"-0")] != nil }, 2*time.Minute, 200*time.Millisecond)
	return ""
}
