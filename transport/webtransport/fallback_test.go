//go:build !js

package webtransport

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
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

func TestEachFaultEndsInAWebSocketWithinTwoSecondsAndSaysWhy(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, s := fault.start(t)
			m := conformance.NewMatch(t, conformance.Network{Listener: s.sockets})
			dialer, start := NewFallbackDialer(s.URL, Config{}), m.Now
			assert.Empty(t, dialer.Transport())
			client, server := m.JoinBy(dialer)
			assert.Less(t, m.Now.Sub(start), 2*time.Second)
			assert.Equal(t, "WebSocket", dialer.Transport())
			assert.ErrorContains(t, dialer.FallbackReason(), fault.reason)
			m.Play(client, server)
		})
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
	s := newSite(t, first)
	m := startMatch(t, first, s.sockets)
	link := transport.NewShaper(transport.Link{}, 1)
	dialer := NewFallbackDialer(s.URL, Config{Shaper: link})
	player := m.join("ann", dialer).Player()
	require.Equal(t, "WebTransport", dialer.Transport())

	udp.SetOutage(true)
	m.until("she changes to a WebSocket", func() bool { return dialer.Transport() == "WebSocket" })
	udp.SetOutage(false)
	m.seeRun("ann")

	restarted := listen(t, Config{})
	m.server.Accept(restarted)
	s.offer(restarted)
	link.SetOutage(true)
	m.until("she dials again", func() bool { return restarted.Stats().Handshakes > 0 })
	link.SetOutage(false)
	m.until("she changes back", func() bool { return s.sockets.Stats().Open == 0 })
	m.seeRun("ann")
	assert.Equal(t, "WebTransport", dialer.Transport())
	assert.NoError(t, dialer.FallbackReason())
	assert.Equal(t, player, m.player("ann").ID)
}

// awaitRotations plays until none of the listener's present hashes is left.
func awaitRotations(m *liveMatch, listener *Listener) {
	last := listener.address().hashes[1]
	m.until("the certificates have rotated", func() bool { return !slices.Contains(listener.address().hashes, last) })
}

func TestOldAndNewPlayersGoOnWhenTheCertificateRotates(t *testing.T) {
	t.Parallel()
	listener := listen(t, Config{Rotation: time.Second})
	dialer, stale := Dialer(newSite(t, listener).URL, Config{}), Dialer(listener.Address(), Config{})
	m := startMatch(t, listener)
	m.join("old", dialer)
	awaitRotations(m, listener)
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
