//go:build !js

package webtransport

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
	"github.com/archenet/archenet/transport/ws"
)

// faults are the ways for WebTransport to fail at a site whose WebSocket works.
var faults = map[string]struct {
	start func(*testing.T) (*Listener, *site)
	// reason is what a native dialer says.
	reason string
}{
	"UnansweredUDP": {reason: "UDP may be blocked", start: func(t *testing.T) (*Listener, *site) {
		listener := listen(t, Config{PublicHost: loopbackSocket(t).LocalAddr().String()})
		return listener, newSite(t, listener)
	}},
	"AWrongHash": {reason: "none of the hashes", start: func(t *testing.T) (*Listener, *site) {
		listener := listen(t, Config{})
		return listener, newSite(t, listen(t, Config{PublicHost: listener.public.hostPort()}))
	}},
	"AnExpiredCertificate": {reason: "check both machines' clocks", start: func(t *testing.T) (*Listener, *site) {
		listener := listen(t, Config{})
		own := listener.certificates
		own.mu.Lock()
		defer own.mu.Unlock()
		expired := own.make(time.Now().AddDate(0, -1, 0))
		own.since, own.current, own.next = time.Now(), expired, expired
		return listener, newSite(t, listener)
	}},
	"AServerWithoutIt": {reason: "offers no WebTransport there", start: func(t *testing.T) (*Listener, *site) {
		listener := listen(t, Config{})
		s := newSite(t, listener)
		s.handler.Store(http.HandlerFunc(s.sockets.ServeHTTP))
		return listener, s
	}},
}

// awaitedDialer returns each connection only when it has failed, so that it cannot lose a race instead.
type awaitedDialer struct{ transport.Dialer }

func (d awaitedDialer) Dial() transport.Conn {
	failing := d.Dialer.Dial().(*conn)
	<-failing.Done()
	return failing
}

func TestEachFaultEndsInAWebSocketAndSaysWhy(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, s := fault.start(t)
			m := conformance.NewMatch(t, conformance.Network{Listener: s.sockets})
			dialer := NewFallbackDialer(s.URL, Config{Limits: transport.Limits{ConnectTimeout: patience}})
			if name != "UnansweredUDP" {
				dialer.webTransport = awaitedDialer{dialer.webTransport}
			}
			assert.Empty(t, dialer.Transport())
			client, server := m.JoinBy(dialer)
			assert.Equal(t, "WebSocket", dialer.Transport())
			assert.ErrorContains(t, dialer.FallbackReason(), fault.reason)
			m.Play(client, server)
		})
	}
}

// scriptedConn is its own dialer. It opens, or fails with err, a set time after its first Update.
type scriptedConn struct {
	transport.Conn
	after      time.Duration
	err        error
	start, now time.Time
}

func (c *scriptedConn) Dial() transport.Conn    { return c }
func (c *scriptedConn) Close(transport.Goodbye) {}
func (c *scriptedConn) Update(now time.Time)    { c.start, c.now = cmp.Or(c.start, now), now }

func (c *scriptedConn) Err() error {
	if c.now.Sub(c.start) < c.after {
		return nil
	}
	return c.err
}

func (c *scriptedConn) Stats() (stats transport.Stats) {
	if c.now.Sub(c.start) >= c.after && c.err == nil {
		stats.PacketsReceived = 1
	}
	return stats
}

func TestTheFallbackTakesUnderTwoSeconds(t *testing.T) {
	const opening = 500 * time.Millisecond // TCP, TLS, the upgrade and the hello, at a round trip of 125 ms
	for name, c := range map[string]struct {
		webTransport scriptedConn
		frame, took  time.Duration
		winner       string
	}{
		"UDP is unanswered":      {scriptedConn{after: time.Hour}, 20 * time.Millisecond, 1500 * time.Millisecond, "WebSocket"},
		"and frames are slow":    {scriptedConn{after: time.Hour}, 250 * time.Millisecond, 1500 * time.Millisecond, "WebSocket"},
		"it is refused":          {scriptedConn{after: 200 * time.Millisecond, err: assert.AnError}, 20 * time.Millisecond, 700 * time.Millisecond, "WebSocket"},
		"it is slow, but sooner": {scriptedConn{after: 1400 * time.Millisecond}, 20 * time.Millisecond, 1400 * time.Millisecond, "WebTransport"},
	} {
		dialer := &FallbackDialer{webTransport: &c.webTransport, webSocket: &scriptedConn{after: opening}}
		conn, start := dialer.Dial(), time.Unix(100, 0)
		for elapsed := time.Duration(0); elapsed <= c.took; elapsed += c.frame {
			require.Empty(t, dialer.Transport(), "%s, at %v", name, elapsed)
			conn.Update(start.Add(elapsed))
		}
		assert.Equal(t, c.winner, dialer.Transport(), name)
	}
}

func TestOneLongFrameDoesNotUseUpTheHeadStart(t *testing.T) {
	t.Parallel()
	_, s := faults["UnansweredUDP"].start(t)
	conn := NewFallbackDialer(s.URL, Config{}).Dial().(*fallbackConn)
	defer conn.Close(transport.Goodbye{})
	conn.Update(time.Unix(100, 0))
	conn.Update(time.Unix(103, 0))
	assert.Nil(t, conn.race.webSocket)
}

func TestWhenBothFailTheErrorHasBothReasonsAndNoQuery(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	website := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("<p>", 1<<20)) }))
	defer website.Close()
	err := m.Ended(m.Dial(NewFallbackDialer(website.URL+"/play?token=secret", Config{})))
	assert.ErrorIs(t, err, transport.ErrNoAnswer)
	assert.EqualError(t, err, fmt.Sprintf("no answer: cannot join ws://%s/play: it answered 200 OK; and by WebTransport: "+
		"no answer: cannot join http://%[1]s/play: its answer is not a WebTransport listener's address", website.Listener.Addr()))
}

func TestAResumeChangesTransportEachWayAndFetchesNewHashes(t *testing.T) {
	t.Parallel()
	udp := transport.NewShaper(transport.Link{}, 1)
	first := listenBehind(t, udp)
	s := newSiteWithoutWebSocket(t, first)
	m := startMatch(t, first, s.sockets)
	link := transport.NewShaper(transport.Link{}, 1)
	dialer := NewFallbackDialer(s.URL, Config{Shaper: link})
	player := m.join("ann", dialer).Player()
	require.Equal(t, "WebTransport", dialer.Transport())

	s.offer(first)
	udp.SetOutage(true)
	m.until("she changes to a WebSocket", func() bool { return dialer.Transport() == "WebSocket" })
	udp.SetOutage(false)
	m.seeRun("ann")

	restarted := listen(t, Config{})
	m.server.Accept(restarted)
	s.offerAlone(restarted)
	link.SetOutage(true)
	m.until("she dials again", func() bool { return restarted.Stats().Handshakes > 0 })
	link.SetOutage(false)
	m.until("she changes back", func() bool { return s.sockets.Stats().Open == 0 })
	m.seeRun("ann")
	assert.Equal(t, "WebTransport", dialer.Transport())
	assert.NoError(t, dialer.FallbackReason())
	assert.Equal(t, player, m.player("ann").ID)
}

// rotateTwice ages a listener's certificates until none of its present hashes is left.
func rotateTwice(t *testing.T, listener *Listener) {
	own, last := listener.certificates, listener.address().hashes[1]
	for range 2 {
		require.Contains(t, listener.address().hashes, last)
		own.mu.Lock()
		own.since = own.since.Add(-own.rotation)
		own.mu.Unlock()
	}
	require.NotContains(t, listener.address().hashes, last)
}

func TestOldAndNewPlayersGoOnWhenTheCertificateRotates(t *testing.T) {
	t.Parallel()
	listener := listen(t, Config{Rotation: time.Hour})
	dialer, stale := Dialer(newSite(t, listener).URL, Config{}), Dialer(listener.Address(), Config{})
	m := startMatch(t, listener)
	m.join("old", dialer)
	rotateTwice(t, listener)
	m.join("new", dialer)
	m.seeRun("old")
	assert.EqualValues(t, 2, listener.Stats().Accepted, "nobody had to resume")

	conn := stale.Dial()
	m.until("the first address fails", func() bool { return conn.Err() != nil })
	assert.ErrorIs(t, conn.Err(), transport.ErrFingerprint)
}

func TestAWebSocketsOwnDialerWorksAtTheSameURL(t *testing.T) {
	t.Parallel()
	s := newSite(t, listen(t, Config{}))
	m := conformance.NewMatch(t, conformance.Network{Listener: s.sockets})
	m.Play(m.JoinBy(ws.Dialer(s.URL, ws.Config{})))
}
