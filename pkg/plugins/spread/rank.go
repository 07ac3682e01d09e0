package spread

import (
	"fmt"
	"slices"
	"strings"
)

// criterion is one thing that nodes are compared by. Lower is better in each.
type criterion int

// The criteria, in order of precedence. Stock's scores come last.
const (
	// harm is what the pod would do to absent members' way back.
	harm criterion = iota
	statedAboveEvenness
	overCaps

	zoneRefusals
	// groupEvenness and workloadEvenness are zero for a zone that still lets them end as even as they can be.
	groupEvenness
	workloadEvenness
	ordinalPrefix
	ordinalBlock
	groupMembers
	workloadMembers
	// zoneOptions counts the absent members whose volumes reach this zone among others.
	zoneOptions
	zonePresumed
	zoneRelatives
	equalOrdinals
	blockDormant
	zoneDormant

	nodeRefusals
	statedBelowEvenness
	nodeMembers
	notLastNode
	noZone
	nodeRelatives
	nodeDormant

	criteria
)

type rank [criteria]int

func (r rank) compare(other rank) int { return slices.Compare(r[:], other[:]) }

// describeZone lists the criteria about zones that are not zero.
func (r rank) describeZone() string {
	var parts []string
	for c, name := range [...]string{
		zoneRefusals: "refusals", groupEvenness: "unevenness", workloadEvenness: "setUnevenness", ordinalPrefix: "ordinalPrefix", ordinalBlock: "ordinalBlock",
		groupMembers: "members", workloadMembers: "setMembers", zoneOptions: "regional", zonePresumed: "presumed", zoneRelatives: "family",
		equalOrdinals: "equalOrdinals", blockDormant: "dormantInBlock", zoneDormant: "dormant",
	} {
		if name != "" && r[c] != 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", name, r[c]))
		}
	}
	return strings.Join(parts, " ")
}
