package diagnosis

import (
	"github.com/zonal-scheduler/zonal-scheduler/pkg/limits"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/skew"
)

// Ask says whether an autoscaler has been asked for a node.
type Ask int

// The states of an ask.
const (
	NotAsked Ask = iota
	Asked
	Declined
)

const (
	askedNote    = "An autoscaler has been asked for a node"
	declinedNote = "No autoscaler will add a node: it has declined, or could not be asked"
)

// autoscalerNote says what a reader may expect of an autoscaler, where that is not what it would do for a stock pod.
// unseen is true if a rule that only we know rules out some node.
func (e *exam) autoscalerNote(unseen bool) string {
	switch e.Ask {
	case Asked:
		return askedNote
	case Declined:
		return declinedNote
	}
	switch hidden := limits.HiddenCaps(e.View); {
	case hidden != nil && e.verdicts.enforcesLimits():
		return hidden.String()
	case unseen:
		return "Autoscalers do not see this limit, and none has been asked for a node"
	case skew.StockRefusesReturn(e.View):
		return "Autoscalers will not add a node for this pod by themselves, because the stock scheduler would refuse its return over maxSkew"
	}
	return ""
}
