package webtransport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

type dialer struct {
	target target
	// err is why no connection can be made.
	err    error
	config Config
}

// Dialer returns a dialer that works natively and on js/wasm. Spaces and quotes round the address are ignored.
//
// Give it the URL of a [Listener.Handler], with any of the schemes http, https, ws and wss. Each connection then asks
// there for the listener's address, so it has the right hashes after a rotation or a restart. It also takes a
// [Listener.Address], which lasts until the second rotation, and then gives transport.ErrFingerprint.
//
// In a page, a path such as "/play" is on the page's own site.
//
// A browser does not say why a session failed, so there a wrong or expired certificate shows as transport.ErrNoAnswer.
func Dialer(address string, config Config) transport.Dialer {
	t, err := parseTarget(absolute(address))
	if err != nil {
		return dialer{err: fmt.Errorf("%w: bad address: %w", transport.ErrNoAnswer, err)}
	}
	return dialer{t, checkSupported(), config}
}

func (d dialer) Dial() transport.Conn {
	state := peer.New(peer.Limits(d.config.Limits), peer.Client, new(peer.Counters), d.target.name)
	c := newConn(state, d.target.name)
	if d.err != nil {
		c.finish(d.err)
	} else {
		go func() { c.finish(d.connect(c)) }()
	}
	return c
}

// connect opens a session and runs c on it. It returns why that stopped, which becomes c's error unless it has one.
func (d dialer) connect(c *conn) error {
	timeout := time.AfterFunc(c.state.Limits.ConnectTimeout, func() { c.change(giveUp) })
	defer timeout.Stop()
	s, err := d.open(c.alive)
	if err == nil {
		c.run(shape(s, d.config.Shaper))
		if inspect(c, (*peer.State).Opened) {
			return errBroken
		}
		err = errors.New("it hung up without a hello")
	}
	why := refusal{transport.ErrNoAnswer, err.Error()}
	errors.As(err, &why)
	return fmt.Errorf("%w: cannot join %s: %s", why.kind, d.target.name, peer.PlainText(why.detail))
}

func giveUp(s *peer.State) {
	if s.Connecting() {
		s.End(s.NoAnswer())
	}
}

// open returns a session that lasts no longer than ctx.
func (d dialer) open(ctx context.Context) (session, error) {
	if d.target.url == nil {
		to := d.target.address
		to.host = cmp.Or(to.host, "127.0.0.1")
		return d.dialSession(ctx, to)
	}
	status, text, err := d.get(ctx, d.target.url.String())
	switch {
	case err != nil:
		return nil, err
	case status != http.StatusOK:
		return nil, refusalByStatus(status)
	}
	to, err := parseAddress(text)
	if err != nil {
		return nil, errors.New("its answer is not a WebTransport listener's address")
	}
	return d.dialSession(ctx, to.foundAt(d.target.url))
}

// refusal is why a session did not open: one of package transport's errors, and the details.
type refusal struct {
	kind   error
	detail string
}

func (r refusal) Error() string { return r.detail }

func refusalByStatus(status int) error {
	if status == http.StatusForbidden {
		return refusal{transport.ErrUntrusted, "it answered 403 Forbidden, as it does to a page whose origin is not allowed"}
	}
	return fmt.Errorf("it answered %d %s, and offers no WebTransport there", status, http.StatusText(status))
}
