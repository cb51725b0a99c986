package transport

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/archenet/archenet/transport/internal/arq"
	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/internal/seal"
	"github.com/archenet/archenet/transport/internal/socket"
)

// cookieRefresh is how often a client asks for a new cookie while a busy server ignores its handshake.
const cookieRefresh = 2 * time.Second

type kcpDialer struct {
	server serverAddress
	config KCPConfig
	tls    *tls.Config
}

// KCPDialer returns a dialer for host:port#fingerprint, as a listener's Address gives it. A bare
// host:port needs [KCPConfig.TLS] or [KCPConfig.Insecure]. Each connection has a socket of its own
// until it ends, so close those that are no longer wanted. Spaces and quotes round the address are ignored.
// Under GODEBUG=fips140=only it fails with errors.ErrUnsupported.
func KCPDialer(address string, config KCPConfig) (Dialer, error) {
	if err := seal.CheckAllowed(); err != nil {
		return nil, err
	}
	server, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := clientTLS(server, &config)
	if err != nil {
		return nil, err
	}
	return &kcpDialer{server, config, tlsConfig}, nil
}

// kcpClient is a connection and the handshake that leads to it, under the connection's lock.
type kcpClient struct {
	kcpConn
	dialer *kcpDialer
	id     uint64

	hosts          []netip.AddrPort // what the name resolved to; hellos try each in turn
	hellos         int
	lastHello      time.Time
	cookie         packet.Cookie
	gotCookie      chan struct{}
	hasCookie      bool
	answered       bool // the server has joined the TLS handshake
	pipe           *handshake.Pipe
	stopConnecting context.CancelFunc
}

func (d *kcpDialer) Dial() Conn {
	var id [8]byte
	rand.Read(id[:])
	c := &kcpClient{dialer: d, id: binary.LittleEndian.Uint64(id[:]), gotCookie: make(chan struct{})}
	c.name, c.role, c.done = d.server.String(), peer.Client, make(chan struct{})
	c.setState(peer.New(peer.Limits(d.config.Limits), peer.Client, new(peer.Counters), c.name))
	life, release := context.WithCancel(context.Background())
	connecting, stopConnecting := context.WithTimeout(life, c.state.Limits.ConnectTimeout)
	c.release, c.stopConnecting = release, stopConnecting
	go func() {
		defer close(c.done)
		err := c.connect(connecting)
		c.change(func() {
			c.pipe = nil
			if c.state.Connecting() {
				c.state.End(err)
			}
		})
		<-life.Done()
		if c.socket != nil {
			_ = c.socket.Close() // the connection has already ended, with a reason of its own
		}
	}()
	return c
}

// connect runs the handshake, and returns why it stopped. It returns an error even after a success, which stops it
// by cancelling ctx, so the caller uses the error only if the connection has not opened.
func (c *kcpClient) connect(ctx context.Context) error {
	if err := c.openSocket(ctx); err != nil {
		return fmt.Errorf("%w from %s: %w", ErrNoAnswer, c.name, rootCause(err))
	}
	pipe := c.awaitCookie(ctx)
	if pipe == nil {
		return c.state.NoAnswer()
	}
	err := handshake.Client(pipe, c.dialer.tls, c.id, func(secrets handshake.Secrets) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.setKeys(c.id, secrets.FromClient, secrets.FromServer)
	})
	switch {
	case errors.Is(err, ErrFingerprint):
		return err
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return c.state.NoAnswer()
	}
	return fmt.Errorf("%w: the handshake with %s failed: %s", ErrUntrusted, c.name, peer.PlainText(err.Error()))
}

func (c *kcpClient) openSocket(ctx context.Context) error {
	hosts, err := c.dialer.server.resolve(ctx)
	if err != nil {
		return err
	}
	var local net.UDPAddr // every interface, so that the connection survives a change of network
	if first := hosts[0].Addr(); len(hosts) == 1 && (first == loopback || first == netip.IPv6Loopback()) {
		local.IP = first.AsSlice() // a socket on loopback does not make a firewall ask the player for permission
	}
	conn, err := net.ListenUDP("udp", &local)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts = hosts
	c.socket = c.dialer.config.startSocket(conn, socket.Options{}, c.route)
	return nil
}

// awaitCookie repeats the hello until it is answered. It returns nil if ctx ends first.
func (c *kcpClient) awaitCookie(ctx context.Context) *handshake.Pipe {
	ticker := time.NewTicker(peer.HelloInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.hasCookie {
			defer c.mu.Unlock()
			c.pipe = handshake.NewPipe(ctx, c.path.Remote, c.sendHandshake)
			return c.pipe
		}
		c.path.Remote = c.hosts[c.hellos%len(c.hosts)]
		c.sendHello()
		c.mu.Unlock()
		select {
		case <-ticker.C:
		case <-c.gotCookie:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *kcpClient) sendHello() {
	c.hellos, c.lastHello = c.hellos+1, time.Now()
	c.writeToSocket((&packet.Packet{Type: packet.Hello, ID: c.id, Version: peer.Version}).Append(c.buffer[:0]), c.path)
}

func (c *kcpClient) sendHandshake(segments []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.answered && time.Since(c.lastHello) > cookieRefresh {
		c.sendHello()
	}
	p := packet.Packet{Type: packet.Handshake, ID: c.id, Cookie: c.cookie, Body: segments}
	c.writeToSocket(p.Append(c.buffer[:0]), c.path)
}

// route takes each packet from the socket. It goes by the connection ID and not by the source, since a server
// with several addresses may answer from any.
func (c *kcpClient) route(data []byte, from socket.Path) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := packet.Parse(data)
	connecting := c.state.Connecting()
	switch {
	case !ok || p.Type == packet.Hello || p.Type == packet.Handshake && !arq.Valid(p.Body):
		c.state.Drop(peer.Malformed)
	case p.ID != c.id:
		c.state.Drop(peer.UnknownConnection)
	case p.Type.Sealed():
		c.handlePacket(data, &p, from)
		if connecting && !c.state.Connecting() {
			c.stopConnecting()
		}
	case connecting && c.handleHandshakePacket(&p, from.Remote):
		c.state.CountReceived(len(data))
	default:
		c.state.Drop(peer.Replayed)
	}
}

// handleHandshakePacket takes a packet that is not sealed. It reports false if the handshake no longer needs it.
func (c *kcpClient) handleHandshakePacket(p *packet.Packet, from netip.AddrPort) bool {
	switch {
	case p.Type == packet.Handshake && c.pipe != nil:
		c.answered = true
		return c.pipe.Input(p.Body)
	case p.Type == packet.Refusal && !c.hasCookie:
		c.state.End(peer.VersionError(int(p.Version)))
		c.service()
	case p.Type == packet.Retry && !c.hasCookie:
		if slices.Contains(c.hosts, from) {
			c.path.Remote = from
		}
		c.cookie, c.hasCookie = p.Cookie, true
		close(c.gotCookie)
	case p.Type == packet.Retry && !c.answered && (from == c.path.Remote || !slices.Contains(c.hosts, from)):
		c.cookie = p.Cookie
	default:
		return false
	}
	return true
}
