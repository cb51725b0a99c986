//go:build !js

package ws

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/coder/websocket"

	"github.com/archenet/archenet/transport"
)

func dialSocket(ctx context.Context, url string, client *http.Client) (socket, error) {
	conn, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: client})
	if err == nil {
		return newNativeSocket(conn), nil
	}
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return nil, failure{transport.ErrUntrusted, untrusted.Error()}
	}
	switch {
	case response == nil:
		for errors.Unwrap(err) != nil { // the outer layers repeat the URL
			err = errors.Unwrap(err)
		}
		return nil, failure{transport.ErrNoAnswer, err.Error()}
	case response.StatusCode == http.StatusForbidden:
		return nil, failure{transport.ErrUntrusted, "it answered " + response.Status}
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, failure{transport.ErrLimit, "it is at its limit of Handshakes"}
	}
	return nil, failure{transport.ErrNoAnswer, "it answered " + response.Status}
}
