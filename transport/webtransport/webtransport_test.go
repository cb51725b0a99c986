//go:build !js

package webtransport

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

func TestMain(m *testing.M) { conformance.Main(m) }

func listen(t testing.TB, config Config) *Listener {
	listener, err := Listen("127.0.0.1:0", config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	return listener
}

func network(t testing.TB, config Config) conformance.Network {
	listener := listen(t, config)
	return conformance.Network{Listener: listener, Dialer: func(shaper *transport.Shaper) transport.Dialer {
		return Dialer(listener.Address(), Config{Limits: config.Limits, Shaper: shaper})
	}}
}

func TestWebTransportConforms(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, limits transport.Limits) conformance.Network {
		return network(t, Config{Limits: limits})
	})
}

func TestTheFallbackDialerConforms(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, limits transport.Limits) conformance.Network {
		listener := listen(t, Config{Limits: limits})
		site := httptest.NewServer(listener.Handler(nil))
		t.Cleanup(site.Close)
		return conformance.Network{Listener: listener, Dialer: func(shaper *transport.Shaper) transport.Dialer {
			return NewFallbackDialer(site.URL, Config{Limits: limits, Shaper: shaper})
		}}
	})
}

func match(t testing.TB, config Config) *conformance.Match {
	return conformance.NewMatch(t, network(t, config))
}
