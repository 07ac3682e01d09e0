package soak

import (
	"fmt"

	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// podSet is what the operator wants of the brokers: bare pods with ownerless claims, as Strimzi makes them.
type podSet struct {
	replicas int
	version  string
	priority f.PodOption
}

// operate is one pass of the operator. It runs only between steps, so a broker is without a pod for a while.
// A scale-down leaves the claims, and a rollout replaces one pod in a pass.
func (h *history) operate() {
	s, rolled := h.state(), false
	for ordinal := range maxReplicas {
		name, wanted := fmt.Sprint(brokers, "-", ordinal), ordinal < h.podSet.replicas
		pod, claim := s.Pods[h.name(name)], s.Claims[h.name(claimOf(name))]
		if wanted && claim == nil {
			h.done(h.Create(h.ctx, h.Claim(claimOf(name), f.Zonal)))
		}
		switch {
		case pod == nil:
			if wanted && (claim == nil || claim.DeletionTimestamp == nil) {
				h.createBroker(name)
			}
		case !wanted || podutil.IsPodTerminal(pod):
			h.done(h.Delete(h.ctx, h.Pod(name)))
		case pod.Labels[versionLabel] != h.podSet.version && !rolled:
			rolled = true
			h.done(h.Delete(h.ctx, h.Pod(name)))
		}
	}
}

func (h *history) createBroker(name string) {
	h.done(h.Create(h.ctx, h.Pod(name, memberCPU, h.podSet.priority, f.Mounts(claimOf(name)), f.Apart(brokers, f.Host), f.With(
		f.Label(f.App, brokers), f.Label(versionLabel, h.podSet.version), f.ControlledBy("core.strimzi.io/v1", "StrimziPodSet", brokers)))))
}
