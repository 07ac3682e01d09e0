package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
)

// Gap is something that a dump is known to lack, and that does not stand in the way of an answer.
type Gap struct {
	// Text says what, and how to get it.
	Text string
	// Decisive is true if it may hide the very thing that was asked about.
	Decisive bool
}

// Gap returns what a collected dump lacks for a question about a namespace, or about those that it has if that is empty. It may return nil.
// A simulation depends on every pod, and one with evictions on the PodDisruptionBudgets too.
func (d *Dump) Gap(namespace string, simulation, evictions bool) *Gap {
	var gap Gap
	var parts, absent []string
	if d.isPartial() {
		parts = append(parts, fmt.Sprintf("has only the pods in %s, so others go unseen and nodes look emptier than they are", cmp.Or(diagnosis.List(sets.List(d.covered)), "some namespaces")))
		gap.Decisive = simulation || (namespace != "" && !d.covered.Has(namespace))
	}
	for _, k := range kinds {
		budgets := k.name == "PodDisruptionBudget" && evictions
		if d.isCollected() && !d.fromGet && !d.has(k.name) && (budgets || slices.Contains(stateKinds, k.name)) {
			absent, gap.Decisive = append(absent, k.resource), gap.Decisive || budgets
		}
	}
	if absent != nil {
		parts = append(parts, "lacks "+strings.Join(absent, ", "))
	}
	if parts == nil {
		return nil
	}
	gap.Text = "the input " + strings.Join(parts, ", and ") + "; " + d.remedy("")
	return &gap
}

// stateKinds can hold trouble that no pod shows, such as a StatefulSet without pods or a Released volume.
var stateKinds = []string{"PersistentVolumeClaim", "PersistentVolume", "StatefulSet", "StorageClass"}
