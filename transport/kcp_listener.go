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
	address string
	limits  peer.Limits // as given: each connection fills in the defaults for both of its ends
	own     peer.Limits
	tls     *tls.Config
	socket  socket.Socket
	tally   peer.Tally
	close   func() error

	// Only the socket's goroutine uses these.
	cookies *seal.Cookies
	reply   []byte

	mu         sync.Mutex // taken after a connection's lock, never before
	conns      map[uint64]*kcpConn
	arrivals   arrivals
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
		limits:  peer.Limits(config.Limits), own: peer.Limits(config.Limits).For(peer.Server),
		tls: tlsConfig, cookies: seal.NewCookies(time.Now()),
		conns: map[uint64]*kcpConn{}, arrivals: newArrivals(),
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
	return l.tally.Stats(len(l.arrivals.byID) + l.waiting.Len())
}

// Close implements [Listener]. It takes one round trip if the clients answer, and under four
// seconds if they do not.
func (l *KCPListener) Close() error { return l.close() }

func (l *KCPListener) shutDown() error {
	l.mu.Lock()
	l.closed, l.waiting = true, peer.Queue[*kcpConn]{}
	for _, a := range l.arrivals.byID {
		a.abandon()
	}
	open := make([]*kcpConn, 0, len(l.conns))
	for _, conn := range l.conns {
		open = append(open, conn)
	}
	l.mu.Unlock()
	for _, conn := range open {
		conn.end(conn.state.ShutDown)
	}
	l.background.Wait()
	return errors.Wrap(l.socket.Close(), "cannot close the socket")
}

// route applies the rejection rules, in the order of the protocol's specification.
func (l *KCPListener) route(data []byte, from socket.Path) {
	p, ok := packet.Parse(data)
	if ok && p.Type.Sealed() {
		l.mu.Lock()
		conn := l.conns[p.ID]
		l.mu.Unlock()
		if conn == nil {
			l.tally.Drop(peer.UnknownConnection)
			return
		}
		conn.mu.Lock()
		defer conn.mu.Unlock()
		conn.hear(data, &p, from)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
	case ok && p.Type == packet.Hello:
		l.tally.CountReceived(len(data))
		l.answerHello(&p, from)
	case ok && p.Type == packet.Handshake && arq.Valid(p.Body):
		if reason, ok := l.continueHandshake(&p, from); ok {
			l.tally.CountReceived(len(data))
		} else {
			l.tally.Drop(reason)
		}
	default:
		l.tally.Drop(peer.Malformed)
	}
}

// answerHello keeps nothing, and replies with a tenth of the hello's size.
func (l *KCPListener) answerHello(hello *packet.Packet, from socket.Path) {
	answer := packet.Packet{Type: packet.Refusal, ID: hello.ID, Version: peer.Version}
	if hello.Version == peer.Version {
		answer.Type, answer.Cookie = packet.Retry, l.cookies.Make(time.Now(), hello.ID, from.Remote)
	} else {
		l.tally.Drop(peer.WrongVersion)
	}
	l.reply = answer.Append(l.reply[:0])
	l.transmit(l.reply, from)
}

func (l *KCPListener) transmit(data []byte, to socket.Path) {
	if l.socket.Send(data, to) {
		l.tally.CountSent(len(data))
	} else {
		l.tally.Drop(peer.SendQueue)
	}
}

func (l *KCPListener) continueHandshake(p *packet.Packet, from socket.Path) (peer.Reason, bool) {
	a := l.arrivals.byID[p.ID]
	switch {
	case l.conns[p.ID] != nil:
		return peer.Replayed, false
	case a != nil && a.path.Remote != from.Remote, a == nil && !l.cookies.Valid(time.Now(), p.ID, from.Remote, p.Cookie):
		return peer.BadCookie, false
	case a == nil && len(l.arrivals.byID)+l.waiting.Len() >= l.own.Handshakes && !l.arrivals.evictFor(from.Remote):
		return peer.HandshakeLimit, false
	case a == nil:
		a = l.startHandshake(p.ID, p.Cookie, from)
	}
	return peer.ReceiveQueue, a.pipe.Input(p.Body)
}

func (l *KCPListener) startHandshake(id uint64, cookie packet.Cookie, from socket.Path) *arrival {
	ctx, cancel := context.WithTimeout(context.Background(), l.own.ConnectTimeout)
	var buffer []byte
	a := &arrival{id: id, path: from, began: time.Now(), abandon: cancel}
	a.pipe = handshake.NewPipe(ctx, from.Remote, func(segments []byte) {
		buffer = (&packet.Packet{Type: packet.Handshake, ID: id, Cookie: cookie, Body: segments}).Append(buffer[:0])
		l.transmit(buffer, from)
	})
	l.arrivals.add(a)
	l.background.Go(func() {
		defer cancel()
		secrets, err := handshake.Server(a.pipe, l.tls, id)
		if conn := l.finishHandshake(id, a, secrets, err == nil); conn != nil {
			conn.onTimer()
		} else {
			l.tally.Drop(peer.HandshakeFailed)
		}
	})
	return a
}

func (l *KCPListener) finishHandshake(id uint64, a *arrival, secrets handshake.Secrets, ok bool) *kcpConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arrivals.byID[id] != a {
		return nil
	}
	l.arrivals.remove(a)
	if !ok || l.closed {
		return nil
	}
	name := a.path.Remote.String()
	conn := &kcpConn{
		locked: locked{new(sync.Mutex), peer.New(l.limits, peer.Server, &l.tally, name)},
		role:   peer.Server, socket: l.socket, path: a.path, name: name,
		welcomesLeft: welcomes, done: make(chan struct{}),
	}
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
