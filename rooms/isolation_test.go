package rooms_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

func TestAPanicEndsOneRoomAndCostsTheOthersNoTick(t *testing.T) {
	for where, arm := range map[string]func(*match){
		"a hook": func(m *match) {
			archenet.OnPlayerMessage(m.server, func(archenet.Player, Note) { panic("the secret\x1b") })
		},
		"a query, with the world locked": func(m *match) {
			m.room.OnUpdate(func(time.Time) {
				generic.NewFilter1[runner.Position]().Query(m.world)
				panic("the secret\x1b")
			})
		},
		"every hook": func(m *match) {
			m.room.OnUpdate(func(time.Time) { panic("the secret\x1b") })
			m.OnLeave(func(archenet.Player, error) { panic("again") })
			m.room.OnEnd(func(error) { panic("and again") })
		},
	} {
		t.Run(where, func(t *testing.T) {
			var log strings.Builder
			s := newSite(t, rooms.Config{Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
			before, victim, bystander, after := s.join("a"), s.join("doomed"), s.join("doomed"), s.join("b")
			var ended error
			arm(s.matches["doomed"])
			s.matches["doomed"].room.OnEnd(func(err error) { ended = err })
			a, b := s.matches["a"].Tick(), s.matches["b"].Tick()
			require.NoError(t, archenet.Send(victim.Client, Note{}))
			s.play(time.Second)

			assert.EqualValues(t, []int64{a + 50, b + 50}, []int64{s.matches["a"].Tick(), s.matches["b"].Tick()})
			for _, p := range []*player{victim, bystander} {
				assert.EqualError(t, p.Err(), "the server shut down: the room crashed")
			}
			assert.EqualError(t, ended, "rooms: the room panicked: the secret\uFFFD")
			assert.Contains(t, log.String(), "isolation_test.go", "the log has the stack")
			assert.EqualValues(t, 1, s.Stats().Ends["panicked"])
			s.requireMoves(before)
			s.requireMoves(after)
			s.requireMoves(s.join("doomed"))
		})
	}
}

// tap keeps all that a client is sent.
type tap struct {
	transport.Dialer
	received *[]byte
}

type tappedConn struct {
	transport.Conn
	received *[]byte
}

func (t tap) Dial() transport.Conn { return tappedConn{t.Dialer.Dial(), t.received} }

func (c tappedConn) Receive() (transport.Lane, []byte, bool) {
	lane, data, ok := c.Conn.Receive()
	*c.received = append(*c.received, data...)
	return lane, data, ok
}

// countAtAnyBit counts a text in packed data, where it need not start on a byte.
func countAtAnyBit(data []byte, text string) (count int) {
	reversed, wanted := slices.Clone(data), []byte(text)
	slices.Reverse(reversed)
	slices.Reverse(wanted)
	bits := new(big.Int).SetBytes(reversed)
	for range 8 {
		count += bytes.Count(bits.Bytes(), wanted)
		bits.Rsh(bits, 1)
	}
	return count
}

func TestNoByteOfOneRoomReachesAnothersClient(t *testing.T) {
	s := newSite(t, rooms.Config{MaxRooms: 3, EmptyTimeout: time.Second})
	kinds := []string{"level", "state", "message"}
	s.before = func(room *rooms.Room) error {
		room.Config.Level = "level of " + room.Name()
		return nil
	}
	s.after = func(m *match) {
		labels := generic.NewMap1[Label](m.world)
		m.OnJoin(func(p archenet.Player) { m.Own(p, labels.NewWith(&Label{"state of " + m.room.Name()})) })
		m.room.OnUpdate(func(time.Time) { require.NoError(t, archenet.Broadcast(m.server, Note{"message of " + m.room.Name()})) })
	}

	// Three rooms run at a time, on bad links with an outage, and later ones take the slots of earlier ones.
	var heard [6][2][]byte
	nameOf := func(room int) string { return fmt.Sprint("room-", room) }
	for first := 0; first < len(heard); first += 3 {
		s.players = nil
		for i := range 6 {
			room := first + i%3
			world, shaper := ecs.NewWorld(), transport.NewShaper(nettest.Poor, uint64(i))
			client, err := archenet.NewClient(tap{s.network.Dialer(shaper), &heard[room][i/3]}, s.game, &world, archenet.ClientConfig{Room: nameOf(room)})
			require.NoError(t, err)
			s.players = append(s.players, &player{client, &world, shaper})
		}
		s.play(3 * time.Second)
		for _, outage := range []bool{true, false} {
			for _, p := range s.players[:3] {
				p.shaper.SetOutage(outage)
			}
			s.play(5 * time.Second)
		}
		for _, p := range s.players {
			s.requireMoves(p)
			p.shaper.SetLink(nettest.LAN)
			p.Close()
		}
		s.until(time.Minute, func() bool { return len(s.Rooms()) == 0 })
	}

	for own := range heard {
		for _, received := range heard[own] {
			for other := range heard {
				for _, kind := range kinds {
					text := kind + " of " + nameOf(other)
					assert.Equal(t, own == other, countAtAnyBit(received, text) > 0, "%q in room %d", text, own)
				}
			}
		}
	}
}
