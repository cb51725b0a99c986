// Package ws is the transport for browsers: both lanes on one WebSocket.
//
//   - To serve, mount a [Listener] on an http.Server, which also brings TLS.
//   - To join, natively or from js/wasm, see [Dialer].
//   - To let in a page from another site, see [Config.Origins].
//   - To serve behind a reverse proxy, see [Config.Proxies].
//
// TCP delivers everything late rather than some of it on time. So while the socket is behind,
// datagrams are skipped instead of queued.
package ws

import (
	"net/http"

	"github.com/archenet/archenet/transport"
)

// Config configures [NewListener] and [Dialer]. The zero value suits both.
type Config struct {
	// Limits bound what the other side may cost this one.
	Limits transport.Limits

	// Origins are the sites besides the listener's own whose pages may connect, as patterns for
	// path.Match: "*.example.com", or "https://example.com" to fix the scheme. A client that sends no
	// origin is not a page, and is let in. Default: none.
	Origins []string

	// Proxies are the reverse proxies in front of a listener: addresses, networks such as "10.0.0.0/8", or "unix" for
	// a Unix socket. From them and nobody else, X-Forwarded-For gives a player's address, and X-Forwarded-Host the
	// listener's own site. Each must set X-Forwarded-For or append to it. Default: none.
	Proxies []string

	// URL is what a listener's Address returns, since a handler cannot know where it is mounted.
	URL string

	// HTTPClient is what a native dialer connects with, and so decides which certificates it trusts.
	// Browsers ignore it. Default: http.DefaultClient.
	HTTPClient *http.Client

	// Shaper puts a bad link on a dialer's connections. Datagrams are lost, and everything else is
	// delayed as if it were sent again. Default: none.
	Shaper *transport.Shaper
}
