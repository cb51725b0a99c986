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
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{Admit: func(_ context.Context, a archenet.Applicant) error {
		asked = append(asked, a)
		if string(a.Token) != "ticket" {
			return errors.New("no ticket")
		}
		return nil
	}}})
	m.awaitState(m.connect(archenet.ClientConfig{Name: "ann", Token: []byte("ticket")}), archenet.Playing)
	bob := m.connect(archenet.ClientConfig{Name: "bob", Token: []byte("forged"), Spectator: true})
	m.awaitState(bob, archenet.Closed)

	require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "no ticket"}, bob.Err())
	require.Equal(t, archenet.Applicant{Name: "bob", Token: []byte("forged"), Spectator: true, Address: "memory:1"}, asked[1])
	require.Equal(t, []string{"join ann", "ready ann"}, m.hookCalls)
	require.Equal(t, map[string]int64{"refused": 1}, m.Server.Stats().Ends)
}

// matchWithAsyncAdmission is a match whose admission hook runs on its own goroutine, as it does outside nettest.
func matchWithAsyncAdmission(t *testing.T, config archenet.ServerConfig) *tappedMatch {
	m := newTappedMatch(t, nettest.Config{})
	require.NoError(t, m.Server.Close())
	var err error
	m.Server, err = archenet.NewServer(m.game, m.World, config)
	require.NoError(t, err)
	return m
}

func TestTicksGoOnDuringASlowAdmissionAndItsDeadlineRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cancelled atomic.Bool
		allow := make(chan struct{})
		m := matchWithAsyncAdmission(t, archenet.ServerConfig{AdmitTimeout: 2 * time.Second, Admit: func(ctx context.Context, a archenet.Applicant) error {
			if a.Name == "ann" {
				<-allow
			} else {
				<-ctx.Done()
				cancelled.Store(true)
			}
			return nil
		}})
		ann, bob := m.connect(archenet.ClientConfig{Name: "ann"}), m.connect(archenet.ClientConfig{Name: "bob"})
		m.Play(time.Second)
		require.EqualValues(t, 60, m.Server.Tick())
		require.Equal(t, archenet.Connecting, ann.State())

		close(allow)
		synctest.Wait()
		m.Play(1100 * time.Millisecond)
		synctest.Wait()
		require.Equal(t, archenet.Playing, ann.State())
		require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "admission took more than 2s"}, bob.Err())
		require.True(t, cancelled.Load())
		m.Play(time.Second)
		require.Len(t, m.Server.Players(), 1, "a yes after the deadline admits nobody")
	})
}

func TestAPanicInAdmissionRefusesOnlyThatClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		m := matchWithAsyncAdmission(t, archenet.ServerConfig{
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
			Admit:  func(_ context.Context, a archenet.Applicant) error { _ = a.Token[0]; return nil },
		})
		ann, bob := m.connect(archenet.ClientConfig{Token: []byte{1}}), m.connect(archenet.ClientConfig{})
		m.await(func() bool { synctest.Wait(); return ann.State() == archenet.Playing && bob.Err() != nil })
		require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "admission failed"}, bob.Err())
		require.Contains(t, log.String(), "index out of range")
	})
}

func TestLeavingAndComingBackCannotPileUpAdmissionHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		release := make(chan struct{})
		m := matchWithAsyncAdmission(t, archenet.ServerConfig{MaxApplicants: 3, Admit: func(context.Context, archenet.Applicant) error {
			running.Add(1)
			<-release
			return nil
		}})
		for range 10 {
			c := m.connect(archenet.ClientConfig{})
			m.Play(50 * time.Millisecond)
			c.Close()
			m.Play(50 * time.Millisecond)
		}
		close(release)
		synctest.Wait()
		require.EqualValues(t, 3, running.Load())
		require.EqualValues(t, 7, m.Server.Stats().Ends["full"])
		ann := m.connect(archenet.ClientConfig{})
		m.await(func() bool { synctest.Wait(); return ann.State() == archenet.Playing })
	})
}

func TestThePlayerLimitCountsThoseWhoAreAwayAndFreesALeaversPlace(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxPlayers: 2}})
	ann := m.join("ann")
	bob, cat := m.connect(archenet.ClientConfig{Name: "bob"}), m.connect(archenet.ClientConfig{Name: "cat"})
	m.awaitState(bob, archenet.Playing)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrFull, Reason: "it holds 2 players"}, cat.Err())

	ann.Shaper.SetOutage(true)
	m.await(func() bool { return slices.Contains(m.hookCalls, "away ann") })
	dan := m.connect(archenet.ClientConfig{Name: "dan"})
	m.awaitState(dan, archenet.Closed)
	require.ErrorIs(t, dan.Err(), archenet.ErrFull)
	ann.Shaper.SetOutage(false)
	m.awaitState(ann, archenet.Playing)

	bob.Close()
	m.requireEnd(bob, "bob", archenet.ErrLeft)
	m.join("eve")
	require.Equal(t, map[string]int64{"full": 2, "left": 1}, m.Server.Stats().Ends)
}

func TestConnectionsThatNeverSayHelloGiveWayToPlayers(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxApplicants: 4, AdmitTimeout: 10 * time.Second}})
	var idlers []transport.Conn
	for range 4 {
		idlers = append(idlers, m.dialRaw())
	}
	began := m.Elapsed()
	m.join("ann")
	require.Less(t, m.Elapsed()-began, 3*time.Second)
	require.Equal(t, transport.Goodbye{Code: 4, Reason: "those who are joining are over MaxApplicants, 4"}, m.awaitGoodbye(idlers[0]))
	require.Equal(t, transport.Goodbye{Code: 3, Reason: "admission took more than 10s"}, m.awaitGoodbye(idlers[1]))
	require.Equal(t, map[string]int64{"full": 1, "refused": 3}, m.Server.Stats().Ends)
}

func TestABadHelloIsRefusedWithItsFault(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	hello := m.join("ann").up[0].sent[transport.Stream][0]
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
		goodbye := m.awaitGoodbye(m.dialRaw(bad.hello))
		require.Equal(t, bad.code, goodbye.Code, bad.reason)
		require.Contains(t, goodbye.Reason, bad.reason)
	}
	require.Len(t, m.Server.Players(), 1)
}

func TestAnotherVersionOfTheGameIsRefusedByName(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	m.game = newMessagingGame(archenet.Version("two"))
	ann := m.connect(archenet.ClientConfig{})
	m.awaitState(ann, archenet.Closed)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrMismatch, Reason: `version is "" on the server, but "two" on the client`}, ann.Err())
}

func TestAHelloOverMaxMessageFailsAtOnceAndSaysSo(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.connect(archenet.ClientConfig{Limits: transport.Limits{MaxMessage: 100}})
	require.NoError(t, m.Step())
	require.ErrorIs(t, ann.Err(), transport.ErrLimit)
	require.ErrorContains(t, ann.Err(), "the hello")
}

func TestControlCharactersInNamesAndReasonsReachNeitherTheGameNorTheLog(t *testing.T) {
	var logged []string
	record := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		logged = append(logged, a.Value.String())
		return a
	}}
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(new(bytes.Buffer), record))}})
	ann, bob := m.join("Zoë\x1b[2J\n\u202e\xff"), m.join(strings.Repeat("\a", 100))
	annName, bobName := "Zoë\ufffd[2J\ufffd\ufffd\ufffd", strings.Repeat("\ufffd", 21)
	require.Equal(t, []archenet.Player{{ID: 1, Name: annName}, {ID: 2, Name: bobName}}, m.Server.Players())

	m.Server.Kick(m.players[annName], "bye\r\n\x1b")
	require.EqualError(t, m.requireEnd(ann, annName, archenet.ErrKicked), "the player was kicked: bye\ufffd\ufffd\ufffd")
	// Nor can a client claim to have been kicked.
	bob.up[0].Close(transport.Goodbye{Code: 5, Reason: "\x9b\x00"})
	m.Play(time.Second)
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrLeft, Reason: "\ufffd\ufffd"}, m.leaveErrors[bobName])
	require.Contains(t, logged, annName)
	for _, text := range logged {
		require.Equal(t, archenet.PlainText(text), text)
	}
}

func TestAClientWithNoServerGivesUpAndSaysSo(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: transport.Link{Loss: 1}})
	ann := m.connect(archenet.ClientConfig{})
	m.awaitState(ann, archenet.Closed)
	require.ErrorIs(t, ann.Err(), transport.ErrNoAnswer)
}
