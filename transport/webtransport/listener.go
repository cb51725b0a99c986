//go:build !js

package webtransport

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/gate"
	"github.com/archenet/archenet/transport/internal/pasted"
	"github.com/archenet/archenet/transport/internal/peer"
)

// Listener is a transport.Listener for WebTransport, on a UDP port of its own.
type Listener struct {
	// givenLimits have no defaults filled in, and limits have a server's.
	givenLimits, limits peer.Limits
	origins             gate.Origins
	proxies             remote.Proxies
	public              address
	isHostGiven         bool          // Config.PublicHost has a host
	certificates        *certificates // nil if the author has brought their own
	passKey             string
	counters            peer.Counters

	quic   quic.Transport
	server wt.Server
	// closing ends when Close is called.
	closing      context.Context
	beginClosing context.CancelFunc
	close        func() error
	running      sync.WaitGroup

	mu         sync.Mutex
	handshakes int
	byAddress  *gate.Handshakes
	waiting    peer.Queue[serverConn]
}

// Listen listens on a UDP address, such as ":8080". That may have the same number as the page's TCP port.
func Listen(address string, config Config) (*Listener, error) {
	l, err := newListener(config)
	if err != nil {
		return nil, fmt.Errorf("webtransport: %w", err)
	}
	if err := l.start(pasted.Trim(address), config.TLS); err != nil {
		return nil, fmt.Errorf("webtransport: cannot listen on %q: %w", address, err)
	}
	return l, nil
}

func newListener(config Config) (l *Listener, err error) {
	limits := peer.Limits(config.Limits)
	l = &Listener{givenLimits: limits, limits: limits.For(peer.Server), byAddress: gate.NewHandshakes(limits), passKey: rand.Text()}
	l.origins, err = gate.ParseOrigins(config.Origins)
	if err != nil {
		return nil, fmt.Errorf("Config.Origins %w", err)
	}
	l.proxies, err = remote.ParseProxies(config.Proxies)
	if err != nil {
		return nil, fmt.Errorf("Config.Proxies: %w", err)
	}
	l.public, err = parsePublicHost(config.PublicHost)
	if err != nil {
		return nil, fmt.Errorf("Config.PublicHost is %q: %w", config.PublicHost, err)
	}
	switch given := config.TLS; {
	case config.Rotation < 0 || config.Rotation > maxRotation:
		return nil, fmt.Errorf("Config.Rotation is %v: browsers take only short-lived certificates by their hashes, so give up to %v", config.Rotation, maxRotation)
	case given == nil:
		l.certificates = &certificates{rotation: cmp.Or(config.Rotation, maxRotation)}
	case len(given.Certificates) == 0 && given.GetCertificate == nil && given.GetConfigForClient == nil:
		return nil, errors.New("Config.TLS has no certificate: add one, or leave TLS nil for the listener to make its own")
	}
	return l, checkSupported()
}

// parsePublicHost reads [Config.PublicHost]. The host or the port is zero if it is not given.
func parsePublicHost(text string) (address, error) {
	text, err := clean(text)
	if err != nil {
		return address{}, err
	}
	if host := strings.Trim(text, "[]"); isHost(host) {
		return address{host: host}, nil
	}
	public, err := parseAddress(text)
	if err != nil || strings.ContainsAny(text, "/#") {
		return address{}, errors.New(`give a name or an IP address, with or without a port, such as "play.example.com:7777"`)
	}
	return public, nil
}

func (l *Listener) start(address string, tlsConfig *tls.Config) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return rootCause(err)
	}
	local := socket.LocalAddr().(*net.UDPAddr)
	l.public.port = cmp.Or(l.public.port, uint16(local.Port))
	if net.ParseIP(l.public.host).IsUnspecified() {
		l.public.host = ""
	}
	l.isHostGiven = l.public.host != ""
	if tlsConfig == nil {
		tlsConfig = &tls.Config{GetCertificate: l.currentCertificate, SessionTicketsDisabled: true}
		if !local.IP.IsUnspecified() {
			l.public.host = cmp.Or(l.public.host, local.IP.String())
		}
	}
	l.closing, l.beginClosing = context.WithCancel(context.Background())
	l.quic = quic.Transport{
		Conn: socket, ConnContext: l.beginHandshake,
		// A client proves its address before it costs anything, or counts against that address's share.
		VerifySourceAddress: func(net.Addr) bool { return true },
	}
	l.server = wt.Server{
		H3:          &http3.Server{Handler: http.HandlerFunc(l.serveRequest), MaxHeaderBytes: 16 << 10},
		CheckOrigin: func(*http.Request) bool { return true }, // serveRequest has checked it
		// A browser that follows the newer drafts sends nothing without this credit.
		Config: &wt.Config{MaxIncomingStreams: 1, MaxIncomingData: 4 * streamWindow},
	}
	monitorOf := func(ctx context.Context) *monitor { return handshakeOf(ctx).monitor }
	arrivals, err := l.quic.ListenEarly(forHTTP3(tlsConfig), quicConfig(l.limits, monitorOf))
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	l.close = sync.OnceValue(l.shutDown)
	l.running.Go(func() {
		defer arrivals.Close()
		for conn, err := arrivals.Accept(l.closing); err == nil; conn, err = arrivals.Accept(l.closing) {
			l.running.Go(func() { l.serveQUIC(conn) })
		}
	})
	return nil
}

func (l *Listener) currentCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	current, _ := l.certificates.at(time.Now())
	return current, nil
}

// Accept implements transport.Listener.
func (l *Listener) Accept() (transport.Conn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == 0 || l.closing.Err() != nil {
		return nil, false
	}
	return l.waiting.Pop(), true
}

// Address returns host:port, followed by # and the hashes of the listener's own certificates if it has them.
// It changes with each rotation, and what it returns stays good for at least one [Config.Rotation].
// Any goroutine may call it.
func (l *Listener) Address() string { return l.address().String() }

func (l *Listener) address() address {
	a := l.public
	if l.certificates != nil {
		a.hashes = l.certificates.hashes(time.Now())
	}
	return a
}

// Stats implements transport.Listener.
func (l *Listener) Stats() transport.ListenerStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counters.Stats(l.handshakes + l.waiting.Len())
}

// Close implements transport.Listener, in at most five seconds.
func (l *Listener) Close() error { return l.close() }

func (l *Listener) shutDown() error {
	l.mu.Lock()
	l.beginClosing()
	l.waiting = peer.Queue[serverConn]{}
	l.mu.Unlock()
	l.running.Wait()
	return errors.Join(l.server.Close(), l.quic.Close(), l.quic.Conn.Close())
}
