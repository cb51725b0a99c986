package integration_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func TestAdmissionSeesTheTokenAndNameAndItsRefusalReachesTheClient(t *testing.T) {
	var asked []archenet.Applicant
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{Admit: func(_ context.Context, a archenet.Applicant) error {
		asked = append(asked, a)
		if string(a.Token) != "ticket" {
			return errors.New("no ticket")
		}
		return nil
	}}})
	l.awaitState(l.invite(archenet.ClientConfig{Name: "ann", Token: []byte("ticket")}), archenet.Playing)
	bob := l.invite(archenet.ClientConfig{Name: "bob", Token: []byte("forged"), Spectator: true})
	l.awaitState(bob, archenet.Closed)

	require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "no ticket"}, bob.Err())
	require.Equal(t, archenet.Applicant{Name: "bob", Token: []byte("forged"), Spectator: true, Address: "memory:1"}, asked[1])
	require.Equal(t, []string{"join ann", "ready ann"}, l.story)
	require.Equal(t, map[string]int64{"refused": 1}, l.Server.Stats().Ends)
}

// lobbyWithSlowHook is a lobby whose admission hook runs on its own goroutine, as it does outside nettest.
func lobbyWithSlowHook(t *testing.T, config archenet.ServerConfig) *lobby {
	l := newLobby(t, nettest.Config{})
	require.NoError(t, l.Server.Close())
	var err error
	l.Server, err = archenet.NewServer(l.game, l.World, config)
	require.NoError(t, err)
	return l
}

func TestTheTickRunsOnWhileAdmissionThinksAndTheDeadlineRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cancelled atomic.Bool
		allow := make(chan struct{})
		l := lobbyWithSlowHook(t, archenet.ServerConfig{AdmitTimeout: 2 * time.Second, Admit: func(ctx context.Context, a archenet.Applicant) error {
			if a.Name == "ann" {
				<-allow
			} else {
				<-ctx.Done()
				cancelled.Store(true)
			}
			return nil
		}})
		ann, bob := l.invite(archenet.ClientConfig{Name: "ann"}), l.invite(archenet.ClientConfig{Name: "bob"})
		l.Play(time.Second)
		require.EqualValues(t, 60, l.Server.Tick())
		require.Equal(t, archenet.Connecting, ann.State())

		close(allow)
		synctest.Wait()
		l.Play(1100 * time.Millisecond)
		synctest.Wait()
		require.Equal(t, archenet.Playing, ann.State())
		require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "admission took more than 2s"}, bob.Err())
		require.True(t, cancelled.Load())
		l.Play(time.Second)
		require.Len(t, l.Server.Players(), 1, "a yes after the deadline admits nobody")
	})
}

func TestAPanicInAdmissionRefusesOnlyThatClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		l := lobbyWithSlowHook(t, archenet.ServerConfig{
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
			Admit:  func(_ context.Context, a archenet.Applicant) error { _ = a.Token[0]; return nil },
		})
		ann, bob := l.invite(archenet.ClientConfig{Token: []byte{1}}), l.invite(archenet.ClientConfig{})
		l.await(func() bool { synctest.Wait(); return ann.State() == archenet.Playing && bob.Err() != nil })
		require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "admission failed"}, bob.Err())
		require.Contains(t, log.String(), "index out of range")
	})
}

func TestLeavingAndComingBackCannotPileUpAdmissionHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		release := make(chan struct{})
		l := lobbyWithSlowHook(t, archenet.ServerConfig{MaxApplicants: 3, Admit: func(context.Context, archenet.Applicant) error {
			running.Add(1)
			<-release
			return nil
		}})
		for range 10 {
			g := l.invite(archenet.ClientConfig{})
			l.Play(50 * time.Millisecond)
			g.Close()
			l.Play(50 * time.Millisecond)
		}
		close(release)
		synctest.Wait()
		require.EqualValues(t, 3, running.Load())
		require.EqualValues(t, 7, l.Server.Stats().Ends["full"])
		ann := l.invite(archenet.ClientConfig{})
		l.await(func() bool { synctest.Wait(); return ann.State() == archenet.Playing })
	})
}

func TestThePlayerLimitCountsThoseWhoAreAwayAndFreesALeaversPlace(t *testing.T) {
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{MaxPlayers: 2}})
	ann := l.enter("ann")
	bob, cat := l.invite(archenet.ClientConfig{Name: "bob"}), l.invite(archenet.ClientConfig{Name: "cat"})
	l.awaitState(bob, archenet.Playing)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrFull, Reason: "it holds 2 players"}, cat.Err())

	ann.Shaper.SetOutage(true)
	l.await(func() bool { return slices.Contains(l.story, "away ann") })
	dan := l.invite(archenet.ClientConfig{Name: "dan"})
	l.awaitState(dan, archenet.Closed)
	require.ErrorIs(t, dan.Err(), archenet.ErrFull)
	ann.Shaper.SetOutage(false)
	l.awaitState(ann, archenet.Playing)

	bob.Close()
	l.requireEnd(bob, "bob", archenet.ErrLeft)
	l.enter("eve")
	require.Equal(t, map[string]int64{"full": 2, "left": 1}, l.Server.Stats().Ends)
}

func TestConnectionsThatNeverSayHelloGiveWayToPlayers(t *testing.T) {
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{MaxApplicants: 4, AdmitTimeout: 10 * time.Second}})
	var idlers []transport.Conn
	for range 4 {
		idlers = append(idlers, l.stranger())
	}
	began := l.Elapsed()
	l.enter("ann")
	require.Less(t, l.Elapsed()-began, 3*time.Second)
	require.Equal(t, transport.Goodbye{Code: 4, Reason: "those who are joining are over MaxApplicants, 4"}, l.goodbyeTo(idlers[0]))
	require.Equal(t, transport.Goodbye{Code: 3, Reason: "admission took more than 10s"}, l.goodbyeTo(idlers[1]))
	require.Equal(t, map[string]int64{"full": 1, "refused": 3}, l.Server.Stats().Ends)
}

func TestABadHelloIsRefusedWithItsFault(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	hello := l.enter("ann").up[0].sent[transport.Stream][0]
	for _, bad := range []struct {
		hello  []byte
		code   uint8
		reason string
	}{
		{[]byte{4, 7, 0, 0xff}, 2, "the client speaks protocol version 7, and the server version 2"},
		{nil, 6, "the first message is not a hello"},
		{[]byte{7, 0}, 6, "the first message is not a hello"},
		{hello[:len(hello)/2], 6, "a bad hello"},
		{append(slices.Clone(hello), 0), 6, "bytes after the end"},
	} {
		goodbye := l.goodbyeTo(l.stranger(bad.hello))
		require.Equal(t, bad.code, goodbye.Code, bad.reason)
		require.Contains(t, goodbye.Reason, bad.reason)
	}
	require.Len(t, l.Server.Players(), 1)
}

func TestAnotherVersionOfTheGameIsRefusedByName(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	l.game = lobbyGame(archenet.Version("two"))
	ann := l.invite(archenet.ClientConfig{})
	l.awaitState(ann, archenet.Closed)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrMismatch, Reason: `version is "" on the server, but "two" on the client`}, ann.Err())
}

func TestAHelloOverMaxMessageFailsAtOnceAndSaysSo(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.invite(archenet.ClientConfig{Limits: transport.Limits{MaxMessage: 100}})
	require.NoError(t, l.Step())
	require.ErrorIs(t, ann.Err(), transport.ErrLimit)
	require.ErrorContains(t, ann.Err(), "the hello")
}

func TestControlCharactersInNamesAndReasonsReachNeitherTheGameNorTheLog(t *testing.T) {
	var logged []string
	record := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		logged = append(logged, a.Value.String())
		return a
	}}
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(new(bytes.Buffer), record))}})
	ann, bob := l.enter("Zoë\x1b[2J\n\u202e\xff"), l.enter(strings.Repeat("\a", 100))
	annName, bobName := "Zoë\ufffd[2J\ufffd\ufffd\ufffd", strings.Repeat("\ufffd", 21)
	require.Equal(t, []archenet.Player{{ID: 1, Name: annName}, {ID: 2, Name: bobName}}, l.Server.Players())

	l.Server.Kick(l.players[annName], "bye\r\n\x1b")
	require.EqualError(t, l.requireEnd(ann, annName, archenet.ErrKicked), "the player was kicked: bye\ufffd\ufffd\ufffd")
	// Nor can a client claim to have been kicked.
	bob.up[0].Close(transport.Goodbye{Code: 5, Reason: "\x9b\x00"})
	l.Play(time.Second)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrLeft, Reason: "\ufffd\ufffd"}, l.ends[bobName])
	require.Contains(t, logged, annName)
	for _, text := range logged {
		require.Equal(t, archenet.PlainText(text), text)
	}
}

func TestAClientWithNoServerGivesUpAndSaysSo(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: transport.Link{Loss: 1}})
	ann := l.invite(archenet.ClientConfig{})
	l.awaitState(ann, archenet.Closed)
	require.ErrorIs(t, ann.Err(), transport.ErrNoAnswer)
}
