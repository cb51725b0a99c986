package ws

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/pasted"
	"github.com/archenet/archenet/transport/internal/peer"
)

// Listener is a transport.Listener whose connections arrive through an http.Server.
type Listener struct {
	config Config
	limits peer.Limits
	tally  peer.Tally

	closing  context.Context
	close    context.CancelFunc
	handlers sync.WaitGroup

	mu       sync.Mutex
	arriving int
	waiting  peer.Queue[*conn]
	open     map[*conn]struct{}
}

// NewListener returns a listener to mount on an http.Server. It panics if an origin is not a valid pattern,
// and under GODEBUG=fips140=only before Go 1.26.
func NewListener(config Config) *Listener {
	if err := checkUpgradeAllowed(); err != nil {
		panic("ws: " + err.Error())
	}
	for _, origin := range config.Origins {
		if _, err := path.Match(origin, ""); err != nil {
			panic(fmt.Sprintf(`ws: Config.Origins has %q, which is not a pattern for path.Match: write it like "*.example.com"`, origin))
		}
	}
	l := &Listener{config: config, limits: peer.Limits(config.Limits).For(peer.Server), open: map[*conn]struct{}{}}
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
	return l.tally.Stats(l.arriving + l.waiting.Len())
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
	if status := l.arrive(); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	defer l.handlers.Done()
	s := l.greet(w, r)
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	c := newConn(peer.New(peer.Limits(l.config.Limits), peer.Server, &l.tally, r.RemoteAddr), r.RemoteAddr, hangUp)
	if !l.admit(c, s != nil) {
		if s != nil {
			s.close()
		}
		return
	}
	c.pump(ctx, s)
	c.finish(errBroken)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, c)
}

func (l *Listener) arrive() (status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closing.Err() != nil:
		return http.StatusServiceUnavailable
	case l.arriving+l.waiting.Len() >= l.limits.Handshakes:
		l.tally.Drop(peer.HandshakeLimit)
		return http.StatusTooManyRequests
	}
	l.arriving++
	l.handlers.Add(1)
	return http.StatusOK
}

// greet returns a socket whose client has said a good hello, or nil.
func (l *Listener) greet(w http.ResponseWriter, r *http.Request) socket {
	upgraded := l.upgrade(w, r)
	if upgraded == nil {
		return nil
	}
	s := newNativeSocket(upgraded)
	patience, cancel := context.WithTimeout(l.closing, l.limits.ConnectTimeout)
	defer cancel()
	inTime := context.AfterFunc(patience, s.close)
	frame, err := s.read()
	k, payload, ok := parseFrame(frame)
	switch {
	case err != nil:
		l.tally.Drop(peer.HandshakeFailed)
	case !ok || k != hello:
		l.tally.Drop(peer.Malformed)
	case binary.LittleEndian.Uint16(payload) != peer.Version:
		l.tally.Drop(peer.WrongVersion)
		if s.write(append([]byte{byte(hello)}, helloPayload...)) == nil {
			_, _ = s.read() // the client hangs up once it has read our version
		}
	case inTime():
		l.tally.CountReceived(len(frame))
		return s
	}
	s.close()
	return nil
}

func (l *Listener) admit(c *conn, greeted bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arriving--
	if !greeted || l.closing.Err() != nil {
		return false
	}
	c.helloDue = true
	c.state.Open()
	l.open[c] = struct{}{}
	l.waiting.Push(c)
	return true
}
