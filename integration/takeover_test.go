package integration_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	netecs "github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

func TestACrashedPlayerIsBackInAFullMatchAsFastAsAFirstJoin(t *testing.T) {
	for name, returning := range map[string]func(crashed *yardClient) archenet.ClientConfig{
		"account": func(*yardClient) archenet.ClientConfig {
			return archenet.ClientConfig{Name: "other", Token: []byte("ann")}
		},
		"token": func(c *yardClient) archenet.ClientConfig {
			return archenet.ClientConfig{ResumeToken: " " + c.ResumeToken() + "\r\n"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			link := nettest.Good
			link.Jitter = 0
			m := newYard(t, newYardGame(), nettest.Config{Link: link, Server: archenet.ServerConfig{MaxPlayers: 1}})
			crashed := m.join("ann", "ann")
			firstJoin, body := m.Elapsed(), m.body(crashed.Player())
			crashed.Script = runner.Wander(1)
			mustSubmit(t, crashed, stackCrate{Number: 1})
			require.NoError(t, archenet.Send(crashed.Client.Client, yardNote{Number: 1}))
			m.play(5 * time.Second)
			crashed.Stalled = true
			m.play(time.Second)
			jumps, since := archenet.Get[runner.Tally](m.World, body).Jumps, m.Elapsed()

			back := m.connect(returning(crashed))
			early := mustSubmit(t, back, stackCrate{Number: 2})
			require.NoError(t, archenet.Send(back.Client.Client, yardNote{Number: 2}))
			m.await(back)
			assert.LessOrEqual(t, m.Elapsed()-since, firstJoin+m.game.TickLength())
			assert.Equal(t, archenet.Player{ID: crashed.Player(), Name: "ann"}, m.player(back.Player()))
			assert.Equal(t, "ann", m.Server.AccountOf(m.player(back.Player())))
			assert.Equal(t, "join ann, ready ann, away ann, back ann, takeover ann", m.callsSince(0))

			m.requireRuns(back.Player(), back.SetInput)
			back.SetInput(runner.Input{Jump: true})
			m.rest()
			assert.Equal(t, body, m.body(back.Player()))
			assert.Equal(t, jumps+1, archenet.Get[runner.Tally](m.World, body).Jumps)
			assert.Equal(t, []int32{1, 2}, m.notes[back.Player()])
			assert.Equal(t, []any{archenet.ActionID(1), early, archenet.Accepted}, []any{early, back.answers[0].ID, back.answers[0].Status})
			// Both clients called their action the first, and each crate must still have a cause of its own.
			origins := valuesOf[netecs.Origin](m.World)
			assert.NotEqual(t, origins[0], origins[1])

			require.ErrorIs(t, crashed.Update(m.Now()), archenet.ErrTakenOver)
		})
	}
}

func TestOnlyAnAccountFromAdmissionMatches(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{MaxPlayers: 3}})
	ann, namesake, nobody := m.join("ann", "ann"), m.join("ann", ""), m.join("ann", "")
	assert.Equal(t, []archenet.PlayerID{1, 2, 3}, []archenet.PlayerID{ann.Player(), namesake.Player(), nobody.Player()})
	stranger := m.connect(archenet.ClientConfig{Name: "ann", Token: []byte("bob")})
	m.play(time.Second)
	assert.ErrorIs(t, stranger.Err(), archenet.ErrFull)

	assert.Equal(t, "memory:1", m.Server.AddressOf(m.player(1)))
	_, isOfOtherType := archenet.ProfileOf[string](m.Server, m.player(1))
	assert.False(t, isOfOtherType)
	var atLeave yardRank
	m.Server.OnLeave(func(p archenet.Player, _ error) { atLeave, _ = archenet.ProfileOf[yardRank](m.Server, p) })
	ann.Close()
	m.play(time.Second)
	assert.Equal(t, yardRank{3}, atLeave)
}

func TestAResumeTokenIsGoodOnceWithGraceForALostWelcome(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{ResumeWindow: 5 * time.Second}})
	ann := m.join("ann", "")
	first, id := ann.ResumeToken(), ann.Player()
	ann.Suspend()
	m.play(time.Second)
	require.Equal(t, "away ann", m.callsSince(2))

	unlucky := m.connect(archenet.ClientConfig{ResumeToken: first})
	require.NoError(t, m.RunUntil(time.Second, func() bool { return len(m.hookCalls) == 5 }))
	unlucky.Stalled = true
	back, kept := m.connect(archenet.ClientConfig{ResumeToken: first}), ""
	back.OnResumeToken(func(token string) { kept = token })
	m.await(back)
	require.Equal(t, id, back.Player())
	require.Equal(t, back.ResumeToken(), kept)

	for _, token := range []string{first, "AAAAAAAAAAAAAAAAAAAAAQ", "no token", kept[:10]} {
		assert.NotEqual(t, id, m.await(m.connect(archenet.ClientConfig{ResumeToken: token})).Player())
	}
	require.NoError(t, back.Err())
	back.Suspend()
	m.play(6 * time.Second)
	assert.NotEqual(t, id, m.await(m.connect(archenet.ClientConfig{ResumeToken: kept})).Player())
}

func TestATokenOutlivesAHandOverAndIsNoGoodToAnotherGame(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	ann := m.join("ann", "")
	ann.Stalled = true
	m.restart(m.game, m.handOver())
	other := m.connectWith(newYardGame(archenet.Version("2")), archenet.ClientConfig{ResumeToken: ann.ResumeToken()})
	m.play(time.Second)
	require.ErrorIs(t, other.Err(), archenet.ErrMismatch)
	back := m.await(m.connect(archenet.ClientConfig{ResumeToken: ann.ResumeToken()}))
	assert.Equal(t, ann.Player(), back.Player())
	m.requireRuns(back.Player(), back.SetInput)
}

func TestTheGameCanRefuseATakeoverAndAResume(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	var kinds []archenet.ReturnKind
	m.Server.OnReturn(func(r archenet.Return) error {
		kinds = append(kinds, r.Kind)
		return errors.New("not in a final, " + r.Player.Name)
	})
	ann := m.join("ann", "ann")
	for _, config := range []archenet.ClientConfig{{Token: []byte("ann")}, {ResumeToken: ann.ResumeToken()}} {
		c := m.connect(config)
		m.play(time.Second)
		assert.EqualError(t, c.Err(), "the server refused the player: not in a final, ann")
	}
	m.requireRuns(ann.Player(), ann.SetInput)

	ann.Shaper.SetOutage(true)
	m.play(12 * time.Second)
	ann.Shaper.SetOutage(false)
	m.play(3 * time.Second)
	assert.ErrorIs(t, ann.Err(), archenet.ErrRefused)
	assert.Empty(t, m.Server.Players())
	assert.Equal(t, []archenet.ReturnKind{archenet.ByAccount, archenet.ByToken, archenet.ByResume}, kinds)
}

func TestConfirmIsAskedOnlyOfThoseWhoWouldBeWelcomed(t *testing.T) {
	confirmed := 0
	m, err := nettest.New(runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{
		MaxPlayers: 1,
		SignIn: func(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
			return archenet.Admission{Confirm: func() error {
				confirmed++
				return map[string]error{"spent": errors.New("the ticket is spent")}[who.Room]
			}}, nil
		},
	}})
	require.NoError(t, err)
	for _, room := range []string{"spent", "first", "second"} {
		_, err := m.Join(archenet.ClientConfig{Room: room})
		require.NoError(t, errors.Join(err, m.Run(time.Second)))
	}
	assert.ErrorContains(t, m.Clients[0].Err(), "the ticket is spent")
	assert.NoError(t, m.Clients[1].Err())
	assert.ErrorIs(t, m.Clients[2].Err(), archenet.ErrFull)
	assert.Equal(t, 2, confirmed)
}

func TestLocalPlayersWithAccountsGetTheirPlacesBackAfterACrash(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	addLocal := func(c *yardClient, name, account string) *archenet.LocalPlayer[runner.Input] {
		local, err := c.AddLocalPlayer(name, []byte(account))
		require.NoError(t, err)
		m.play(time.Second)
		return local
	}
	crashed := m.join("ann", "ann")
	cat := addLocal(crashed, "cat", "cat")
	addLocal(crashed, "guest", "")
	cat.SetInput(runner.Input{Jump: true})
	m.play(time.Second)
	crashed.Stalled = true

	back := m.join("ann", "ann")
	assert.Len(t, m.Server.Players(), 2)
	assert.ErrorIs(t, addLocal(back, "twin", "ann").Err(), archenet.ErrRefused)
	catAgain := addLocal(back, "cat", "cat")
	require.Equal(t, cat.Player(), catAgain.Player())
	catAgain.SetInput(runner.Input{Jump: true})
	m.play(time.Second)
	m.requireRuns(catAgain.Player(), catAgain.SetInput)
	assert.EqualValues(t, 2, archenet.Get[runner.Tally](m.World, m.body(cat.Player())).Jumps)

	id, alone := catAgain.Player(), m.join("cat", "cat")
	m.requireRuns(id, alone.SetInput)
	assert.ErrorIs(t, catAgain.Err(), archenet.ErrTakenOver)
	assert.NoError(t, back.Err())
}

func TestASpectatorMaySignInToPlayButAPlayerNotToWatch(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{MaxPlayers: 1}})
	watching := m.await(m.connect(archenet.ClientConfig{Token: []byte("ann"), Spectator: true}))
	ann := m.join("ann", "ann")
	m.requireRuns(ann.Player(), ann.SetInput)
	assert.ErrorIs(t, watching.Err(), archenet.ErrTakenOver)

	for _, config := range []archenet.ClientConfig{{Token: []byte("ann")}, {ResumeToken: ann.ResumeToken()}} {
		config.Spectator = true
		watching = m.connect(config)
		m.play(time.Second)
		require.Error(t, watching.Err())
		m.requireRuns(ann.Player(), ann.SetInput)
	}
}

func TestIdleForCountsFromAPlayersLastDeed(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	ann := m.join("ann", "")
	for _, deed := range []func(){
		func() { ann.SetInput(runner.Input{X: 1}) },
		func() { ann.SetInput(runner.Input{X: 1, Jump: true}) },
		func() { mustSubmit(t, ann, askYard{}) },
		func() { require.NoError(t, archenet.Send(ann.Client.Client, yardNote{})) },
	} {
		deed()
		m.play(3 * time.Second)
		assert.InDelta(t, 3, m.Server.IdleFor(m.player(ann.Player())).Seconds(), 0.15)
	}
}

func TestNoSecretIsInALogARecordingOrASave(t *testing.T) {
	var log, recorded bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{Logger: logger}})
	recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	ann := m.join("ann")
	m.Play(time.Second)
	saved, err := m.Server.Save()
	require.NoError(t, errors.Join(err, recording.Close()))

	welcome, err := protocol.WelcomeCodec.Decode(ann.down[0].sent[transport.Stream][0])
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = saved.WriteTo(&file)
	require.NoError(t, err)
	_, content, err := save.Read(&file)
	require.NoError(t, err)
	hash := welcome.Resume.Hash()
	require.True(t, bytes.Contains(content, hash[:]))
	opened, err := replay.Open(bytes.NewReader(recorded.Bytes()))
	require.NoError(t, err)
	for i := range opened.Blocks() {
		block, err := opened.Block(i)
		require.NoError(t, err)
		content = append(content, block.Content...)
	}
	for _, secret := range []protocol.Secret{welcome.Resume, welcome.ResumeToken} {
		assert.False(t, bytes.Contains(content, secret[:]))
	}
	assert.Contains(t, log.String(), "ann")
	assert.NotContains(t, log.String(), ann.ResumeToken())
}
