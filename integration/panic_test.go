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

// trap panics from the moment that it is set, if it is sprung from the place that it was set for.
type trap struct {
	place string
	set   bool
}

func (t *trap) spring(place string) {
	if t.set && t.place == place {
		panic("a mistake in " + place)
	}
}

// inQuery is a system that springs the trap with the world locked.
func (t *trap) inQuery(place string) func() archenet.System {
	return func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := w.Query(ecs.All()); query.Next(); {
				t.spring(place)
			}
		})
	}
}

func TestAServerClosesWholeAfterAnyPanicOfTheGames(t *testing.T) {
	for _, place := range []string{"system", "join", "ready", "message", "leave"} {
		t.Run(place, func(t *testing.T) {
			mistake, g := &trap{place: place}, lobbyGame()
			g.RunOnServer(mistake.inQuery("system"))
			l := newLobbyOf(t, g, nettest.Config{Link: nettest.Good})
			l.Server.OnJoin(func(archenet.Player) { mistake.spring("join") })
			l.Server.OnReady(func(archenet.Player) { mistake.spring("ready") })
			l.Server.OnLeave(func(archenet.Player, error) { mistake.spring("leave") })
			archenet.OnPlayerMessage(l.Server, func(archenet.Player, lobbyNote) { mistake.spring("message") })
			listener := &closeCounter{Listener: transport.NewMemory(transport.Limits{})}
			l.Server.Accept(listener)
			var recorded bytes.Buffer
			recording, err := l.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
			require.NoError(t, err)
			ann, bob := l.enter("ann"), l.enter("bob")

			mistake.set = true
			require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{}))
			bob.Close()
			l.invite(archenet.ClientConfig{Name: "cat"})
			require.PanicsWithValue(t, "a mistake in "+place, func() { _ = l.Run(time.Second) })
			require.NoError(t, l.Server.Close())

			for range 60 {
				_ = l.Step()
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
	l := newLobby(t, nettest.Config{})
	listener := &closeCounter{Listener: transport.NewMemory(transport.Limits{})}
	l.Server.Accept(listener)
	l.enter("ann")
	l.Server.OnLeave(func(archenet.Player, error) { panic("a mistake") })
	require.PanicsWithValue(t, "a mistake", func() { _ = l.Server.Close() })
	assert.Equal(t, 1, listener.closes)
}

func TestAClientClosesWholeAfterAnyPanicOfTheGames(t *testing.T) {
	for _, place := range []string{"system", "appear", "reconcile", "message"} {
		t.Run(place, func(t *testing.T) {
			mistake, g := &trap{place: place}, lobbyGame()
			g.RunOnClient(mistake.inQuery("system"))
			l := newLobbyOf(t, g, nettest.Config{Link: nettest.Good})
			ann := l.enter("ann")
			ann.OnAppear(func(ecs.Entity) { mistake.spring("appear") })
			ann.OnReconcile(func(int64) { mistake.spring("reconcile") })
			archenet.OnMessage(ann.Client.Client, func(lobbyNote) { mistake.spring("message") })

			mistake.set = true
			l.prop(1)
			require.NoError(t, archenet.Broadcast(l.Server, lobbyNote{}))
			require.PanicsWithValue(t, "a mistake in "+place, func() { _ = l.Run(time.Second) })
			ann.Close()

			assert.Equal(t, archenet.Closed, ann.State())
			l.Play(time.Second)
			assert.ErrorIs(t, l.ends["ann"], archenet.ErrLeft)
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
