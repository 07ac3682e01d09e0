package runbook

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// kubectl returns a command line. The format's arguments must have been quoted. Names come after their kind, so that none can pass for a flag.
func (w writer) kubectl(format string, args ...any) string {
	line := "kubectl " + fmt.Sprintf(format, args...)
	for _, flag := range w.ClusterFlags {
		line += " " + report.Quote(flag)
	}
	return line
}

// inNamespace is kubectl for the group's own objects.
func (w writer) inNamespace(format string, args ...any) string {
	return w.kubectl("%s -n %s", fmt.Sprintf(format, args...), report.Quote(w.Namespace))
}

func volumesOf(step rebalance.Step) (names []string) {
	for _, claim := range step.Claims {
		names = append(names, claim.Volume.Name)
	}
	return names
}

// idOf changes with what a step would delete.
func idOf(step rebalance.Step) string {
	parts := append(volumesOf(step), string(step.Action), step.Member.Name)
	slices.Sort(parts)
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// guard returns the command that makes a Check. The flag must have been quoted.
func (w writer) guard(m quorum.Member, flag string) string {
	w.ClusterFlags = slices.Concat(w.SchedulerFlags, w.ClusterFlags)
	return w.inNamespace("zonal rebalance --member %s %s", report.Quote(m.Name), flag)
}

func (w writer) guardStep(step rebalance.Step) string {
	return w.guard(step.Member, "--check "+idOf(step))
}

func (w writer) guardHealth(m quorum.Member) string { return w.guard(m, "--check-health") }

func (w writer) awaitScheduler() string {
	return w.kubectl("wait lease -A --field-selector metadata.name=%s --for=jsonpath='{.spec.holderIdentity}' --timeout=30s", sandbox.Ours)
}

func (w writer) optInCommands(m quorum.Member) []string {
	set := report.Quote(m.Workload.Path())
	commands := []string{w.inNamespace(`patch %s -p '{"spec":{"template":{"spec":{"schedulerName":"%s"}}}}'`, set, sandbox.Ours)}
	if rebalance.RollsOut(m) {
		commands = append(commands, w.inNamespace("rollout status %s", set))
	}
	return commands
}

func (w writer) setPolicy(volume string, policy v1.PersistentVolumeReclaimPolicy) string {
	return w.kubectl(`patch %s -p '{"spec":{"persistentVolumeReclaimPolicy":"%s"}}'`, volume, policy)
}

func (w writer) awaitReleased(claim reach.Claim) string {
	return w.kubectl("wait %s --for=jsonpath='{.status.phase}'=Released --timeout=10s", report.Quote("pv/"+claim.Volume.Name))
}

// deleteClaim does not wait, because the claim goes only after its pod.
func (w writer) deleteClaim(claim reach.Claim) string {
	return w.inNamespace("delete %s --wait=false", report.Quote("pvc/"+claim.Name))
}

// restart polls for the next pod. kubectl's own wait for a deletion can hang for good if the name is taken again at once.
func (w writer) restart(m quorum.Member) []string {
	pod := report.Quote("pod/" + m.Pod().Name)
	commands := []string{w.inNamespace("delete %s --wait=false", pod)}
	// A ReplicaSet's next pod has another name.
	if m.Deployment != "" {
		return append(commands, w.inNamespace("rollout status %s", report.Quote("deployment/"+m.Deployment)))
	}
	replaced := w.inNamespace("get %s --ignore-not-found -o jsonpath='{.metadata.name}{.metadata.deletionTimestamp}'", pod)
	return append(commands,
		fmt.Sprintf(`until [ "$(%s)" = %s ]; do sleep 1; done`, replaced, report.Quote(m.Pod().Name)),
		w.inNamespace("wait %s --for=condition=Ready --timeout=6h", pod))
}

// wayBack reserves each old volume for its claim's name. A new claim that has no volume yet then binds to it, and must be
// left alone: deleting it would release the old volume again. Any other is deleted, once its volume is set to Retain too.
func (w writer) wayBack(step rebalance.Step) (commands []string) {
	commands = []string{w.guard(step.Member, "--check-way-back "+report.Quote(strings.Join(volumesOf(step), ",")))}
	for _, claim := range step.Claims {
		name := report.Quote("pvc/" + claim.Name)
		commands = append(commands,
			w.kubectl(`patch %s -p '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'`, report.Quote("pv/"+claim.Volume.Name)),
			w.inNamespace("wait %s --for=jsonpath='{.status.phase}'=Bound --timeout=5m", name),
			fmt.Sprintf("volume=$(%s)", w.inNamespace("get %s -o jsonpath='{.spec.volumeName}'", name)),
			fmt.Sprintf(`if [ "$volume" != %s ]; then %s; fi`, report.Quote(claim.Volume.Name),
				strings.Join([]string{w.setPolicy(`"pv/$volume"`, v1.PersistentVolumeReclaimRetain), w.deleteClaim(claim)}, " && ")),
		)
	}
	return append(commands, w.restart(step.Member)...)
}
