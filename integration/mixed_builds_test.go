package integration_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// These are new in the yard's next build. Each sorts before the others of its kind, and so moves them all.
type (
	yardBanner struct{ Colour uint8 }
	aWave      struct{ Hand int8 }
	aCheer     struct{ Volume int8 }
)

func newPatchedYardGame(options ...archenet.GameOption) *runnerGame {
	g := newYardGame(options...)
	archenet.Replicate[yardBanner](g, archenet.Named("A yardBanner"))
	archenet.Message[aWave](g, archenet.Named("A wave"))
	archenet.Event[aCheer](g, archenet.Named("A cheer"))
	return g
}

// The same types, in an old build and a new one.
type (
	oldKite struct {
		X      float32 `net:"min=-100,max=100,step=0.5,rate=Drift"`
		Drift  float32 `net:"min=-10,max=10,step=0.5"`
		Tails  uint8
		String ecs.Entity
		Name   string `net:"maxlen=8"`
	}
	newKite struct {
		Height float32 `net:"min=0,max=50,step=0.25"`
		X      float32 `net:"min=-200,max=200,step=0.125,rate=Drift"`
		Drift  float32 `net:"min=-10,max=10,step=0.5"`
		String ecs.Entity
		Name   string `net:"maxlen=32"`
	}
	oldSky struct {
		Cells []uint8 `net:"maxlen=100000"`
	}
	newSky struct {
		Wind  int32
		Cells []uint16 `net:"maxlen=100000"`
	}
	oldShout struct{ Text string }
	newShout struct {
		Loud bool
		Text string
	}
	oldHop struct{ Count int16 }
	newHop struct {
		Count  int32
		Height float32
	}
)

func kiteGame[Kite, Sky, Shout, Hop any](g *runnerGame, hop Hop) *runnerGame {
	archenet.Replicate[Kite](g, archenet.Named("Kite"), archenet.Interpolate())
	archenet.ReplicateResource[Sky](g, archenet.Named("Sky"))
	archenet.Message[Shout](g, archenet.Named("Shout"))
	archenet.Event[Hop](g, archenet.Named("Hop"))
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			steered := ecs.All(ecs.ComponentID[runner.Input](w), ecs.ComponentID[archenet.Simulated](w))
			for query := w.Query(&steered); query.Next(); {
				if archenet.Get[runner.Input](w, query.Entity()).Jump {
					archenet.Emit(ecs.GetResource[archenet.Commands](w), query.Entity(), hop)
				}
			}
		})
	})
	return g
}

func oldKiteGame() *runnerGame { return kiteGame[oldKite, oldSky, oldShout](newYardGame(), oldHop{7}) }

func newKiteGame() *runnerGame {
	return kiteGame[newKite, newSky, newShout](newPatchedYardGame(), newHop{7, 1.5})
}

func mixedYard(t *testing.T, game *runnerGame, link transport.Link) *yard {
	return newYard(t, game, nettest.Config{Link: link, Server: archenet.ServerConfig{MixedBuilds: true}})
}

func TestAnOldClientReadsWhatItKnowsOfANewServer(t *testing.T) {
	m := mixedYard(t, newKiteGame(), nettest.Poor)
	old, current := m.await(m.connectWith(oldKiteGame(), archenet.ClientConfig{})), m.join("bob", "")
	var shouts []any
	var hops []archenet.EventStatus
	archenet.OnMessage(old.Client.Client, func(s oldShout) { shouts = append(shouts, s) })
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, s newShout) { shouts = append(shouts, s) })
	archenet.OnEvent(old.Client.Client, func(hop oldHop, heard archenet.Heard) {
		assert.Equal(t, oldHop{7}, hop)
		hops = append(hops, heard.Status)
	})
	kite, body := m.World.NewEntity(), m.body(old.Player())
	archenet.Set(m.World, kite, newKite{Height: 3, Drift: 2, String: body, Name: "a long red dragon"})
	archenet.Set(m.World, kite, archenet.Networked{})
	archenet.Set(m.World, kite, yardBanner{1})
	archenet.Set(m.World, body, newKite{X: 5})
	archenet.Set(m.World, body, yardBanner{2})
	sky := ecs.GetResource[newSky](m.World)
	*sky = newSky{Wind: 4, Cells: make([]uint16, 50_000)}
	m.rest()

	mispredicted, drawn := old.Stats().Mispredictions, float32(0)
	old.SetInput(runner.Input{X: 1, Jump: true})
	for i := range 240 {
		archenet.Get[newKite](m.World, kite).X += 2.0 / 60
		sky.Cells[i] = 9
		require.NoError(t, m.Step())
		now := archenet.Get[archenet.View[oldKite]](old.World, old.Entity(m.idOf(kite))).Value.X
		require.InDelta(t, drawn+0.1, now, 0.35)
		drawn = now
	}
	assert.Equal(t, mispredicted, old.Stats().Mispredictions)
	current.SetInput(runner.Input{Jump: true})
	archenet.Emit(ecs.GetResource[archenet.Commands](m.World), kite, aCheer{})
	require.NoError(t, archenet.Broadcast(m.Server, aWave{}))
	require.NoError(t, archenet.Broadcast(m.Server, newShout{true, "down"}))
	m.play(2 * time.Second)
	require.NoError(t, archenet.Send(old.Client.Client, oldShout{"up"}))
	m.rest()

	ownBody := old.Entity(m.idOf(body))
	assert.Greater(t, archenet.Get[runner.Position](old.World, ownBody).X, float32(3*runner.Speed))
	assert.Equal(t, oldKite{X: 8, Drift: 2, String: ownBody, Name: "a long r"}, *archenet.Get[oldKite](old.World, old.Entity(m.idOf(kite))))
	assert.Equal(t, oldKite{X: 5}, *archenet.Get[oldKite](old.World, ownBody))
	cells := ecs.GetResource[oldSky](old.World).Cells
	assert.Equal(t, []any{50_000, uint8(9), uint8(0)}, []any{len(cells), cells[239], cells[240]})
	assert.Equal(t, []any{oldShout{"down"}, newShout{Text: "up"}}, shouts)
	assert.Equal(t, []archenet.EventStatus{archenet.Predicted, archenet.Confirmed, archenet.Received}, hops)
	assert.Zero(t, old.Stats().BadPackets+m.Server.Stats().BadPackets)
}

func TestANewClientPlaysOnAnOldServerAndOnItsNextBuild(t *testing.T) {
	m := mixedYard(t, oldKiteGame(), nettest.Good)
	ahead, behind := m.await(m.connectWith(newKiteGame(), archenet.ClientConfig{})), m.join("bob", "")
	kite := m.World.NewEntity()
	archenet.Set(m.World, kite, oldKite{X: 3, Tails: 2, Name: "red"})
	archenet.Set(m.World, kite, archenet.Networked{})
	require.NoError(t, archenet.Send(ahead.Client.Client, aWave{}))
	require.NoError(t, archenet.Send(ahead.Client.Client, yardNote{Number: 1}))
	m.requireRuns(ahead.Player(), ahead.SetInput)
	id := m.idOf(kite)
	handles := [2]ecs.Entity{ahead.Entity(id), behind.Entity(id)}
	assert.Equal(t, newKite{X: 3, Name: "red"}, *archenet.Get[newKite](ahead.World, handles[0]))
	assert.Equal(t, []int32{1}, m.notes[ahead.Player()])

	var shouts []any
	archenet.OnMessage(ahead.Client.Client, func(s newShout) { shouts = append(shouts, s) })
	ahead.Shaper.SetOutage(true)
	require.NoError(t, archenet.Broadcast(m.Server, oldShout{"saved"}))
	m.play(time.Second)
	m.restart(newKiteGame(), m.handOver())
	ahead.Shaper.SetOutage(false)
	assert.Subset(t, m.Server.Differences(), []string{"newKite.Height is new", "Kite.Tails is gone", "component A yardBanner is new"})
	kites := ecs.All(ecs.ComponentID[newKite](m.World))
	for query := m.World.Query(&kites); query.Next(); {
		archenet.Get[newKite](m.World, query.Entity()).Height = 9
		archenet.Get[newKite](m.World, query.Entity()).X++
	}
	m.requireRuns(ahead.Player(), ahead.SetInput)
	m.requireRuns(behind.Player(), behind.SetInput)
	assert.Equal(t, newKite{Height: 9, X: 4, Name: "red"}, *archenet.Get[newKite](ahead.World, handles[0]))
	assert.Equal(t, oldKite{X: 4, Name: "red"}, *archenet.Get[oldKite](behind.World, handles[1]))
	assert.Equal(t, []any{newShout{Text: "saved"}}, shouts)
}

func TestAMessageOfATypeThatTheNextBuildLacksHoldsUpNoOther(t *testing.T) {
	m := mixedYard(t, newPatchedYardGame(), nettest.Good)
	ann := m.join("ann", "")
	ann.Shaper.SetOutage(true)
	require.NoError(t, archenet.Broadcast(m.Server, aWave{}))
	require.NoError(t, archenet.Broadcast(m.Server, yardNote{Number: 1}))
	m.play(time.Second)
	m.restart(newYardGame(), m.handOver())
	ann.Shaper.SetOutage(false)
	m.requireRuns(ann.Player(), ann.SetInput)
	assert.Equal(t, []yardNote{{Number: 1}}, ann.notes)
}

func TestBuildsThatDifferInWhatIsPredictedAreRefusedByName(t *testing.T) {
	with := func(mark func(*runnerGame)) *runnerGame {
		g := newYardGame()
		mark(g)
		return g
	}
	named := archenet.Named("Kite")
	m := mixedYard(t, with(func(g *runnerGame) { archenet.Replicate[oldKite](g, named) }), nettest.LAN)
	for want, game := range map[string]*runnerGame{
		`version is "" on the server, but "2" on the client`: newYardGame(archenet.Version("2")),
		"tick rate is 60":                      newYardGame(archenet.TickRate(30)),
		"yardBanner (reconciled for everyone)": with(func(g *runnerGame) { archenet.Reconcile[yardBanner](g) }),
		"action aWave":                         with(func(g *runnerGame) { archenet.Action[aWave, bool](g) }),
		"but reconciled for everyone":          with(func(g *runnerGame) { archenet.Reconcile[oldKite](g, named) }),
		"but replicated for the owner":         with(func(g *runnerGame) { archenet.Replicate[oldKite](g, named, archenet.OwnerOnly()) }),
		"Kite.X":                               with(func(g *runnerGame) { archenet.Replicate[struct{ X string }](g, named) }),
	} {
		c, err := m.JoinWith(game)
		require.NoError(t, err)
		m.play(time.Second)
		assert.ErrorIs(t, c.Err(), archenet.ErrMismatch, want)
		assert.ErrorContains(t, c.Err(), want)
	}

	type otherInput struct{ X float32 }
	world := ecs.NewWorld()
	c, err := archenet.NewClient(m.Network.Dialer(nil), archenet.NewGame[otherInput](), &world)
	require.NoError(t, err)
	require.NoError(t, m.RunUntil(time.Second, func() bool { return c.Update(m.Now()) != nil }))
	assert.ErrorContains(t, c.Err(), "input field 1")
}

// FuzzAnotherBuild gives a server and a client each a description of the other's game, as lines of text, and then packets.
func FuzzAnotherBuild(f *testing.F) {
	m := newTappedMatchOf(f, kiteGame[oldKite, oldSky, oldShout](newMessagingGame(), oldHop{}), nettest.Config{})
	archenet.Set(m.World, m.spawnUnowned(1), oldKite{X: 1, Name: "red"})
	ecs.GetResource[oldSky](m.World).Cells = []uint8{1, 2}
	ann := m.join("ann")
	require.NoError(f, archenet.Send(ann.Client.Client, oldShout{"up"}))
	hello, err := protocol.HelloCodec.Decode(ann.up[0].sent[transport.Stream][0])
	require.NoError(f, err)
	var lines []string
	for _, entry := range hello.Schema {
		lines = append(lines, entry.Subject+"\t"+entry.Value)
	}
	up := ann.up[0].sent[transport.Stream]
	f.Add(strings.Join(lines, "\n"), up[len(up)-1], ann.down[0].sent[transport.Datagram][0])

	game := kiteGame[newKite, newSky, newShout](newMessagingGame(), newHop{})
	f.Fuzz(func(t *testing.T, lines string, message, snapshot []byte) {
		var schema []protocol.SchemaEntry
		for line := range strings.SplitSeq(lines, "\n") {
			subject, value, _ := strings.Cut(line, "\t")
			schema = append(schema, protocol.SchemaEntry{Subject: subject, Value: value})
		}
		m, err := nettest.New(game, nettest.Config{Server: archenet.ServerConfig{MixedBuilds: true}})
		require.NoError(t, err)
		toServer := m.Network.Dialer(nil).Dial()
		protocol.HelloCodec.Send(toServer, protocol.Hello{Schema: schema})
		_ = toServer.Send(transport.Stream, message)

		network, world := transport.NewMemory(transport.Limits{}), ecs.NewWorld()
		c, err := archenet.NewClient(network.Dialer(nil), game, &world)
		require.NoError(t, err)
		toClient, _ := network.Accept()
		protocol.WelcomeCodec.Send(toClient, protocol.Welcome{Player: 1, Match: protocol.Secret{1}, Schema: schema})
		for range 4 {
			require.NoError(t, m.Step())
			toServer.Update(m.Now())
			_ = c.Update(m.Now())
			_ = toClient.Send(transport.Datagram, snapshot)
			_ = toClient.Send(transport.Stream, message)
		}
		require.Equal(t, toServer.Err() == nil, len(m.Server.Players()) == 1)
	})
}

// anySlot and checkedSlot have the same bits, and only the second refuses some.
type (
	anySlot     uint8
	checkedSlot uint8
)

func (s anySlot) MarshalWire(w *wire.Writer)     { w.Bits(uint64(s), 8) }
func (s checkedSlot) MarshalWire(w *wire.Writer) { w.Bits(uint64(s), 8) }

func (s *anySlot) UnmarshalWire(r *wire.Reader) error {
	*s = anySlot(r.Bits(8))
	return nil
}

func (s *checkedSlot) UnmarshalWire(r *wire.Reader) error {
	*s = checkedSlot(r.Bits(8))
	return map[bool]error{true: errors.New("there is no such slot")}[*s > 4]
}

func TestAGamesOwnCodecChecksWhatAnotherBuildSends(t *testing.T) {
	type (
		sent struct {
			Slots []anySlot `net:"maxlen=2"`
		}
		taken struct {
			Slots []checkedSlot `net:"maxlen=2"`
		}
	)
	theirs, ours := newYardGame(), newYardGame()
	archenet.Message[sent](theirs, archenet.Named("Equip"))
	archenet.Message[taken](ours, archenet.Named("Equip"))
	m := mixedYard(t, ours, nettest.LAN)
	var got []taken
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, equip taken) { got = append(got, equip) })
	c := m.await(m.connectWith(theirs, archenet.ClientConfig{}))
	for _, slot := range []anySlot{3, 200} {
		require.NoError(t, archenet.Send(c.Client.Client, sent{[]anySlot{1, slot}}))
	}
	m.play(time.Second)
	assert.Equal(t, []taken{{[]checkedSlot{1, 3}}}, got)
	assert.ErrorContains(t, c.Err(), "there is no such slot")
}

func TestAResourceThatTheServersBuildLacksHasItsDefault(t *testing.T) {
	m, ahead := mixedYard(t, newYardGame(), nettest.LAN), newYardGame()
	archenet.ReplicateResource[newSky](ahead, archenet.Default(newSky{Wind: 3}))
	c := m.await(m.connectWith(ahead, archenet.ClientConfig{}))
	m.requireRuns(c.Player(), c.SetInput)
	assert.EqualValues(t, 3, ecs.GetResource[newSky](c.World).Wind)
}
