package ws

import (
	"context"
	"encoding/binary"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/gate"
	"github.com/archenet/archenet/transport/internal/pasted"
	"github.com/archenet/archenet/transport/internal/peer"
)

// Listener is a transport.Listener whose connections arrive through an http.Server.
type Listener struct {
	config   Config
	limits   peer.Limits
	origins  gate.Origins
	proxies  remote.Proxies
	counters peer.Counters

	closing  context.Context
	close    context.CancelFunc
	handlers sync.WaitGroup

	mu         sync.Mutex
	handshakes int
	byAddress  *gate.Handshakes
	waiting    peer.Queue[*conn]
	open       map[*conn]struct{}
}

// NewListener returns a listener to mount on an http.Server. It panics if an origin is not a valid pattern, if a proxy
// is not an address, and under GODEBUG=fips140=only before Go 1.26.
func NewListener(config Config) *Listener {
	if err := checkUpgradeAllowed(); err != nil {
		panic("ws: " + err.Error())
	}
	origins, err := gate.ParseOrigins(config.Origins)
	if err != nil {
		panic("ws: Config.Origins " + err.Error())
	}
	proxies, err := remote.ParseProxies(config.Proxies)
	if err != nil {
		panic("ws: Config.Proxies: " + err.Error())
	}
	limits := peer.Limits(config.Limits)
	l := &Listener{
		config: config, limits: limits.For(peer.Server), origins: origins, proxies: proxies,
		byAddress: gate.NewHandshakes(limits), open: map[*conn]struct{}{},
	}
	l.closing, l.close = context.WithCancel(context.Background())
	return l
}

// Accept implements transport.Listener.
func (l *Listener) Accept() (transport.Conn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() > 0 {
		return l.waiting.Pop(), true
	}
	return nil, false
}

// Address returns [Config.URL].
func (l *Listener) Address() string { return pasted.Trim(l.config.URL) }

// Stats implements transport.Listener.
func (l *Listener) Stats() transport.ListenerStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counters.Stats(l.handshakes + l.waiting.Len())
}

// Close implements transport.Listener, in at most five seconds. The http.Server is the caller's to stop.
func (l *Listener) Close() error {
	l.mu.Lock()
	l.close()
	l.waiting = peer.Queue[*conn]{}
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		c.change(c.state.ShutDown)
	}
	l.handlers.Wait()
	return nil
}

// ServeHTTP upgrades a request to a WebSocket, and returns when that connection has ended.
func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	address := l.proxies.Address(r)
	if status := l.beginHandshake(remote.Host(address)); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	defer l.handlers.Done()
	s := l.awaitHello(w, r)
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	c := newConn(peer.New(peer.Limits(l.config.Limits), peer.Server, &l.counters, address), address, hangUp)
	if !l.finishHandshake(c, s != nil) {
		if s != nil {
			s.close()
		}
		return
	}
	c.run(ctx, s)
	c.finish(errBroken)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, c)
}

// beginHandshake counts a new handshake, or returns the HTTP status that refuses it.
func (l *Listener) beginHandshake(from netip.Addr) (status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closing.Err() != nil:
		return http.StatusServiceUnavailable
	case l.handshakes+l.waiting.Len() >= l.limits.Handshakes:
		l.counters.Drop(peer.HandshakeLimit)
		return http.StatusTooManyRequests
	case !l.byAddress.Begin(time.Now(), from):
		l.counters.Drop(peer.AddressLimit)
		return http.StatusTooManyRequests
	}
	l.handshakes++
	l.handlers.Add(1)
	return http.StatusOK
}

// awaitHello upgrades the request and reads the client's hello. It returns nil if either fails.
func (l *Listener) awaitHello(w http.ResponseWriter, r *http.Request) socket {
	upgraded := l.upgrade(w, r)
	if upgraded == nil {
		return nil
	}
	s := newNativeSocket(upgraded)
	timeout, cancel := context.WithTimeout(l.closing, l.limits.ConnectTimeout)
	defer cancel()
	stopTimeout := context.AfterFunc(timeout, s.close)
	packet, err := s.read()
	k, payload, ok := parsePacket(packet)
	switch {
	case err != nil:
		l.counters.Drop(peer.HandshakeFailed)
	case !ok || k != hello:
		l.counters.Drop(peer.Malformed)
	case binary.LittleEndian.Uint16(payload) != peer.Version:
		l.counters.Drop(peer.WrongVersion)
		if s.write(append([]byte{byte(hello)}, helloPayload...)) == nil {
			_, _ = s.read() // the client hangs up once it has read our version
		}
	case stopTimeout():
		l.counters.CountReceived(len(packet))
		return s
	}
	s.close()
	return nil
}

// finishHandshake opens c and queues it for Accept. It reports false if the handshake failed or the listener has closed.
func (l *Listener) finishHandshake(c *conn, succeeded bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handshakes--
	l.byAddress.End(remote.Host(c.remote))
	if !succeeded || l.closing.Err() != nil {
		return false
	}
	c.helloDue = true
	c.state.Open()
	l.open[c] = struct{}{}
	l.waiting.Push(c)
	return true
}
