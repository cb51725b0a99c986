package archenet

import (
	"reflect"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/audit"
	"github.com/archenet/archenet/internal/state"
)

// Finding is a mistake that the [Audit] has found. Its String says what is wrong and what to do.
type Finding struct {
	// Kind is unreconciled, unsent, unrepeatable, order, rebuild, watched, clamped, coarse, unpredictable or unaudited.
	Kind string `json:"kind"`
	// Type is the component or resource. Field is empty if the finding is about the type as a whole.
	Type  string `json:"type"`
	Field string `json:"field"`
	// System is empty if no shared system is involved.
	System  string `json:"system"`
	Problem string `json:"problem"`
	Advice  string `json:"advice"`
}

func (f Finding) String() string { return f.Problem + ": " + f.Advice }

// Audit checks every tick for state that affects the prediction and is not reconciled. It is for development and tests:
// it runs new instances of the shared systems on copies of the world, with [Tick].Resimulating set, which is slow.
// Findings are logged as warnings, and listed by [Server.Findings] and [Client.Findings].
func Audit() GameOption { return func(s *settings) { s.audit = true } }

// Local declares that each side keeps the component or resource T for itself on purpose, so that the [Audit] reports
// nothing about it, and seldom copies it if it is large.
func Local[T, I any](g *Game[I]) { g.local[reflect.TypeFor[T]()] = true }

// Findings returns what the [Audit] has found on the server, each once.
func (s *Server[I]) Findings() []Finding { return slices.Clone(s.findings) }

// Findings returns what the [Audit] has found on this client, each once.
func (c *Client[I]) Findings() []Finding { return slices.Clone(c.findings) }

func (e *endpoint[I]) newAuditor(predicted func(arche.Entity) bool, shareClient func(a, b PlayerID) bool) *audit.Auditor {
	return audit.New(e.sim.World, audit.Config{
		Registry: e.game.registry, SystemResources: e.sim.SystemResources, Local: e.game.local,
		Input: reflect.TypeFor[I](), Predicted: predicted, ShareClient: shareClient, Actions: ecs.ActionsOf(e.sim.Commands),
		NewSystems: func(w *state.World) (systems []System) {
			for _, entry := range e.game.systems {
				if entry.side == onBoth {
					systems = append(systems, entry.build(w))
				}
			}
			return systems
		},
		Found: func(f audit.Finding) {
			e.findings = append(e.findings, Finding(f))
			e.sim.Log.Warn("audit: "+f.Problem, "advice", f.Advice)
		},
	})
}

// attachAudit checks each tick before it is simulated, and asks one player at a time about what it depends on.
func (s *Server[I]) attachAudit() {
	auditor := s.newAuditor(nil, s.sharesConnection)
	s.ownership.Found = func(f audit.Finding) { s.findings = append(s.findings, Finding(f)) }
	s.attach(Before(StageSimulate), SystemFunc(func(*arche.World) {
		sessions := s.sessions.All
		if s.sim.World.Timeline.Idle || !auditor.Check() || len(sessions) == 0 {
			return
		}
		player := sessions[s.Tick()%int64(len(sessions))].ID
		// An action is rare, so its player does not wait their turn.
		if actions := ecs.ActionsOf(s.sim.Commands).All; len(actions) > 0 && actions[0].Player != 0 {
			player = PlayerID(actions[0].Player)
		}
		predicted := func(e arche.Entity) bool { return s.ownership.ClientPredicts(player, e) }
		auditor.Dependencies(player, predicted, func(d audit.Dependency) { ecs.Emit(s.sim.Commands, d.Holder, d) })
	}))
}

// attachAudit checks each new tick before it is simulated, and answers the server's questions.
func (c *Client[I]) attachAudit() {
	auditor := c.newAuditor(c.predicts, nil)
	c.attach(Before(StageSimulate), SystemFunc(func(*arche.World) {
		if !c.sim.Tick.Resimulating && !c.sim.World.Timeline.Idle {
			auditor.Check()
		}
	}))
	OnEvent(c, func(d audit.Dependency, _ Heard) {
		if c.locals.Has(d.Player) {
			d.Type, d.Field, d.System = PlainText(d.Type), PlainText(d.Field), PlainText(d.System)
			auditor.Answer(d)
		}
	})
}
