//go:build !js

package ws

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/peer"
)

func dialSocket(ctx context.Context, url string, client *http.Client, limits peer.Limits) (socket, error) {
	throttled := *cmp.Or(client, http.DefaultClient)
	if throttled.Transport == nil {
		throttled.Transport = http.DefaultTransport
	}
	throttled.Transport = throttlingTransport{throttled.Transport, limits}
	var conn *websocket.Conn
	var response *http.Response
	var err error
	// The upgrade checks a SHA-1 that protects nothing, and GODEBUG=fips140=only would panic at it.
	// TLS still negotiates only approved algorithms.
	fips.Exempt(func() {
		conn, response, err = websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: &throttled})
	})
	if err == nil {
		return newNativeSocket(conn), nil
	}
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return nil, dialError{transport.ErrUntrusted, untrusted.Error()}
	}
	switch {
	case response == nil:
		for errors.Unwrap(err) != nil { // the outer layers repeat the URL
			err = errors.Unwrap(err)
		}
		return nil, dialError{transport.ErrNoAnswer, err.Error()}
	case response.StatusCode == http.StatusForbidden:
		return nil, dialError{transport.ErrUntrusted, "it answered " + response.Status}
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, dialError{transport.ErrLimit, "it is at its limit of Handshakes"}
	}
	return nil, dialError{transport.ErrNoAnswer, "it answered " + response.Status}
}

// throttlingTransport puts a throttle on the connection that an upgrade returns as its body.
type throttlingTransport struct {
	inner  http.RoundTripper
	limits peer.Limits
}

func (t throttlingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.inner.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		return response, err
	}
	if body, ok := response.Body.(io.ReadWriteCloser); ok {
		response.Body = throttledBody{newThrottle(body, body, t.limits, new(peer.Counters)), body}
	}
	return response, nil
}

type throttledBody struct {
	*throttle
	io.Writer
}
