package audit

import (
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/state"
)

// Config is what an [Auditor] needs to know of a game.
type Config struct {
	Registry *ecs.Registry
	// NewSystems returns new instances of the shared systems.
	NewSystems func(w *state.World) []ecs.System
	// SystemResources are the resources that shared systems add as they start.
	SystemResources map[reflect.Type]bool
	// Local are the types that each side keeps for itself on purpose.
	Local map[reflect.Type]bool
	Input reflect.Type
	// Actions, if set, has those of the tick that the live world is about to run.
	Actions *action.Tick
	// Predicted is nil on the server. On a client it reports whether a networked entity is predicted.
	Predicted func(e arche.Entity) bool
	// ShareClient, on the server, reports whether two players are on one connection.
	ShareClient func(a, b ecs.PlayerID) bool
	// Found is called once for each finding.
	Found func(Finding)
}

// Auditor checks the ticks of one world.
type Auditor struct {
	config  Config
	live    *state.World
	shadows [rowOrders]*shadow
	// ticks counts the calls of Check.
	ticks int64
	// comparing is true on the ticks whose runs are compared with each other.
	comparing bool

	components, resources []*typeInfo
	tables                liveTables
	// resourceBlocks has a block for each of resources.
	resourceBlocks []*block

	// reusedCopies is true if a run of this tick has relied on an earlier copy, which may be out of date.
	// A suspicion then sets needsFullCopies, and the check is repeated with fullCopies set. See [Auditor.confirmed].
	reusedCopies, needsFullCopies, fullCopies bool
	// bytesVisited counts what has been copied into shadows or compared with them.
	bytesVisited int64

	reported map[findingKey]bool
	// unreconciledTypes, unrepeatableSystems and lossyRebuilders have been reported, and later checks leave them out.
	unreconciledTypes                    map[reflect.Type]bool
	unrepeatableSystems, lossyRebuilders map[string]bool
	clamps                               map[string]*clampedField
	stuck                                map[creep]stuckValue
	// askedAt is the tick at which each player was last asked about each type.
	askedAt map[playerAndType]int64
}

// New returns the auditor of a world.
func New(live *state.World, config Config) *Auditor {
	return &Auditor{
		config: config, live: live, tables: liveTables{byKey: map[tableKey]*table{}, byFirstRow: map[arche.Entity]*table{}},
		reported: map[findingKey]bool{}, unreconciledTypes: map[reflect.Type]bool{},
		unrepeatableSystems: map[string]bool{}, lossyRebuilders: map[string]bool{},
		clamps: map[string]*clampedField{}, askedAt: map[playerAndType]int64{},
	}
}

// Check audits the tick that the live world is about to run. It reports false if the systems cannot run on a copy.
func (a *Auditor) Check() (ran bool) {
	// The server compares runs on every tick, so a client only needs to now and then.
	const clientInterval = 8
	a.ticks++
	a.comparing = a.config.Predicted == nil || a.ticks%clientInterval == 0
	a.listTypes()
	a.listTables()
	a.countClamps()
	a.reusedCopies = false
	a.withConfirmation(func() { ran = a.checkRuns() })
	if ran && a.config.Predicted == nil {
		a.checkRounding()
	}
	return ran
}

func (a *Auditor) checkRuns() bool {
	base := a.baseRun()
	if base.panicked != nil {
		a.reportPanic(base.systemAt(len(base.steps)), base.panicked)
		return false
	}
	if a.comparing && a.repeats(base, 1) {
		a.checkOrder(base)
		a.checkRebuilders()
	}
	return true
}

// withConfirmation calls check, and calls it again with full copies if it had a suspicion that needs them.
func (a *Auditor) withConfirmation(check func()) {
	check()
	if a.needsFullCopies {
		a.fullCopies = true
		check()
		a.needsFullCopies, a.fullCopies = false, false
	}
}

// confirmed reports whether a difference between runs can be blamed on the game. If an out-of-date copy could have
// caused it, the answer is false for now, and [Auditor.withConfirmation] repeats the check with full copies.
func (a *Auditor) confirmed() bool {
	if a.reusedCopies && !a.fullCopies {
		a.needsFullCopies = true
		return false
	}
	return true
}

// shadow returns the shadow with this order of rows, and makes it if there is none.
func (a *Auditor) shadow(order rowOrder) *shadow {
	if a.shadows[order] == nil {
		a.shadows[order] = a.newShadow(order)
	}
	return a.shadows[order]
}

func (a *Auditor) isNetworked(e arche.Entity) bool { return a.live.Directory.ID(e) != 0 }

func (a *Auditor) isWatched(e arche.Entity) bool {
	return a.config.Predicted != nil && a.isNetworked(e) && !a.config.Predicted(e)
}
