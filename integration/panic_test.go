package integration_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

// closeCounter is a listener that counts the calls of Close.
type closeCounter struct {
	transport.Listener
	closes int
}

func (l *closeCounter) Close() error {
	l.closes++
	return l.Listener.Close()
}

// panicTrigger makes the game's code panic at one named place, once it has been armed.
type panicTrigger struct {
	place string
	set   bool
}

func (t *panicTrigger) panicIfArmedAt(place string) {
	if t.set && t.place == place {
		panic("a mistake in " + place)
	}
}

// inQuery is a system that panics, if it is armed to, with the world locked.
func (t *panicTrigger) inQuery(place string) func() archenet.System {
	return func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := w.Query(ecs.All()); query.Next(); {
				t.panicIfArmedAt(place)
			}
		})
	}
}

func TestAServerClosesWholeAfterAnyPanicOfTheGames(t *testing.T) {
	for _, place := range []string{"system", "join", "ready", "message", "leave"} {
		t.Run(place, func(t *testing.T) {
			mistake, g := &panicTrigger{place: place}, newMessagingGame()
			g.RunOnServer(mistake.inQuery("system"))
			m := newTappedMatchOf(t, g, nettest.Config{Link: nettest.Good})
			m.Server.OnJoin(func(archenet.Player) { mistake.panicIfArmedAt("join") })
			m.Server.OnReady(func(archenet.Player) { mistake.panicIfArmedAt("ready") })
			m.Server.OnLeave(func(archenet.Player, error) { mistake.panicIfArmedAt("leave") })
			archenet.OnPlayerMessage(m.Server, func(archenet.Player, noteMessage) { mistake.panicIfArmedAt("message") })
			listener := &closeCounter{Listener: transport.NewMemory(transport.Limits{})}
			m.Server.Accept(listener)
			var recorded bytes.Buffer
			recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
			require.NoError(t, err)
			ann, bob := m.join("ann"), m.join("bob")

			mistake.set = true
			require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{}))
			bob.Close()
			m.connect(archenet.ClientConfig{Name: "cat"})
			require.PanicsWithValue(t, "a mistake in "+place, func() { _ = m.Run(time.Second) })
			require.NoError(t, m.Server.Close())

			for range 60 {
				_ = m.Step()
			}
			assert.ErrorIs(t, ann.Err(), archenet.ErrShutdown)
			assert.Equal(t, 1, listener.closes)
			require.NoError(t, recording.Close())
			file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
			require.NoError(t, err)
			assert.False(t, file.Cut())
			world := ecs.NewWorld()
			mistake.set = false
			verified, err := archenet.Verify(file, g, &world)
			require.NoError(t, err)
			assert.Positive(t, verified.Ticks)
		})
	}
}

func TestAPanicInOnLeaveDuringCloseStillFreesThePort(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	listener := &closeCounter{Listener: transport.NewMemory(transport.Limits{})}
	m.Server.Accept(listener)
	m.join("ann")
	m.Server.OnLeave(func(archenet.Player, error) { panic("a mistake") })
	require.PanicsWithValue(t, "a mistake", func() { _ = m.Server.Close() })
	assert.Equal(t, 1, listener.closes)
}

func TestAClientClosesWholeAfterAnyPanicOfTheGames(t *testing.T) {
	for _, place := range []string{"system", "appear", "reconcile", "message"} {
		t.Run(place, func(t *testing.T) {
			mistake, g := &panicTrigger{place: place}, newMessagingGame()
			g.RunOnClient(mistake.inQuery("system"))
			m := newTappedMatchOf(t, g, nettest.Config{Link: nettest.Good})
			ann := m.join("ann")
			ann.OnAppear(func(ecs.Entity) { mistake.panicIfArmedAt("appear") })
			ann.OnReconcile(func(int64) { mistake.panicIfArmedAt("reconcile") })
			archenet.OnMessage(ann.Client.Client, func(noteMessage) { mistake.panicIfArmedAt("message") })

			mistake.set = true
			m.spawnUnowned(1)
			require.NoError(t, archenet.Broadcast(m.Server, noteMessage{}))
			require.PanicsWithValue(t, "a mistake in "+place, func() { _ = m.Run(time.Second) })
			ann.Close()

			assert.Equal(t, archenet.Closed, ann.State())
			m.Play(time.Second)
			assert.ErrorIs(t, m.leaveErrors["ann"], archenet.ErrLeft)
		})
	}
}

func TestAPanicInInlineAdmissionRefusesOnlyThatClient(t *testing.T) {
	admit := func(_ context.Context, who archenet.Applicant) error { _ = who.Token[0]; return nil }
	m := runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{Admit: admit}}, 0)
	tokenless, err := m.Join()
	require.NoError(t, err)
	m.Play(time.Second)
	assert.ErrorIs(t, tokenless.Err(), archenet.ErrRefused)
}
