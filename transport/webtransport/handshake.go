//go:build !js

package webtransport

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// handshake is a client's way from the first packet that proves its address to its hello: through TLS, HTTP/3's
// request and the opening of the stream. All of that counts against the limits on handshakes, and has ConnectTimeout.
//
// The exception is a client that stalls inside its ClientHello, since quic-go gives no connection to close until that
// is whole. It keeps its place until QUIC gives up: after ConnectTimeout and a second of silence, or twice that in all.
type handshake struct {
	monitor *monitor
	// conn is set before any request is served.
	conn *quic.Conn
	// wanted ends when the QUIC connection is to be closed, before or after the hello.
	wanted context.Context
	hangUp context.CancelFunc
	// keep stops the timeout and the listener's closing from hanging up. It reports false if either has.
	keep func() bool
	// release gives back the handshake's place, once. Call it under the listener's lock.
	release func()

	counters                       *peer.Counters
	hasRequest, isOpen, wasCounted atomic.Bool
}

type handshakeKey struct{}

func handshakeOf(ctx context.Context) *handshake { return ctx.Value(handshakeKey{}).(*handshake) }

// count counts why the client is dropped, unless that is already known.
func (h *handshake) count(reason peer.DropReason) {
	if !h.wasCounted.Swap(true) {
		h.counters.Drop(reason)
	}
}

func (h *handshake) drop(reason peer.DropReason) {
	h.count(reason)
	h.hangUp()
}

var errBusy = errors.New("too many handshakes")

// beginHandshake gives a new QUIC connection a place, or refuses it. ctx ends with that connection.
func (l *Listener) beginHandshake(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	from := remote.Host(client.RemoteAddr.String())
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.handshakes+l.waiting.Len() >= l.limits.Handshakes:
		l.counters.Drop(peer.HandshakeLimit)
		return nil, errBusy
	case !l.byAddress.Begin(time.Now(), from):
		l.counters.Drop(peer.AddressLimit)
		return nil, errBusy
	}
	l.handshakes++

	h := &handshake{counters: &l.counters}
	h.wanted, h.hangUp = context.WithCancel(ctx)
	h.monitor = newMonitor(h.wanted, l.limits, h.drop)
	timeout, cancelTimeout := context.WithTimeout(l.closing, l.limits.ConnectTimeout)
	h.keep = context.AfterFunc(timeout, h.hangUp)
	h.release = sync.OnceFunc(func() {
		l.handshakes--
		l.byAddress.End(from)
		cancelTimeout()
	})
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !h.isOpen.Load() {
			h.count(peer.HandshakeFailed)
		}
		h.release()
	})
	return context.WithValue(ctx, handshakeKey{}, h), nil
}

// serveQUIC returns when the connection has closed and its requests have been served.
func (l *Listener) serveQUIC(conn *quic.Conn) {
	h := handshakeOf(conn.Context())
	h.conn = conn
	context.AfterFunc(h.wanted, func() { closeQUIC(conn) })
	defer h.hangUp()
	_ = l.server.ServeQUICConn(conn) // it fails only if the client has gone, or allows HTTP/3 no stream
}

// serveRequest serves a QUIC connection's one request, which must be for a session, until the session ends.
func (l *Listener) serveRequest(w http.ResponseWriter, r *http.Request) {
	h := handshakeOf(r.Context())
	if h.hasRequest.Swap(true) {
		h.drop(peer.Malformed)
		return
	}
	if !l.allowsSession(r) {
		h.count(peer.Origin)
		w.WriteHeader(http.StatusForbidden)
		return
	}
	opened, err := l.server.Upgrade(w, r)
	if err != nil {
		h.count(peer.Malformed)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	defer h.hangUp()
	s := &quicSession{session: opened, conn: h.conn, monitor: h.monitor}
	s.Stream, err = opened.AcceptStream(h.wanted)
	if err != nil || !h.readHello(s) {
		return
	}
	c := serverConn{newConn(peer.New(l.givenLimits, peer.Server, &l.counters, r.RemoteAddr), r.RemoteAddr), s}
	if !l.finishHandshake(h, c) {
		return
	}
	stop := context.AfterFunc(l.closing, func() { c.change((*peer.State).ShutDown) })
	defer stop()
	c.run(s)
	c.finish(errBroken)
}

// readHello reports whether the stream starts with a hello of our version.
func (h *handshake) readHello(s session) bool {
	packet, err := readPacket(s, nil)
	k, payload, ok := parsePacket(transport.Stream, packet)
	switch {
	case err != nil:
	case !ok || k != hello:
		h.count(peer.Malformed)
	case binary.LittleEndian.Uint16(payload) != peer.Version:
		h.count(peer.WrongVersion)
		if _, err := s.Write(appendPacket(nil, hello, helloPayload)); err == nil {
			_, _ = io.CopyN(io.Discard, s, 1) // the client hangs up once it has read our version
		}
	default:
		h.counters.CountReceived(len(packet))
		return true
	}
	return false
}

// finishHandshake opens c and queues it for Accept. It reports false if the time is up or the listener is closing.
func (l *Listener) finishHandshake(h *handshake, c serverConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !h.keep() {
		return false
	}
	h.isOpen.Store(true)
	h.release()
	c.state.Open()
	l.waiting.Push(c)
	return true
}
