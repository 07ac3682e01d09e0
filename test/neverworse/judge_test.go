package neverworse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
)

// The broken promises, at one decision.
var (
	errPanic           = errors.New("the scheduler panicked or failed")
	errNoCause         = errors.New("a Pending pod has no cause")
	errRefused         = errors.New("no rule refuses a pod that stock would run")
	errPreempted       = errors.New("no rule calls for other victims than stock's")
	errPreemptedInVain = errors.New("a pod is refused the room that it preempted for")
	errUnfit           = errors.New("no rule allows a node that stock's filters refuse")
	errLowScore        = errors.New("a pod with nothing to spread did not get stock's top score")
	errEndlessWait     = errors.New("a new volume waits more than once for each zone")
	errUnevenZone      = errors.New("no rule keeps a member from a zone with fewer of its group")
)

// A rule is a reason to differ from stock, or to end uneven. The empty one is none.
type rule string

const (
	ruleSpread      rule = "spread"
	ruleOrdinals    rule = "ordinals at full size"
	rulePreference  rule = "stated preference"
	ruleSeat        rule = "seat"
	ruleWayBack     rule = "way back"
	ruleReturn      rule = "return"
	ruleLastNode    rule = "node just left"
	ruleLimit       rule = "limit"
	ruleReservation rule = "reservation"
	rulePatience    rule = "patience"
	ruleFilters     rule = "stock's filters"
	ruleOpenCount   rule = "a sibling that may count or not"
	ruleReshaped    rule = "scale-down or old disk"
	ruleMemberDown  rule = "a member is down"
)

func when(applies bool, r rule) rule {
	if applies {
		return r
	}
	return ""
}

// A judge compares each of a scheduler's decisions with stock's opinion on the same state.
// It works from the world's model, and shares no code with the scheduler.
type judge struct {
	named map[rule]int
	// chosen holds the node of each decision, in order.
	chosen []string
	// departures holds the decisions that stock would not have made, in order.
	departures []departure
	// skewed has the groups with a member that was kept from an emptier zone; narrowed, from any other zone.
	skewed, narrowed map[*group]rule
}

type departure struct {
	step  int
	group *group
	rule  rule
}

func newJudge() *judge {
	return &judge{named: map[rule]int{}, skewed: map[*group]rule{}, narrowed: map[*group]rule{}}
}

// watch returns a scheduler that decides as the given one does, and fails where no rule allows that.
func (j *judge) watch(schedule scheduler) scheduler {
	return func(w *world, m *member) (decision, error) {
		stock, err := w.askStock(m)
		if err != nil {
			return decision{}, err
		}
		d, err := schedule(w, m)
		if err != nil {
			return d, err
		}
		j.chosen = append(j.chosen, d.node)
		var reason rule
		if d.places() {
			reason, err = j.judgePlacement(w, m, d.node, stock)
		} else {
			reason, err = w.judgeRefusal(m, d, stock)
		}
		if err != nil {
			return d, fmt.Errorf("%w\n  we: %s %s\n  stock: %s", err, d, d.finding.Facts(), stock)
		}
		if reason != "" {
			j.named[reason]++
			j.departures = append(j.departures, departure{w.step, m.group, reason})
		}
		return d, nil
	}
}

func (j *judge) judgePlacement(w *world, m *member, node string, stock opinion) (rule, error) {
	fits, spreads := slices.Contains(stock.feasible, node), w.hasSomethingToSpread(m)
	if !fits && w.relaxation(m) == "" {
		return "", errUnfit
	}
	if spreads {
		if err := j.judgeZone(w, m, node, stock); err != nil {
			return "", err
		}
	}
	switch {
	case slices.Contains(stock.best, node):
		return "", nil
	case !fits:
		return w.relaxation(m), nil
	case spreads:
		return ruleSpread, nil
	case m.claim != nil && node == m.left && w.recent(m.leftAt):
		return ruleLastNode, nil
	}
	return w.judgeScore(m, node, stock)
}

// relaxation names the rule by which a hard spread constraint may accept more than it does in stock.
func (w *world) relaxation(m *member) rule {
	if m.required.term != spread {
		return ""
	}
	raisesMinimum := slices.ContainsFunc(w.away(m), func(seat *member) bool { return seat.group == m.group })
	return cmp.Or(when(m.fixed(m.required.key), ruleReturn), when(raisesMinimum, ruleSeat))
}

// judgeScore accepts a node that only nodes with a drawback outscore. Scores are relative to the nodes
// that are scored, and any of those with a drawback may have been filtered out first, so each such set is tried.
func (w *world) judgeScore(m *member, chosen string, stock opinion) (rule, error) {
	doubtful := slices.DeleteFunc(slices.Clone(stock.feasible), func(node string) bool { return node == chosen || w.drawback(m, node) == "" })
	for subset := range 1 << len(doubtful) {
		var without []string
		for i, node := range doubtful {
			if subset>>i&1 == 1 {
				without = append(without, node)
			}
		}
		scores, err := w.stockScores(m, without)
		if err != nil {
			return "", err
		}
		for _, node := range doubtful {
			delete(scores, node)
		}
		if slices.Contains(scores.best(), chosen) {
			return w.drawback(m, doubtful[0]), nil
		}
	}
	return demand(w.relaxation(m), errLowScore)
}

func (w *world) judgeRefusal(m *member, d decision, stock opinion) (rule, error) {
	theirs := stock.otherwise
	if d.finding.Cause == diagnosis.WaitingForZone && !w.goesOnWaiting(m) {
		return "", errEndlessWait
	}
	switch cause := d.finding.Cause; {
	case cause == diagnosis.Undetermined || !slices.Contains(diagnosis.Causes(), cause):
		return "", errNoCause
	case m.pod.Status.NominatedNodeName != "":
		return "", errPreemptedInVain
	case stock.feasible != nil:
		return w.judgeObstacles(m, d, stock.feasible)
	case d.node == theirs.node && slices.Equal(d.victims, theirs.victims):
		return "", nil
	case d.node == "":
		return demand(w.obstacle(m, theirs.node, theirs.victims...), errRefused)
	case theirs.node == "":
		return demand(w.relaxation(m), errPreempted)
	}
	return demand(cmp.Or(w.obstacle(m, theirs.node, theirs.victims...), w.obstacle(m, d.node), w.relaxation(m)), errPreempted)
}

// judgeObstacles demands a rule against each node that stock would use without preempting.
func (w *world) judgeObstacles(m *member, d decision, feasible []string) (reason rule, err error) {
	broken := errRefused
	if d.victims != nil {
		broken = errPreempted
	}
	for _, node := range feasible {
		if reason = w.obstacle(m, node); reason == "" {
			return "", fmt.Errorf("%w: nothing is against %s", broken, node)
		}
	}
	return reason, nil
}

func demand(reason rule, broken error) (rule, error) {
	if reason == "" {
		return "", broken
	}
	return reason, nil
}
