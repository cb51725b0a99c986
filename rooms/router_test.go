package rooms_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

func TestOnlyOneWhoMayJoinOpensARoom(t *testing.T) {
	var asked []string
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{
		Admit: func(_ context.Context, who archenet.Applicant) error {
			asked = append(asked, "admit "+who.Name+" to "+who.Room)
			switch who.Name {
			case "banned":
				return errors.New("you are banned")
			case "bomb":
				panic("boom")
			}
			return nil
		},
		SignIn: func(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
			asked = append(asked, "sign in "+who.Name)
			if who.Name == "forger" {
				return archenet.Admission{}, errors.New("bad ticket")
			}
			return archenet.Admission{Account: who.Name, Confirm: func() error {
				asked = append(asked, "confirm "+who.Name)
				return nil
			}}, nil
		},
	}})
	for name, reason := range map[string]string{"banned": "you are banned", "bomb": "admission failed", "forger": "bad ticket"} {
		requireEnded(t, s.try(archenet.ClientConfig{Name: name, Room: "red"}), archenet.ErrRefused, reason)
	}
	assert.Empty(t, s.opened)
	assert.EqualValues(t, 3, s.Stats().Total.Ends["refused"])

	asked = nil
	s.requireMoves(s.try(archenet.ClientConfig{Name: "ann", Room: "red"}))
	s.try(archenet.ClientConfig{Name: "bob", Room: " red\n"})
	assert.Equal(t, []string{"admit ann to red", "sign in ann", "confirm ann", "admit bob to red", "sign in bob", "confirm bob"}, asked)
	assert.Equal(t, "ann", s.matches["red"].AccountOf(s.matches["red"].Players()[0]))
}

// fromAddress is a listener whose clients all seem to come from one place, which a test may change.
type fromAddress struct {
	transport.Listener
	address *string
}

type connFrom struct {
	transport.Conn
	address string
}

func (l fromAddress) Accept() (transport.Conn, bool) {
	conn, ok := l.Listener.Accept()
	return connFrom{conn, *l.address}, ok
}

func (c connFrom) RemoteAddress() string { return c.address }

func (s *site) connectFrom(address string) {
	s.network = transport.NewMemory(transport.Limits{})
	s.Accept(fromAddress{s.network, &address})
}

func TestTheAnswerThatOpenedARoomAdmitsNobodyElse(t *testing.T) {
	isSpent := false
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{Admit: func(context.Context, archenet.Applicant) error {
		if isSpent {
			return errors.New("that token was used")
		}
		isSpent = true
		return nil
	}}})
	s.connectFrom("192.0.2.1")
	s.join("red")
	requireEnded(t, s.try(archenet.ClientConfig{Room: "red"}), archenet.ErrRefused, "was used")
}

func TestRoomsAreLimitedInAllAndByAddress(t *testing.T) {
	s := newSite(t, rooms.Config{MaxRooms: 6, MaxRoomsPerAddress: 1})
	for i, step := range []struct{ address, refusal string }{
		{"192.0.2.1:1", ""}, {"[::ffff:192.0.2.1]:2", "this address has opened 1"}, {"192.0.2.2:1", ""},
		{"[2001:db8::1]:1", ""}, {"[2001:db8::2]:1", "this address has opened 1"}, {"[2001:db8:0:1::1]:1", ""},
		{"127.0.0.1:1", ""}, {"127.0.0.1:2", ""}, {"192.0.2.3:1", "no space for another room"},
	} {
		s.connectFrom(step.address)
		if p := s.try(archenet.ClientConfig{Room: fmt.Sprint(i)}); step.refusal == "" {
			require.NoError(t, p.Err(), step.address)
		} else {
			requireEnded(t, p, archenet.ErrFull, step.refusal)
		}
	}
	assert.Len(t, s.opened, 6)
	s.connectFrom("192.0.2.1:3")
	s.requireMoves(s.join("2"))
}

func TestARoomWhoseOpenerIsRefusedEndsAtOnce(t *testing.T) {
	s := newSite(t, rooms.Config{})
	world := ecs.NewWorld()
	client, err := archenet.NewClient(s.network.Dialer(nil), runner.NewGame(), &world, archenet.ClientConfig{Room: "red"})
	require.NoError(t, err)
	s.players = append(s.players, &player{Client: client})
	s.play(200 * time.Millisecond)
	assert.ErrorIs(t, client.Err(), archenet.ErrMismatch)
	assert.Empty(t, s.names())
}

func TestANameIsNeverAPathOrMarkup(t *testing.T) {
	s := newSite(t, rooms.Config{})
	for _, name := range []string{"..", "a/b", `a\b`, "<b>", `a"b`, "a b", "a\x00", "\x1b[2J", "café"} {
		requireEnded(t, s.try(archenet.ClientConfig{Room: name}), archenet.ErrRefused, "use only A to Z")
	}
	assert.Empty(t, s.opened)
	assert.ErrorContains(t, rooms.CheckName(strings.Repeat("a", 65)), "keep it to 64")
	assert.ErrorContains(t, rooms.CheckName(""), "empty")
	s.join(strings.Repeat("aZ0-_", 13)[:64])
}

func TestSilentConnectionsKeepNobodyOut(t *testing.T) {
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{MaxApplicants: 2, AdmitTimeout: 5 * time.Second}})
	first, second := s.network.Dialer(nil).Dial(), s.network.Dialer(nil).Dial()
	s.requireMoves(s.join("red"))
	s.play(2 * time.Second)
	first.Update(s.now)
	second.Update(s.now)
	assert.ErrorIs(t, protocol.ConnErr(first), archenet.ErrFull)
	assert.ErrorContains(t, protocol.ConnErr(second), "admission took more than 5s")
}

func FuzzFirstMessage(f *testing.F) {
	f.Add([]byte{})
	f.Add(protocol.HelloCodec.Encode(protocol.Hello{Name: "ann", Room: "red"}))
	f.Add(protocol.HelloCodec.Encode(protocol.Hello{Room: "../red"}))
	f.Add(protocol.HelloCodec.Encode(protocol.Hello{Room: "red", Match: protocol.Secret{1}}))
	f.Fuzz(func(t *testing.T, message []byte) {
		s := newSite(t, rooms.Config{})
		conn := s.network.Dialer(nil).Dial()
		if conn.Send(transport.Stream, message) != nil {
			return
		}
		s.play(5 * frame)
		conn.Update(s.now)
		require.Error(t, conn.Err(), "no message here describes the game")
		require.Empty(t, s.Rooms())
		require.Zero(t, s.Stats().Ends["panicked"])
		for _, name := range s.opened {
			require.Equal(t, url.PathEscape(name), name)
			require.NotContains(t, name, ".")
		}
	})
}
