package transport

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/archenet/archenet/transport/internal/arq"
	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/internal/seal"
	"github.com/archenet/archenet/transport/internal/socket"
)

// KCPListener is a [Listener] on one UDP port. It routes packets by the connection ID in them, so a
// client's address may change.
type KCPListener struct {
	address      string
	limits       peer.Limits // as given: each connection fills in the defaults for both of its ends
	serverLimits peer.Limits // with a server's defaults filled in
	tls          *tls.Config
	socket       socket.Socket
	pacer        *handshake.Pacer
	counters     peer.Counters
	close        func() error

	// Only the socket's goroutine uses these.
	cookies *seal.Cookies
	reply   []byte

	mu         sync.Mutex // taken after a connection's lock, never before
	conns      map[uint64]*kcpConn
	handshakes pendingHandshakes
	waiting    peer.Queue[*kcpConn]
	closed     bool
	background sync.WaitGroup // handshakes, and connections that have not finished
}

// ListenKCP serves on a UDP address such as ":7777". Port 0 picks a free one.
// Under GODEBUG=fips140=only it fails with errors.ErrUnsupported.
func ListenKCP(address string, config KCPConfig) (*KCPListener, error) {
	if err := seal.CheckAllowed(); err != nil {
		return nil, err
	}
	tlsConfig, fingerprint, err := serverTLS(&config)
	if err != nil {
		return nil, err
	}
	public, err := parsePublicHost(config.PublicHost)
	if err != nil {
		return nil, errors.Wrapf(err, "bad PublicHost %q", config.PublicHost)
	}
	udp, err := listenUDP(address)
	if err != nil {
		return nil, errors.Wrapf(err, "cannot listen on %q", address)
	}
	l := &KCPListener{
		address: joinAddress(udp.LocalAddr().(*net.UDPAddr).AddrPort(), public, fingerprint),
		limits:  peer.Limits(config.Limits), serverLimits: peer.Limits(config.Limits).For(peer.Server),
		tls: tlsConfig, cookies: seal.NewCookies(time.Now()), pacer: handshake.NewPacer(),
		conns: map[uint64]*kcpConn{}, handshakes: newPendingHandshakes(peer.Limits(config.Limits)),
	}
	l.close = sync.OnceValue(l.shutDown)
	l.mu.Lock() // the first packet may come before the socket is stored
	defer l.mu.Unlock()
	l.socket = config.startSocket(udp, socket.Options{Shared: true}, l.route)
	return l, nil
}

// Accept implements [Listener].
func (l *KCPListener) Accept() (Conn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == 0 {
		return nil, false
	}
	return l.waiting.Pop(), true
}

// Address returns host:port#fingerprint. It has no fingerprint if [KCPConfig.TLS] can present more
// than one certificate.
func (l *KCPListener) Address() string { return l.address }

// Stats implements [Listener].
func (l *KCPListener) Stats() ListenerStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counters.Stats(len(l.handshakes.byID) + l.waiting.Len())
}

// Close implements [Listener]. It takes one round trip if the clients answer, and under four
// seconds if they do not.
func (l *KCPListener) Close() error { return l.close() }

func (l *KCPListener) shutDown() error {
	l.mu.Lock()
	l.closed, l.waiting = true, peer.Queue[*kcpConn]{}
	for _, h := range l.handshakes.byID {
		h.cancel()
	}
	open := make([]*kcpConn, 0, len(l.conns))
	for _, conn := range l.conns {
		open = append(open, conn)
	}
	l.mu.Unlock()
	for _, conn := range open {
		conn.change(conn.state.ShutDown)
	}
	l.background.Wait()
	return errors.Wrap(l.socket.Close(), "cannot close the socket")
}

// route takes each packet from the socket, and hands it to its connection or handshake. It applies the rejection
// rules in the order that docs/transport-protocol.md gives.
func (l *KCPListener) route(data []byte, from socket.Path) {
	p, ok := packet.Parse(data)
	if ok && p.Type.Sealed() {
		l.mu.Lock()
		conn := l.conns[p.ID]
		l.mu.Unlock()
		if conn == nil {
			l.counters.Drop(peer.UnknownConnection)
			return
		}
		conn.mu.Lock()
		defer conn.mu.Unlock()
		conn.handlePacket(data, &p, from)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
	case ok && p.Type == packet.Hello:
		l.counters.CountReceived(len(data))
		l.answerHello(&p, from)
	case ok && p.Type == packet.Handshake && arq.Valid(p.Body):
		if reason, ok := l.continueHandshake(&p, from); ok {
			l.counters.CountReceived(len(data))
		} else {
			l.counters.Drop(reason)
		}
	default:
		l.counters.Drop(peer.Malformed)
	}
}

// answerHello replies with a cookie or a refusal. The source may be forged, so it keeps no state, and the reply
// is a tenth of the hello's size.
func (l *KCPListener) answerHello(hello *packet.Packet, from socket.Path) {
	answer := packet.Packet{Type: packet.Refusal, ID: hello.ID, Version: peer.Version}
	if hello.Version == peer.Version {
		answer.Type, answer.Cookie = packet.Retry, l.cookies.Make(time.Now(), hello.ID, from.Remote)
	} else {
		l.counters.Drop(peer.WrongVersion)
	}
	l.reply = answer.Append(l.reply[:0])
	l.writeToSocket(l.reply, from)
}

func (l *KCPListener) writeToSocket(data []byte, to socket.Path) {
	if l.socket.Send(data, to) {
		l.counters.CountSent(len(data))
	} else {
		l.counters.Drop(peer.SendQueue)
	}
}

// continueHandshake gives a packet to its handshake, which it starts if the cookie is good. If it reports false,
// the packet is dropped for the reason returned.
func (l *KCPListener) continueHandshake(p *packet.Packet, from socket.Path) (peer.DropReason, bool) {
	h := l.handshakes.byID[p.ID]
	switch {
	case l.conns[p.ID] != nil:
		return peer.Replayed, false
	case h != nil && h.path.Remote != from.Remote, h == nil && !l.cookies.Valid(time.Now(), p.ID, from.Remote, p.Cookie):
		return peer.BadCookie, false
	case h == nil:
		if reason, ok := l.handshakes.reserve(from.Remote, l.serverLimits.Handshakes-l.waiting.Len()); !ok {
			return reason, false
		}
		h = l.startHandshake(p.ID, p.Cookie, from)
	}
	return peer.ReceiveQueue, h.pipe.Input(p.Body)
}

func (l *KCPListener) startHandshake(id uint64, cookie packet.Cookie, from socket.Path) *pendingHandshake {
	ctx, cancel := context.WithTimeout(context.Background(), l.serverLimits.ConnectTimeout)
	var buffer []byte
	h := &pendingHandshake{id: id, path: from, began: time.Now(), cancel: cancel}
	h.pipe = handshake.NewPipe(ctx, from.Remote, func(segments []byte) {
		buffer = (&packet.Packet{Type: packet.Handshake, ID: id, Cookie: cookie, Body: segments}).Append(buffer[:0])
		l.writeToSocket(buffer, from)
	})
	l.handshakes.add(h)
	l.background.Go(func() {
		defer cancel()
		secrets, err := handshake.Server(h.pipe, l.pacer, l.tls, id)
		if conn := l.finishHandshake(id, h, secrets, err == nil); conn != nil {
			conn.onTimer()
		} else {
			l.counters.Drop(peer.HandshakeFailed)
		}
	})
	return h
}

// finishHandshake returns the new connection, or nil if the handshake failed or was evicted, or the listener has closed.
func (l *KCPListener) finishHandshake(id uint64, h *pendingHandshake, secrets handshake.Secrets, ok bool) *kcpConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handshakes.byID[id] != h {
		return nil
	}
	l.handshakes.remove(h)
	if !ok || l.closed {
		return nil
	}
	name := h.path.Remote.String()
	conn := &kcpConn{
		role: peer.Server, socket: l.socket, path: h.path, name: name,
		confirmationsLeft: maxConfirmations, done: make(chan struct{}),
	}
	conn.setState(peer.New(l.limits, peer.Server, &l.counters, name))
	conn.release = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, id)
		close(conn.done)
		l.background.Done()
	}
	conn.setKeys(id, secrets.FromServer, secrets.FromClient)
	conn.state.Open()
	l.background.Add(1)
	l.conns[id] = conn
	l.waiting.Push(conn)
	return conn
}
