//go:build !js

package ws

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/peer"
)

func TestMain(m *testing.M) { conformance.Main(m) }

func network(t *testing.T, config Config) conformance.Network {
	server := httptest.NewUnstartedServer(nil)
	config.URL = "ws://" + server.Listener.Addr().String()
	listener := NewListener(config)
	server.Config.Handler = listener
	server.Start()
	t.Cleanup(server.Close)
	return conformance.Network{Listener: listener, Dialer: func(shaper *transport.Shaper) transport.Dialer {
		return Dialer(listener.Address(), Config{Limits: config.Limits, Shaper: shaper})
	}}
}

func match(t *testing.T, config Config) *conformance.Match {
	return conformance.NewMatch(t, network(t, config))
}

// rawDial opens a WebSocket that the test drives by hand.
func rawDial(t *testing.T, m *conformance.Match, origin string) (*websocket.Conn, int) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}
	conn, response, err := websocket.Dial(t.Context(), m.Listener.Address(), options)
	require.NotNil(t, response, "%v", err)
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

func rawJoin(t *testing.T, m *conformance.Match) (*websocket.Conn, *conformance.Endpoint) {
	before := len(m.Servers)
	conn, _ := rawDial(t, m, "")
	require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, []byte{byte(hello), 1, 0}))
	m.Until("it is accepted", func() bool { return len(m.Servers) > before })
	return conn, m.Servers[before]
}

func TestWebSocketConforms(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, limits transport.Limits) conformance.Network {
		return network(t, Config{Limits: limits})
	})
}

func TestOnlyListedOriginsAndTheServersOwnGetIn(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Origins: []string{"*.example.com"}})
	for origin, want := range map[string]int{
		"http" + strings.TrimPrefix(m.Listener.Address(), "ws"): http.StatusSwitchingProtocols,
		"https://play.example.com":                              http.StatusSwitchingProtocols,
		"https://example.com.example.net":                       http.StatusForbidden,
		"null":                                                  http.StatusForbidden,
	} {
		_, status := rawDial(t, m, origin)
		assert.Equal(t, want, status, origin)
	}
	m.Until("both are counted", func() bool { return m.Drops("origin") == 2 })
	assert.PanicsWithValue(t, `ws: Config.Origins has "[", which is not a pattern for path.Match: write it like "*.example.com"`,
		func() { NewListener(Config{Origins: []string{"["}}) })
}

func TestBadMessageDropsThatClientOnlyAndSaysWhy(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	client, server := m.Join(nil)
	for name, message := range map[string][]byte{
		"text":               {byte(ping)},
		"empty":              {},
		"unknown kind":       {99},
		"second hello":       {byte(hello), 1, 0},
		"oversized":          append([]byte{byte(stream)}, make([]byte, 1<<20)...),
		"oversized datagram": append([]byte{byte(datagram)}, make([]byte, transport.MaxDatagram+1)...),
		"huge length":        binary.AppendUvarint([]byte{byte(stream)}, 1<<31),
		"false echo":         {byte(echo), 9, 0, 0, 0, 0, 0, 0, 0},
		"false credit":       {byte(echo), 0, 0, 0, 0, 9, 0, 0, 0},
	} {
		conn, end := rawJoin(t, m)
		messageType := websocket.MessageBinary
		if name == "text" {
			messageType = websocket.MessageText
		}
		require.NoError(t, conn.Write(t.Context(), messageType, message))
		assert.ErrorIs(t, m.Ended(end), transport.ErrLimit, name)
		var packet []byte
		for len(packet) == 0 || kind(packet[0]) != goodbye {
			var err error
			_, packet, err = conn.Read(t.Context())
			require.NoError(t, err, name)
		}
		assert.Equal(t, end.Err().Error(), string(packet[2:]), name)
		require.NoError(t, conn.CloseNow())
	}
	m.Play(client, server)
}

func TestBrokenSocketCountsAsATimeout(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	conn, server := rawJoin(t, m)
	require.NoError(t, conn.CloseNow())
	assert.ErrorIs(t, m.Ended(server), transport.ErrTimeout)
}

func TestSocketThatIsNotReadGetsNoBacklogOfDatagrams(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	_, server := rawJoin(t, m)
	flood := func() {
		for start := time.Now(); time.Since(start) < 2*maxDatagramDelay; m.Step() {
			require.NoError(t, server.Send(transport.Datagram, make([]byte, 1000)))
		}
	}
	flood()
	before := server.Stats()
	flood()
	assert.Less(t, server.Stats().BytesSent-before.BytesSent, uint64(10), "only pings")
	assert.Greater(t, server.Stats().Drops, before.Drops)
}

func TestDatagramsFlowAgainAfterTheRoundTripGrows(t *testing.T) {
	t.Parallel()
	var l delayProbe
	now := time.Unix(0, 0)
	exchange := func(roundTrip time.Duration) (wasBehind bool) {
		number := l.mark(now)
		now = now.Add(roundTrip)
		wasBehind = l.behind(now)
		require.True(t, l.echoed(now, number))
		return wasBehind
	}
	assert.Equal(t, []bool{false, true, false, false, true},
		[]bool{exchange(maxDatagramDelay / 10), exchange(4 * maxDatagramDelay), exchange(4 * maxDatagramDelay), exchange(maxDatagramDelay / 10), exchange(2 * maxDatagramDelay)})
}

func TestOtherVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	conn, _ := rawDial(t, m, "")
	require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, []byte{byte(hello), 2, 0}))
	_, packet, err := conn.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []byte{byte(hello), 1, 0}, packet)
	assert.EqualValues(t, 1, m.Drops("version"))

	newer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); assert.NoError(t, err) {
			defer conn.CloseNow()
			assert.NoError(t, conn.Write(context.Background(), websocket.MessageBinary, []byte{byte(hello), 2, 0}))
			for err == nil {
				_, _, err = conn.Read(context.Background())
			}
		}
	}))
	defer newer.Close()
	err = m.Ended(m.Dial(Dialer(newer.URL, Config{})))
	assert.ErrorIs(t, err, transport.ErrVersion)
	assert.ErrorContains(t, err, "server speaks version 2 and this client version 1")
}

func TestSilentHandshakesAreLimitedAndExpire(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{Handshakes: 1, ConnectTimeout: time.Second}})
	rawDial(t, m, "")
	assert.ErrorIs(t, m.Ended(m.Dial(m.Dialer(nil))), transport.ErrLimit)
	m.Until("it expires", func() bool { return m.Listener.Stats().Handshakes == 0 })
	assert.Equal(t, []uint64{1, 1}, []uint64{m.Drops("handshake_limit"), m.Drops("handshake_failed")})
	m.Play(m.Join(nil))
}

func TestWebSocketsWorkInFIPSOnlyModeOrSayWhyNot(t *testing.T) {
	t.Parallel()
	conformance.UnderFIPSOnly(t, func() {
		if !fips.CanExempt {
			assert.PanicsWithValue(t, "ws: "+checkUpgradeAllowed().Error(), func() { NewListener(Config{}) })
			assert.ErrorContains(t, Dialer("ws://127.0.0.1:1", Config{}).Dial().Err(), "GODEBUG=fips140=only")
			return
		}
		listener := NewListener(Config{})
		server := httptest.NewTLSServer(listener)
		t.Cleanup(server.Close)
		m := conformance.NewMatch(t, conformance.Network{Listener: listener})
		m.Play(m.JoinBy(Dialer(server.URL, Config{HTTPClient: server.Client()})))
	})
}

func TestTLSComesFromTheHTTPServer(t *testing.T) {
	t.Parallel()
	listener := NewListener(Config{})
	server := httptest.NewUnstartedServer(listener)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	m := conformance.NewMatch(t, conformance.Network{Listener: listener})
	m.Play(m.JoinBy(Dialer(server.URL, Config{HTTPClient: server.Client()})))
	assert.ErrorIs(t, m.Ended(m.Dial(Dialer(server.URL, Config{}))), transport.ErrUntrusted)
}

func TestPastedURLJoinsOrGetsItsTrueReason(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	for _, form := range conformance.PastedForms {
		m.JoinBy(Dialer(fmt.Sprintf(form, m.Listener.Address()), Config{}))
	}
	assert.ErrorContains(t, m.Ended(m.Dial(Dialer(m.Listener.Address()+"/\u200bplay", Config{}))), "it has the character U+200B in it")
	assert.ErrorContains(t, m.Ended(m.Dial(Dialer(m.Listener.Address()+`/play"`, Config{}))), "it has a stray quote")
}

func TestFailedDialIsOnePlainLineWithoutTheQuery(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()
	host := website.Listener.Addr().String()
	assert.EqualError(t, m.Ended(m.Dial(Dialer(website.URL+"/play?token=secret", Config{}))),
		fmt.Sprintf("no answer: cannot join ws://%s/play: it answered 404 Not Found", host))
	assert.ErrorContains(t, m.Ended(m.Dial(Dialer(host, Config{}))), strconv.Quote(host)+" is not a URL like ws://")
}

// The input is packets, each behind one byte of length.
func FuzzPackets(f *testing.F) {
	f.Add([]byte{3, byte(hello), 1, 0, 3, byte(stream), 1, 'x', 2, byte(datagram), 'y', 5, byte(mark), 1, 0, 0, 0, 2, byte(goodbye), 3})
	f.Add([]byte{3, byte(hello), 1, 0, 9, byte(echo), 1, 0, 0, 0, 2, 0, 0, 0, 1, byte(ping)})
	f.Fuzz(func(t *testing.T, input []byte) {
		c := newConn(peer.New(peer.Limits{MaxMessage: 100}, peer.Client, new(peer.Counters), ""), "", func() {})
		defer c.finish(errBroken)
		require.NoError(t, c.Send(transport.Stream, []byte("hello")))
		now := time.Unix(0, 0)
		for len(input) > 0 {
			size := min(int(input[0]), len(input)-1)
			var batch packetBatch
			c.change(func() { c.handlePacket(now, input[1:1+size]) })
			c.collectPackets(now, &batch)
			for packet := range batch.all {
				_, _, ok := parsePacket(packet)
				require.True(t, ok)
			}
			for lane, data, ok := c.Receive(); ok; lane, data, ok = c.Receive() {
				require.True(t, lane == transport.Datagram || len(data) <= 100)
			}
			require.GreaterOrEqual(t, c.Stats().StreamBacklog, 0)
			input, now = input[1+size:], now.Add(markInterval)
		}
	})
}
