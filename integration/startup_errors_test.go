package integration_test

import (
	"bytes"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// startUpErrors returns what making a server, and then a client, says of a game.
func startUpErrors[I any](g *archenet.Game[I]) [2]error {
	serverWorld, clientWorld := ecs.NewWorld(), ecs.NewWorld()
	_, serverErr := archenet.NewServer(g, &serverWorld)
	_, clientErr := archenet.NewClient(transport.NewMemory(transport.Limits{}).Dialer(nil), g, &clientWorld)
	return [2]error{serverErr, clientErr}
}

func markingErrors[T any](options ...archenet.Option) [2]error {
	g := runner.NewGame()
	archenet.Reconcile[T](g, options...)
	return startUpErrors(g)
}

func TestStartUpMistakeNamesTheThingAndTheFix(t *testing.T) {
	type (
		Inventory struct{ Items map[string]int }
		Sprite    struct{ Image *int }
		Boxed     struct{ Value any }
		Hidden    struct{ secret int }
		Unbounded struct{ Items []int32 }
		Misspelt  struct {
			X float32 `net:"mni=0"`
		}
		Stepless struct {
			X float32 `net:"min=0,max=1"`
		}
		Backwards struct {
			X float32 `net:"min=1,max=0,step=0.1"`
		}
		Rateless struct {
			X float32 `net:"min=0,max=1,step=0.1,rate=Speed.X"`
		}
		Plain    struct{ X float32 }
		Position struct{ X float32 }
		Chatty   struct{ Text string }
		Huge     struct{ A, B [32]float64 }
		Analogue struct {
			Fire float32 `net:"pulse"`
		}
		Orphan struct {
			Aim float32 `net:"with=Fire"`
		}
	)
	_ = Hidden{}.secret
	described := func(describe func(g *archenet.Game[runner.Input])) [2]error {
		g := runner.NewGame()
		describe(g)
		return startUpErrors(g)
	}
	for name, test := range map[string]struct {
		errs       [2]error
		thing, fix string
	}{
		"a map":                 {markingErrors[Inventory](), "Inventory.Items", `net:"-"`},
		"a pointer":             {markingErrors[Sprite](), "Sprite.Image", `net:"-"`},
		"an interface":          {markingErrors[Boxed](), "Boxed.Value", `net:"-"`},
		"an unexported field":   {markingErrors[Hidden](), "Hidden.secret", `net:"-"`},
		"an unbounded slice":    {markingErrors[Unbounded](), "Unbounded.Items", "maxlen="},
		"an unknown tag":        {markingErrors[Misspelt](), "Misspelt.X", "min"},
		"a range with no step":  {markingErrors[Stepless](), "Stepless.X", "step"},
		"a backwards range":     {markingErrors[Backwards](), "Backwards.X", "max"},
		"an unknown rate":       {markingErrors[Rateless](), "Rateless.X", "Type.Field"},
		"tags for no field":     {markingErrors[Plain](archenet.Tags(map[string]string{"Y": "-"})), "Y", "X"},
		"a negative tolerance":  {markingErrors[Plain](archenet.Tolerance(-1)), "Plain", "give zero or more"},
		"a tolerance of NaN":    {markingErrors[Plain](archenet.Tolerance(math.NaN())), "Plain", "give zero or more"},
		"a message's option":    {markingErrors[Plain](archenet.Unreliable()), "Plain", "drop it"},
		"a type marked twice":   {markingErrors[runner.Stamina](), "Stamina", "mark it once"},
		"two types of one name": {markingErrors[Position](), "Position", "Named"},
		"a marked input":        {markingErrors[runner.Input](), "Input", "do not mark it"},
		"our own Owner":         {markingErrors[archenet.Owner](), "Owner", "do not mark it"},
		"our own Networked":     {markingErrors[archenet.Networked](), "Networked", "do not mark it"},
		"our own Simulated":     {markingErrors[archenet.Simulated](), "Simulated", "do not mark it"},
		"a view":                {markingErrors[archenet.View[Plain]](), "View", "do not mark it"},
		"smoothing what is only sent": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Replicate[Plain](g, archenet.Smooth()) }), "Plain", "use Reconcile",
		},
		"an event with a view": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Event[Plain](g, archenet.Interpolate()) }), "Plain", "drop",
		},
		"a component that is never stale": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Replicate[Plain](g, archenet.NeverStale()) }), "Plain", "only for events",
		},
		"a message that is never stale": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Message[Plain](g, archenet.NeverStale()) }), "Plain", "drop",
		},
		"an owner-only event": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Event[Plain](g, archenet.OwnerOnly()) }), "Plain", "drop",
		},
		"an owner-only message": {
			described(func(g *archenet.Game[runner.Input]) { archenet.Message[Plain](g, archenet.OwnerOnly()) }), "Plain", "drop",
		},
		"a nil factory": {described(func(g *archenet.Game[runner.Input]) { g.Simulate(nil) }), "factory", "give a function"},
		"a nil system": {
			described(func(g *archenet.Game[runner.Input]) { g.Simulate(func() archenet.System { return nil }) }), "system 2", "return a new system",
		},
		"no ticks":               {startUpErrors(runner.NewGame(archenet.TickRate(0))), "TickRate", "1 to 1000"},
		"no snapshots":           {startUpErrors(runner.NewGame(archenet.SnapshotRate(0))), "SnapshotRate", "1 or more"},
		"a string in the input":  {startUpErrors(archenet.NewGame[Chatty]()), "Chatty.Text", "messages"},
		"a map in the input":     {startUpErrors(archenet.NewGame[Inventory]()), "Inventory.Items", `net:"-"`},
		"a huge input":           {startUpErrors(archenet.NewGame[Huge]()), "Huge", "quantise"},
		"a pulse that is a dial": {startUpErrors(archenet.NewGame[Analogue]()), "Analogue.Fire", "bool"},
		"a payload of no pulse":  {startUpErrors(archenet.NewGame[Orphan]()), "Orphan.Aim", "pulse"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, err := range test.errs {
				assert.ErrorContains(t, err, test.thing)
				assert.ErrorContains(t, err, test.fix)
			}
		})
	}
}

func TestEveryMistakeInAGameIsReportedAtOnce(t *testing.T) {
	type First struct{ Items map[int]int }
	type Second struct{ Image *int }
	g := runner.NewGame(archenet.TickRate(-1))
	archenet.Replicate[First](g)
	archenet.Replicate[Second](g)

	for _, thing := range []string{"TickRate", "First.Items", "Second.Image"} {
		assert.ErrorContains(t, g.Err(), thing)
	}
}

func TestBadConfigurationIsNamedAndLeavesTheWorldFree(t *testing.T) {
	world, dialer := ecs.NewWorld(), transport.NewMemory(transport.Limits{}).Dialer(nil)

	_, err := archenet.NewServer(runner.NewGame(), &world, archenet.ServerConfig{FirstTick: -1})
	assert.ErrorContains(t, err, "ServerConfig.FirstTick")
	_, err = archenet.NewServer(runner.NewGame(), &world, archenet.ServerConfig{FirstTick: math.MaxInt64})
	assert.ErrorContains(t, err, "ServerConfig.FirstTick")
	_, err = archenet.NewClient(dialer, runner.NewGame(), &world, archenet.ClientConfig{InputDelay: 31})
	assert.ErrorContains(t, err, "ClientConfig.InputDelay is 31 ticks: keep it to 30")
	_, err = archenet.NewClient(dialer, runner.NewGame(), &world, archenet.ClientConfig{HistoryDepth: -1})
	assert.ErrorContains(t, err, "ClientConfig.HistoryDepth")
	_, err = archenet.NewServer(runner.NewGame(), nil)
	assert.ErrorContains(t, err, "world is nil")

	_, err = archenet.NewServer(runner.NewGame(), &world)
	require.NoError(t, err)
	_, err = archenet.NewClient(dialer, runner.NewGame(), &world)
	assert.ErrorContains(t, err, "give each its own world")
}

func TestOrderOfMarkingDoesNotMatter(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), sixTicksAhead, 0)
	reversed := archenet.NewGame[runner.Input]()
	reversed.Simulate(func() archenet.System { return &runner.Move{} })
	archenet.Reconcile[runner.Tally](reversed, archenet.PredictorsOnly())
	archenet.Reconcile[runner.Stamina](reversed, archenet.PredictorsOnly())
	archenet.Reconcile[runner.Position](reversed, archenet.Interpolate())
	c, err := m.JoinWith(reversed)
	require.NoError(t, err)
	require.NoError(t, m.Start())

	c.Script = runner.Wander(1)
	m.Play(3 * time.Second)
	m.Rest()

	assert.NotZero(t, *archenet.Get[runner.Position](m.World, m.Body(c)))
	assert.Zero(t, c.Stats().Mispredictions)
}

func TestDifferentGamesAreRefusedAndBothSidesAreTold(t *testing.T) {
	type Health struct{ Points float32 }
	type Armour struct{ Points, Weight float32 }
	type game = *archenet.Game[runner.Input]
	with := func(mark func(game, ...archenet.Option), options ...archenet.Option) game {
		g := runner.NewGame()
		mark(g, options...)
		return g
	}
	health, armour := archenet.Reconcile[Health, runner.Input], archenet.Reconcile[Armour, runner.Input]
	blended := runner.NewGame()
	archenet.Blend(blended, archenet.Blending[Health, runner.Input]{Advance: func(*Health, runner.Input, float32, archenet.BlendContext) {}})
	for name, test := range map[string]struct {
		server, client game
		told           string
	}{
		"a component that the client lacks": {with(health), runner.NewGame(), "component Health (reconciled for everyone) is only on the server"},
		"a component that the server lacks": {runner.NewGame(), with(health), "component Health (reconciled for everyone) is only on the client"},
		"another field":                     {with(health), with(armour, archenet.Named("Health")), "Weight"},
		"a tag":                             {with(health), with(health, archenet.Tags(map[string]string{"Points": "min=0,max=9,step=1"})), "Points"},
		"an audience":                       {with(health), with(health, archenet.OwnerOnly()), "Health is reconciled for everyone on the server, but reconciled for the owner on the client"},
		"a way of marking":                  {with(health), with(archenet.Replicate[Health, runner.Input]), "but replicated for everyone on the client"},
		"an event":                          {with(archenet.Event[Health, runner.Input]), runner.NewGame(), "event Health"},
		"the way of sending input":          {runner.NewGame(), runner.NewGame(archenet.SendOnChange()), "input sending is every tick on the server, but on change on the client"},
		"the way of correcting":             {with(health), blended, "input correction is rollback on the server, but blend on the client"},
		"an input's tag":                    {runner.NewGame(), runner.NewGame(archenet.InputTags(map[string]string{"Sprint": "pulse"})), "Sprint"},
		"the tick rate":                     {runner.NewGame(), runner.NewGame(archenet.TickRate(50)), "tick rate is 60 on the server, but 50 on the client"},
		"the version":                       {runner.NewGame(archenet.Version("2")), runner.NewGame(archenet.Version("1")), `version is "2" on the server, but "1" on the client`},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			unquoted := slog.NewTextHandler(new(bytes.Buffer), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				log.WriteString(a.Value.String())
				return a
			}})
			m := runner.Start(t, test.server, nettest.Config{Server: archenet.ServerConfig{Logger: slog.New(unquoted)}}, 0)
			c, err := m.JoinWith(test.client)
			require.NoError(t, err)

			m.Play(time.Second)

			assert.ErrorIs(t, c.Err(), archenet.ErrMismatch)
			assert.ErrorContains(t, c.Err(), test.told)
			assert.Contains(t, log.String(), test.told)
			assert.Empty(t, m.Server.Players())
			assert.Equal(t, map[string]int64{"mismatch": 1}, m.Server.Stats().Ends)
		})
	}
}

func TestResetOfALiveWorldIsAnError(t *testing.T) {
	// refill reuses the old handles for new entities, which nothing may touch.
	refill := func(w *ecs.World) {
		w.Reset()
		for range 5 {
			archenet.Set(w, w.NewEntity(), runner.Position{X: 7})
		}
	}
	untouched := func(t *testing.T, w *ecs.World) {
		strangers := entitiesWith[runner.Position](w)
		assert.Len(t, strangers, 5)
		for _, e := range strangers {
			assert.Len(t, w.Ids(e), 1)
			assert.Equal(t, &runner.Position{X: 7}, archenet.Get[runner.Position](w, e))
		}
	}
	t.Run("the server's", func(t *testing.T) {
		m := runner.Start(t, runner.NewGame(), sixTicksAhead, 1)
		refill(m.World)
		for range 30 {
			assert.ErrorIs(t, m.Step(), archenet.ErrWorldReset)
		}
		assert.ErrorIs(t, m.Clients[0].Err(), archenet.ErrShutdown)
		untouched(t, m.World)
		_, err := archenet.NewServer(runner.NewGame(), m.World)
		assert.NoError(t, err)
	})
	t.Run("a client's", func(t *testing.T) {
		m := runner.Start(t, runner.NewGame(), sixTicksAhead, 2)
		c := m.Clients[0]
		refill(c.World)
		c.RefreshViews(c.Now())
		m.Play(time.Second)
		c.Clear()
		assert.ErrorIs(t, c.Err(), archenet.ErrWorldReset)
		assert.Len(t, m.Server.Players(), 1)
		untouched(t, c.World)
	})
	type client = *nettest.Client[runner.Input]
	for name, hook := range map[string]func(m *runner.Match, c client){
		"OnJoin":      func(m *runner.Match, _ client) { m.Server.OnJoin(func(archenet.Player) { m.World.Reset() }) },
		"OnLeave":     func(m *runner.Match, _ client) { m.Server.OnLeave(func(archenet.Player, error) { m.World.Reset() }) },
		"OnAppear":    func(_ *runner.Match, c client) { c.OnAppear(func(ecs.Entity) { c.World.Reset() }) },
		"OnDisappear": func(_ *runner.Match, c client) { c.OnDisappear(func(ecs.Entity) { c.World.Reset() }) },
		"OnReconcile": func(_ *runner.Match, c client) { c.OnReconcile(func(int64) { c.World.Reset() }) },
		"OnLevel":     func(_ *runner.Match, c client) { c.OnLevel(func(string) bool { c.World.Reset(); return true }) },
	} {
		t.Run("from "+name, func(t *testing.T) {
			m := runner.Start(t, runner.NewGame(), sixTicksAhead, 3)
			c := m.Clients[0]
			hook(m, c)
			m.Clients[1].Close()
			_, err := m.Join()
			require.NoError(t, err)

			require.NotPanics(t, func() {
				err = m.Run(time.Second)
				if err == nil {
					require.NoError(t, m.Server.ChangeLevel("next"))
					err = m.Run(time.Second)
				}
			})

			world := m.World
			if err == nil {
				world, err = c.World, c.Err()
			}
			assert.ErrorIs(t, err, archenet.ErrWorldReset)
			assert.False(t, world.IsLocked())
		})
	}
}
