package config

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
)

// Default fills in the fields that were left out.
func (a *VolumeZonePinArgs) Default() {
	if a.ZoneKeys == nil {
		a.ZoneKeys = []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone}
	}
}

// Default fills in the fields that were left out.
func (a *VolumeZoneSpreadArgs) Default() {
	if a.GroupLabels == nil {
		a.GroupLabels = operatorGroupLabels()
	}
	if a.InstanceLabels == nil {
		a.InstanceLabels = []string{"cnpg.io/instanceName"}
	}
	a.DormantAfter = cmp.Or(a.DormantAfter, "5m")
	a.SeatTimeout = cmp.Or(a.SeatTimeout, "5m")
	a.ZoneWait = cmp.Or(a.ZoneWait, "1m")
	a.ZoneWaitWithAutoscaler = cmp.Or(a.ZoneWaitWithAutoscaler, "5m")
	a.HoldRoom = cmp.Or(a.HoldRoom, new(true))
	a.AskForNodes = cmp.Or(a.AskForNodes, AskIfFound)
}

// operatorGroupLabels covers operators that divide the copies of the same data among several controllers.
// Each comment names the file of the operator's repository that defines the labels.
func operatorGroupLabels() [][]string {
	return [][]string{
		// Altinity/clickhouse-operator, pkg/model/chi/tags/labeler/list.go
		{"clickhouse.altinity.com/chi", "clickhouse.altinity.com/cluster", "clickhouse.altinity.com/shard"},
		// Altinity/clickhouse-operator, pkg/model/chk/tags/labeler/list.go
		{"clickhouse-keeper.altinity.com/chk", "clickhouse-keeper.altinity.com/cluster"},
		// pingcap/tidb-operator v2, api/core/v1alpha1/common_types.go
		{"pingcap.com/cluster", "pingcap.com/component", "pingcap.com/group"},
		// percona/percona-server-mongodb-operator, pkg/naming/labels.go
		{"app.kubernetes.io/instance", "app.kubernetes.io/replset"},
	}
}
