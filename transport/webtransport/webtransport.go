// Package webtransport gives browsers datagrams, so that one lost packet holds up nothing behind it.
//
//   - To serve, see [Listen]. To tell pages where the listener is, see [Listener.Handler].
//   - To join from a page, with a WebSocket for when this cannot work, see [NewFallbackDialer].
//   - To join by WebTransport alone, natively or from js/wasm, see [Dialer].
//   - To use a certificate of your own in place of the listener's rotating ones, see [Config.TLS].
//
// On js/wasm the package has only its dialers. They use the browser's own WebTransport, and link no QUIC.
package webtransport

import (
	"crypto/tls"
	"time"

	"github.com/archenet/archenet/transport"
)

// Config configures [Listen] and the dialers. The zero value suits them all.
type Config struct {
	// Limits bound what the other side may cost this one.
	Limits transport.Limits

	// Origins are the sites whose pages may connect besides the one that serves [Listener.Handler], as in ws.Config.
	// Default: none.
	Origins []string

	// Proxies are the reverse proxies in front of [Listener.Handler], as in ws.Config. QUIC does not pass through them.
	// Default: none.
	Proxies []string

	// PublicHost is the host that players dial, with a port if the public one is not the one listened on:
	// "example.com:30777". Default: a dialer uses the host of the Handler's URL. The listener's Address then has the
	// host that it listens on, or none if that is all interfaces or TLS is set.
	PublicHost string

	// TLS brings a listener's certificates, which browsers must then trust by the usual rules, or the authorities that
	// a native dialer trusts. Browsers ignore it. Default: a listener makes its own certificates, and dialers know
	// them by their hashes.
	TLS *tls.Config

	// Rotation is how long a listener uses each certificate of its own. Default and most: six days.
	Rotation time.Duration

	// Shaper puts a bad link on a dialer's connections, above QUIC. Datagrams are lost, and the stream is delayed
	// as if it were sent again. Default: none.
	Shaper *transport.Shaper
}
