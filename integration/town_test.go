package integration_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// The town is a small game of actions. Runners pave tiles from a shared stock, plant and fell trees, and stack one tree on another.
const townTiles, townStock = 4096, 1000

type (
	Pavement struct {
		Tiles []uint8 `net:"maxlen=4096"`
	}
	Pile struct{ Stones int32 }
	Tree struct{ Height int32 }
	// Spot has a view, and Crown is a relation to a parent.
	Spot  struct{ X float32 }
	Crown struct{ ecs.Relation }

	Pave  struct{ Tile int32 }
	Plant struct{ X float32 }
	Prune struct{ Tree ecs.Entity }
	Fell  struct{ Tree ecs.Entity }
	Graft struct{ Tree, Onto ecs.Entity }
	Ask   struct{ Question string }

	Planted struct{ X float32 }
	Why     uint8
)

const (
	taken Why = iota + 1
	noStones
	noTree
	cycle
)

func (p *Pavement) tiles() []uint8 { return p.Tiles }

func newTown(options ...archenet.GameOption) *runnerGame {
	g := runner.NewGame(options...)
	archenet.ReplicateResource[Pavement](g)
	archenet.ReconcileResource[Pile](g)
	archenet.Replicate[Tree](g)
	archenet.Replicate[Spot](g, archenet.Interpolate())
	archenet.Reconcile[Crown](g, archenet.Parent())
	archenet.Event[Planted](g)
	archenet.Action[Pave, Why](g)
	archenet.Action[Plant, Why](g)
	archenet.Action[Prune, Why](g)
	archenet.Action[Fell, Why](g)
	archenet.Action[Graft, Why](g)
	archenet.ServerAction[Ask, string](g)
	g.Simulate(func() archenet.System { return archenet.SystemFunc(pave) })
	g.Simulate(func() archenet.System { return archenet.SystemFunc(tendTrees) })
	return g
}

func pave(w *ecs.World) {
	commands, stock := ecs.GetResource[archenet.Commands](w), ecs.GetResource[Pile](w)
	for request := range archenet.Actions[Pave, Why](commands) {
		switch tile := archenet.TouchCell(commands, ecs.Entity{}, (*Pavement).tiles, int(request.Action.Tile)); {
		case tile == nil || *tile != 0:
			request.Refuse(taken)
		case stock.Stones == 0:
			request.Refuse(noStones)
		default:
			*tile = uint8(request.Player)
			stock.Stones--
			request.Accept()
		}
	}
}

func tendTrees(w *ecs.World) {
	commands := ecs.GetResource[archenet.Commands](w)
	for request := range archenet.Actions[Plant, Why](commands) {
		random := commands.Random(ecs.Entity{})
		tree, spot := Tree{Height: 1 + int32(random.IntN(1000))}, Spot{request.Action.X}
		commands.Spawn(ecs.Entity{}, func(e ecs.Entity) {
			archenet.Set(w, e, tree)
			archenet.Set(w, e, spot)
		})
		archenet.Emit(commands, ecs.Entity{}, Planted(spot))
		request.Accept()
	}
	for request := range archenet.Actions[Prune, Why](commands) {
		if e := request.Action.Tree; archenet.Get[Tree](w, e) != nil {
			commands.Touch(e)
			archenet.Get[Tree](w, e).Height--
			archenet.Get[Spot](w, e).X++
			request.Accept()
		}
		request.Refuse(noTree)
	}
	for request := range archenet.Actions[Fell, Why](commands) {
		if e := request.Action.Tree; archenet.Get[Tree](w, e) != nil {
			commands.Touch(e)
			commands.Remove(e)
			request.Accept()
		}
		request.Refuse(noTree)
	}
	for request := range archenet.Actions[Graft, Why](commands) {
		commands.Touch(request.Action.Tree)
		if archenet.SetRelation[Crown](commands, request.Action.Tree, request.Action.Onto) != nil {
			request.Refuse(cycle)
		}
		request.Accept()
	}
}

type townMatch struct {
	*runner.Match
	t testing.TB
	// answers has what each client has heard, in order.
	answers map[*nettest.Client[runner.Input]][]townAnswer
}

type townAnswer struct {
	id     archenet.ActionID
	status archenet.ActionStatus
	why    Why
}

func startTown(t testing.TB, g *runnerGame, config nettest.Config, players int) *townMatch {
	m := &townMatch{Match: runner.Start(t, g, config, players), t: t, answers: map[*nettest.Client[runner.Input]][]townAnswer{}}
	ecs.GetResource[Pavement](m.World).Tiles = make([]uint8, townTiles)
	ecs.GetResource[Pile](m.World).Stones = townStock
	archenet.OnAction(m.Server, func(r archenet.Request[Ask, string]) { r.Reply("no " + r.Action.Question) })
	for _, c := range m.Clients {
		m.listen(c)
	}
	require.NoError(t, errors.Join(m.Run(time.Second), m.Converge(20*time.Second), m.Run(time.Second)))
	return m
}

func (m *townMatch) listen(c *nettest.Client[runner.Input]) {
	hearAnswers[Pave](m, c)
	hearAnswers[Plant](m, c)
	hearAnswers[Prune](m, c)
	hearAnswers[Fell](m, c)
	hearAnswers[Graft](m, c)
	archenet.OnAnswer(c.Client, func(a archenet.Answer[Ask, string]) {
		m.answers[c] = append(m.answers[c], townAnswer{id: a.ID, status: a.Status})
	})
}

func hearAnswers[A any](m *townMatch, c *nettest.Client[runner.Input]) {
	archenet.OnAnswer(c.Client, func(a archenet.Answer[A, Why]) {
		m.answers[c] = append(m.answers[c], townAnswer{a.ID, a.Status, a.Reply})
	})
}

func submit[A any](t require.TestingT, by archenet.Actor, action A) archenet.ActionID {
	id, err := archenet.Submit(by, action)
	require.NoError(t, err)
	return id
}

// plant makes a tree on the server.
func (m *townMatch) plant(x float32) ecs.Entity {
	trees := generic.NewMap3[Tree, Spot, archenet.Networked](m.World)
	return trees.NewWith(&Tree{Height: 10}, &Spot{x}, &archenet.Networked{})
}

// eachFrame lets a length of time pass, and calls check after every frame.
func (m *townMatch) eachFrame(d time.Duration, check func()) {
	for end := m.Elapsed() + d; m.Elapsed() < end; {
		require.NoError(m.t, m.Step())
		check()
	}
}

func countPaved(w *ecs.World) int {
	return townTiles - bytes.Count(ecs.GetResource[Pavement](w).Tiles, []byte{0})
}

func stones(w *ecs.World) int32 { return ecs.GetResource[Pile](w).Stones }

// drawnTrees returns the trees that a client draws.
func drawnTrees(w *ecs.World) []ecs.Entity {
	var trees archenet.Ordered
	return trees.Entities(w, ecs.All(ecs.ComponentID[archenet.View[Spot]](w)))
}

var allLinks = map[string]transport.Link{"lan": nettest.LAN, "good": nettest.Good, "poor": nettest.Poor, "awful": nettest.Awful}
