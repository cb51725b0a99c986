package replay_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
)

// The game below is that of testdata/version1.replay, so it must not change. It uses integers only, so that
// every build resimulates it alike.

type Input struct {
	Step int8 `net:"min=-1,max=1"`
	Drop bool `net:"pulse"`
	Size int8 `net:"with=Drop"`
}

type Place struct {
	X float32 `net:"min=-100000,max=100000,step=1"`
}

type Label struct{ Text string }

type Crumb struct {
	By   ecs.Entity
	Life int32
}

type Luck struct{ Value int32 }

type Total struct{ Crumbs int32 }

type Dropped struct{ Size int8 }

type Chat struct{ Text string }

// Walk moves each player, and drops a crumb for each press. From tick breakAt on, it walks too far.
type Walk struct {
	breakAt int64
	order   archenet.Ordered
}

func (*Walk) Initialize(*ecs.World) {}
func (*Walk) Finalize(*ecs.World)   {}

func (s *Walk) Update(w *ecs.World) {
	commands, tick := ecs.GetResource[archenet.Commands](w), ecs.GetResource[archenet.Tick](w)
	for _, e := range s.order.Entities(w, generic.NewFilter2[Place, Input]().With(generic.T[archenet.Simulated]()).Filter(w)) {
		place, input := archenet.Get[Place](w, e), *archenet.Get[Input](w, e)
		place.X += float32(input.Step)
		if s.breakAt != 0 && tick.Number >= s.breakAt {
			place.X++
		}
		if input.Drop {
			random := commands.Random(e)
			crumb := Crumb{By: e, Life: int32(20 + random.IntN(20) + int(input.Size))}
			commands.Spawn(e, func(spawned ecs.Entity) { archenet.Set(w, spawned, crumb) })
			archenet.Emit(commands, e, Dropped{input.Size})
		}
	}
	for query := generic.NewFilter1[Crumb]().With(generic.T[archenet.Simulated]()).Query(w); query.Next(); {
		query.Get().Life--
		if query.Get().Life <= 0 {
			commands.Remove(query.Entity())
		}
	}
}

// score is server-only, and uses state that no client is sent, and the past.
func score(w *ecs.World) {
	for query := generic.NewFilter2[Luck, Input]().Query(w); query.Next(); {
		if luck, input := query.Get(); input.Drop {
			seen, _ := archenet.Rewind[Place](w, query.Entity(), query.Entity())
			luck.Value += int32(seen.X)
			ecs.GetResource[Total](w).Crumbs += 1 + luck.Value&1
		}
	}
}

func newGame(breakAt int64, options ...archenet.GameOption) *archenet.Game[Input] {
	g := archenet.NewGame[Input](options...)
	archenet.Reconcile[Place](g, archenet.Interpolate())
	archenet.Reconcile[Crumb](g)
	archenet.Replicate[Label](g)
	archenet.Recorded[Luck](g)
	archenet.ReplicateResource[Total](g)
	archenet.Event[Dropped](g)
	archenet.Message[Chat](g)
	g.Simulate(func() archenet.System { return &Walk{breakAt: breakAt} })
	g.RunOnServer(func() archenet.System { return archenet.SystemFunc(score) })
	return g
}

type match struct {
	*nettest.Match[Input]
	t         testing.TB
	recording *archenet.Recording
	// places has the first player's X after each tick.
	places map[int64]float32
	first  ecs.Entity
}

func startMatch(t testing.TB, out io.Writer, inline bool) *match {
	inner, err := nettest.New(newGame(0), nettest.Config{Link: nettest.Awful, Seed: 3, Server: archenet.ServerConfig{Level: "meadow"}})
	require.NoError(t, err)
	m := &match{Match: inner, t: t, places: map[int64]float32{}}
	m.Server.OnJoin(func(p archenet.Player) {
		builder := generic.NewMap3[Place, Label, Luck](m.World)
		e := builder.NewWith(&Place{}, &Label{p.Name}, &Luck{7})
		m.Server.Own(p, e)
		if p.Name == "first" {
			m.first = e
		}
	})
	m.recording, err = m.Server.Record(out, archenet.RecordConfig{Settings: []byte("the settings"), Inline: inline})
	require.NoError(t, err)
	m.join("first")
	return m
}

func (m *match) join(name string) *nettest.Client[Input] {
	c, err := m.Join(archenet.ClientConfig{Name: name})
	require.NoError(m.t, err)
	c.Script = func(elapsed time.Duration) Input {
		beat := int(elapsed/(300*time.Millisecond)) + len(name)
		return Input{Step: int8(min(1, beat%4-1)), Drop: beat%3 == 0, Size: int8(beat % 5)}
	}
	return c
}

func (m *match) play(d time.Duration) {
	for end := m.Elapsed() + d; m.Elapsed() < end; {
		require.NoError(m.t, m.Step())
		if place := archenet.Get[Place](m.World, m.first); place != nil && m.places != nil {
			m.places[m.Server.Tick()] = place.X
		}
	}
}

// recorded is a 25-second match in which a second player joins, chats and leaves.
type recorded struct {
	bytes  []byte
	hash   string
	ticks  int64
	places map[int64]float32
	drops  int
}

func record(t testing.TB) recorded {
	var out bytes.Buffer
	m := startMatch(t, &out, true)
	m.play(5 * time.Second)
	second := m.join("second")
	require.NoError(t, archenet.Send(second.Client, Chat{"hello"}))
	m.play(9 * time.Second)
	archenet.Get[Label](m.World, m.first).Text = "renamed"
	m.play(3 * time.Second)
	second.Close()
	m.play(8*time.Second + 50*time.Millisecond)
	hash, stats := m.Server.StateHash(), m.Server.Stats()
	require.NoError(t, m.Server.Close())
	require.NoError(t, m.recording.Close())
	return recorded{out.Bytes(), hash, stats.Ticks, m.places, int(stats.AppliedPresses)}
}

func newWorld() *ecs.World {
	w := ecs.NewWorld()
	return &w
}

func open(t testing.TB, content []byte) *replay.File {
	file, err := replay.Open(bytes.NewReader(content))
	require.NoError(t, err)
	return file
}

// verify returns the first error of opening and verifying.
func verify(content []byte) (archenet.Verified, error) {
	file, err := replay.Open(bytes.NewReader(content))
	if err != nil {
		return archenet.Verified{}, err
	}
	return archenet.Verify(file, newGame(0), newWorld())
}
