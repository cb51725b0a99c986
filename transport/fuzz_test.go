package transport

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/internal/seal"
	"github.com/archenet/archenet/transport/internal/socket"
)

// recorder is a socket that sends nothing anywhere.
type recorder struct {
	mu    sync.Mutex
	bytes map[socket.Path]int
}

func (r *recorder) Close() error { return nil }

func (r *recorder) Send(data []byte, to socket.Path) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bytes[to] += len(data)
	return true
}

func newRecorder() *recorder { return &recorder{bytes: map[socket.Path]int{}} }

// offlineListener is fed by calls to route.
func offlineListener(t testing.TB, limits Limits) (*KCPListener, *recorder) {
	l, err := ListenKCP("127.0.0.1:0", KCPConfig{Limits: limits})
	require.NoError(t, err)
	require.NoError(t, l.socket.Close())
	sent := newRecorder()
	l.socket = sent
	return l, sent
}

func host(n byte) socket.Path {
	return socket.Path{Remote: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, n}), 9)}
}

// kcpPush is the first segment of a conversation.
func kcpPush(data []byte) []byte {
	header := make([]byte, 24)
	header[0], header[4], header[6], header[20], header[21] = 1, 81, 128, byte(len(data)), byte(len(data)>>8)
	return append(header, data...)
}

func returnCookie(l *KCPListener, id uint64, from socket.Path, tls []byte) {
	p := packet.Packet{Type: packet.Handshake, ID: id, Cookie: l.cookies.Make(time.Now(), id, from.Remote), Body: kcpPush(tls)}
	l.route(p.Append(nil), from)
}

func TestOneHostCannotHoldEveryHandshake(t *testing.T) {
	l, _ := offlineListener(t, Limits{Handshakes: 4})
	defer l.Close()
	held := func() (hosts []byte) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, h := range l.handshakes.byID {
			hosts = append(hosts, h.path.Remote.Addr().As4()[3])
		}
		return slices.Sorted(slices.Values(hosts))
	}
	for id := range uint64(10) {
		returnCookie(l, id, host(1), []byte{22})
	}
	assert.Equal(t, []byte{1, 1, 1, 1}, held())
	assert.EqualValues(t, 6, l.Stats().Drops["handshake_limit"])
	for id := range uint64(10) {
		returnCookie(l, 10+id, host(2), []byte{22})
	}
	assert.Equal(t, []byte{1, 1, 2, 2}, held())
}

func FuzzListener(f *testing.F) {
	f.Add((&packet.Packet{Type: packet.Hello, Version: 1}).Append(nil))
	f.Add((&packet.Packet{Type: packet.Handshake, Body: kcpPush([]byte{22})}).Append(nil))
	f.Add([]byte{22, 3, 1, 0, 6, 1, 0, 0, 2, 3, 3})
	l, sent := offlineListener(f, Limits{ConnectTimeout: time.Millisecond})
	defer l.Close()
	f.Fuzz(func(t *testing.T, data []byte) {
		clear(sent.bytes)
		l.pacer = handshake.NewPacer() // so that no input times out waiting for its turn
		l.route(slices.Clone(data), host(1))
		require.LessOrEqual(t, sent.bytes[host(1)], len(data))
		require.Zero(t, l.Stats().Handshakes)

		returnCookie(l, 1, host(1), data)
		l.background.Wait()
		require.Zero(t, l.Stats().Handshakes)
	})
}

// The input is packets that a peer with the keys might seal, each behind its type, length and source.
func FuzzSealedPackets(f *testing.F) {
	f.Add(slices.Concat([]byte{byte(packet.Stream), 26, 0}, kcpPush([]byte{1, 'x'}), []byte{byte(packet.Goodbye), 1, 0, 7}))
	f.Add([]byte{byte(packet.Datagram), 1, 1, 'x', byte(packet.Response), 8, 1, 0, 0, 0, 0, 0, 0, 0, 0, byte(packet.GoodbyeAck), 0, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		sent := newRecorder()
		c := &kcpConn{role: peer.Server, socket: sent, path: host(0), release: func() {}}
		c.lockedState = lockedState{new(sync.Mutex), peer.New(peer.Limits{MaxMessage: 100}, peer.Server, new(peer.Counters), "")}
		c.setKeys(1, seal.Secret{1}, seal.Secret{2})
		defer c.change(func() { c.state.End(ErrClosed) })
		require.NoError(t, c.Send(Stream, []byte("hello")))
		sealer := seal.NewSealer(seal.Secret{2}, 1)
		for len(input) >= 3 {
			size := min(int(input[1]), len(input)-3)
			data, _ := sealer.Seal(nil, packet.Type(input[0]), input[3:3+size])
			if p, ok := packet.Parse(data); ok && p.Type.Sealed() {
				c.change(func() { c.handlePacket(data, &p, host(input[2]%2)) })
			}
			for lane, data, ok := c.Receive(); ok; lane, data, ok = c.Receive() {
				require.True(t, lane == Datagram || len(data) <= 100)
			}
			input = input[3+size:]
		}
		c.change(func() { assert.Equal(t, host(0), c.path, "it moved to an address that never answered") })
	})
}

func FuzzAddress(f *testing.F) {
	f.Add("[::1]:7777#000102030405060708090A0B0C0D0E0F")
	f.Add(":1")
	f.Fuzz(func(t *testing.T, address string) {
		parsed, err := parseAddress(address)
		if err != nil {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl))
			return
		}
		again, err := parseAddress(strings.TrimSuffix(parsed.String()+"#"+parsed.fingerprint, "#"))
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.False(t, strings.ContainsFunc(parsed.String(), unicode.IsControl))
	})
}

func FuzzPublicHost(f *testing.F) {
	f.Add("[::1]:7777")
	f.Add(" 'play.example.com' ")
	f.Fuzz(func(t *testing.T, text string) {
		public, err := parsePublicHost(text)
		if err != nil {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl))
			return
		}
		_, err = parseAddress(joinAddress(host(1).Remote, public, ""))
		require.NoError(t, err, "the server would give an address that cannot be dialled")
	})
}

func FuzzIdentity(f *testing.F) {
	sample, err := identityFromSeed(make([]byte, 32))
	require.NoError(f, err)
	f.Add(sample.text())
	f.Fuzz(func(t *testing.T, text string) {
		if identity, err := parseIdentity([]byte(text)); err == nil {
			require.Equal(t, sample.Fingerprint(), identity.Fingerprint(), "a changed key passed for whole")
		} else {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl))
		}
	})
}
