package integration_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// The client here uses only the bit packer and docs/protocol.md, from which it also reads the game's schema.
func TestAClientWrittenFromTheProtocolsPageJoinsChatsPlaysAndResumes(t *testing.T) {
	type Input struct {
		X    float32 `net:"min=-1,max=1,step=0.125"`
		Jump bool    `net:"pulse"`
	}
	type Position struct {
		X float32 `net:"min=-512,max=512,step=0.01"`
	}
	type Say struct {
		Text string `net:"maxlen=200"`
	}
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Position](game)
	archenet.Message[Say](game)
	m, err := nettest.New(game, nettest.Config{Server: archenet.ServerConfig{Level: "yard", Seed: 77, FirstTick: 600}})
	require.NoError(t, err)
	body := m.World.NewEntity()
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, body) })
	archenet.OnPlayerMessage(m.Server, func(p archenet.Player, say Say) {
		require.NoError(t, archenet.SendTo(m.Server, Say{p.Name + ": " + say.Text}, p))
	})

	var conn transport.Conn
	var w wire.Writer
	put := func(raw string) {
		for _, b := range []byte(raw) {
			w.Bits(uint64(b), 8)
		}
	}
	putText := func(text string) { w.Uvarint(uint64(len(text))); put(text) }
	get := func(r *wire.Reader, length uint64) (raw string) {
		for range length {
			raw += string([]byte{byte(r.Bits(8))})
		}
		return raw
	}
	send := func(lane transport.Lane) {
		require.NoError(t, conn.Send(lane, w.Bytes()))
		w.Reset()
	}
	next := func(kind byte) *wire.Reader {
		var packet []byte
		require.NoError(t, m.RunUntil(time.Second, func() bool {
			conn.Update(m.Now())
			_, packet, _ = conn.Receive()
			return len(packet) > 0 && packet[0] == kind
		}), "the connection: %v", conn.Err())
		return wire.NewReader(packet[1:])
	}
	hello := func(matchAndSecret string, run uint64, facts []string) *wire.Reader {
		conn = m.Network.Dialer(nil).Dial()
		put("\x04\x02\x00")
		w.Bool(false)
		put(matchAndSecret)
		w.Bool(false)
		w.Uvarint(run)
		w.Uvarint(0)
		put(string(make([]byte, 16)))
		putText("ann")
		putText("")
		putText("")
		w.Uvarint(uint64(len(facts)))
		for _, line := range facts {
			putText(strings.TrimSpace(line[:38]))
			putText(line[39:])
		}
		send(transport.Stream)
		return next(5)
	}
	requireEcho := func() {
		r := next(2)
		require.Equal(t, []any{uint64(0), uint64(1), "ann: hi"}, []any{r.Gamma(), r.Uvarint(), get(r, r.Uvarint())})
	}

	page, err := os.ReadFile("../docs/protocol.md")
	require.NoError(t, err)
	facts, _, _ := strings.Cut(string(page[strings.Index(string(page), "version   "):]), "\n```")
	r := hello(string(make([]byte, 32)), 0, strings.Split(facts, "\n"))
	require.EqualValues(t, 1, r.Uvarint())
	matchAndSecret := get(r, 32)
	get(r, 16)
	run := r.Uvarint()
	require.Equal(t, []any{false, uint64(0), uint64(0)}, []any{r.Bool(), r.Uvarint(), r.Uvarint()})
	require.Equal(t, []uint64{77, 30000, 1000, 0, 10000, 0}, []uint64{r.Uvarint(), r.Bits(27), r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Uvarint()})
	require.Equal(t, []any{int64(600), "yard"}, []any{r.Varint(), get(r, r.Uvarint())})

	put("\x02")
	w.Gamma(0)
	w.Uvarint(1)
	putText("hi")
	send(transport.Stream)
	requireEcho()
	put("\x07\x00\x00\x00")
	send(transport.Stream)
	next(0)

	put("\x01\x01\x00")
	w.Uvarint(0) // an ack of nothing
	w.Bool(false)
	w.Bool(false) // and no claim
	w.Bool(true)
	w.Bits(uint64(m.Server.Tick()+1), 16)
	w.Gamma(0)
	w.Bool(true) // one change: X is 0.5
	w.Gamma(0)
	w.Bool(true)
	w.Bits(12, 5)
	w.Bool(false)
	w.Uvarint(1) // one press: Jump
	w.Gamma(1)
	w.Gamma(0)
	w.Uvarint(0)
	w.Bool(false) // no times
	w.Bool(true)
	send(transport.Datagram)
	require.NoError(t, m.Step())
	require.Equal(t, Input{X: 0.5, Jump: true}, *archenet.Get[Input](m.World, body))

	require.EqualValues(t, 1, hello(matchAndSecret, run, strings.Split(facts, "\n")).Uvarint())
	requireEcho() // no receipt covered it
}
