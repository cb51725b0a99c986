package ws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/pasted"
	"github.com/archenet/archenet/transport/internal/peer"
)

type dialer struct {
	url    string
	config Config
}

// Dialer returns a dialer for a ws:// or wss:// URL; http:// and https:// mean the same. It works
// natively and on js/wasm. A browser does not say why a connection failed, so there a refused origin
// or certificate shows as transport.ErrNoAnswer. Spaces and quotes round the URL are ignored.
func Dialer(url string, config Config) transport.Dialer { return dialer{url, config} }

func (d dialer) Dial() transport.Conn {
	target, name, err := parseURL(d.url)
	err = cmp.Or(err, checkUpgradeAllowed())
	ctx, hangUp := context.WithCancel(context.Background())
	c := newConn(peer.New(peer.Limits(d.config.Limits), peer.Client, new(peer.Counters), name), name, hangUp)
	c.helloDue = true
	if err != nil {
		c.finish(err)
	} else {
		go func() { c.finish(d.connect(ctx, c, target)) }()
	}
	return c
}

// parseURL returns the URL to dial. It also returns a name for errors, without the password or query that the URL may hold.
func parseURL(text string) (target, name string, err error) {
	cleaned := pasted.Trim(text)
	// The query is left out, because it may hold any text, and a secret that an error should not repeat.
	place, _, _ := strings.Cut(cleaned, "?")
	if err := pasted.Check(place, func(r rune) bool { return unicode.IsPrint(r) && !strings.ContainsRune("\"`“”<>", r) }); err != nil {
		return "", "", fmt.Errorf("%w: bad URL %q: %w", transport.ErrNoAnswer, place, err)
	}
	u, err := url.Parse(cleaned)
	if err != nil || u.Host == "" || !slices.Contains([]string{"ws", "wss", "http", "https"}, u.Scheme) {
		return "", "", fmt.Errorf("%w: %q is not a URL like ws://host:port/path", transport.ErrNoAnswer, text)
	}
	if u.Scheme[0] == 'h' {
		u.Scheme = "ws" + u.Scheme[len("http"):]
	}
	u.Fragment = ""
	return u.String(), u.Scheme + "://" + u.Host + u.EscapedPath(), nil
}

// connect opens the socket and runs the connection on it. It returns why that stopped, which becomes the
// connection's error unless it already has one.
func (d dialer) connect(ctx context.Context, c *conn, target string) error {
	timeout, cancel := context.WithTimeout(ctx, c.state.Limits.ConnectTimeout)
	defer cancel()
	stop := context.AfterFunc(timeout, func() {
		c.change(func() {
			if c.state.Connecting() {
				c.state.End(c.state.NoAnswer())
			}
		})
	})
	defer stop()

	s, err := dialSocket(timeout, target, d.config.HTTPClient, c.state.Limits)
	if err == nil {
		if d.config.Shaper != nil {
			s = shape(s, d.config.Shaper)
		}
		c.run(ctx, s)
		if c.state.Opened() { // safe without the lock, since only this goroutine opens the connection
			return errBroken
		}
		err = dialError{transport.ErrNoAnswer, "it hung up without a hello"}
	}
	var why dialError
	if timeout.Err() == context.DeadlineExceeded || !errors.As(err, &why) {
		return c.state.NoAnswer()
	}
	return fmt.Errorf("%w: cannot join %s: %s", why.kind, c.remote, peer.PlainText(why.detail))
}

// dialError is why a socket did not open: one of package transport's errors, and the details.
type dialError struct {
	kind   error
	detail string
}

func (f dialError) Error() string { return f.detail }
