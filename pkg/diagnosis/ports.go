package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// portHolders returns the pods on a node that have a host port which the pod wants, and those ports.
func (e *exam) portHolders(position int) (holders []*v1.Pod, ports []string) {
	wanted := snapshot.PortsOf(e.Pod)
	if len(wanted) == 0 {
		return nil, nil
	}
	for _, info := range e.Nodes[position].GetPods() {
		for _, port := range util.GetHostPorts(info.GetPod()) {
			if wanted.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
				holders, ports = append(holders, info.GetPod()), append(ports, fmt.Sprintf("%d/%s", port.HostPort, cmp.Or(port.Protocol, v1.ProtocolTCP)))
			}
		}
	}
	return holders, ports
}

func (e *exam) portInUse(nodes []int) Finding {
	var holders []*v1.Pod
	var ports []string
	for _, position := range few(nodes) {
		pods, taken := e.portHolders(position)
		holders, ports = append(holders, pods...), append(ports, taken...)
	}
	if holders == nil {
		return Finding{Cause: HostPortInUse, Evidence: "the pod's host port is kept for a nominated pod on " + e.nodes(nodes)}
	}
	by := e.podNames(holders)
	if len(nodes) > objectsOfAKind {
		by = "pods such as " + e.podName(holders[0])
	}
	return Finding{Cause: HostPortInUse, Objects: podObjects(holders), Evidence: fmt.Sprintf("host port %s is held on %s by %s", List(ports), e.nodes(nodes), by)}
}

func (e *exam) clearPorts(position int) []Alternative {
	holders, _ := e.portHolders(position)
	if e.waitsOnlyForOldPods(holders) {
		return e.allowUnavailable()
	}
	return append(e.vacate(holders, v1.LabelHostname, position), do(on(ChangeHostPorts)).but(e.roomIsWanted(position)))
}

// daemonHoldsPort reports whether a new node like this one would have the pod's port taken too.
func (e *exam) daemonHoldsPort(position int) bool {
	holders, _ := e.portHolders(position)
	return slices.ContainsFunc(holders, members.IsDaemon)
}
