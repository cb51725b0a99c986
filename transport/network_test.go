package transport_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

func TestMain(m *testing.M) { conformance.Main(m) }

func memoryNetwork(_ *testing.T, limits transport.Limits) conformance.Network {
	memory := transport.NewMemory(limits)
	return conformance.Network{Listener: memory, Dialer: memory.Dialer, Virtual: true}
}

func kcpNetwork(t testing.TB, config transport.KCPConfig) conformance.Network {
	listener, err := transport.ListenKCP("127.0.0.1:0", config)
	require.NoError(t, err)
	return conformance.Network{Listener: listener, Dialer: func(shaper *transport.Shaper) transport.Dialer {
		return kcpDialer(t, listener.Address(), transport.KCPConfig{Limits: config.Limits, Shaper: shaper})
	}}
}

func kcpDialer(t testing.TB, address string, config transport.KCPConfig) transport.Dialer {
	dialer, err := transport.KCPDialer(address, config)
	require.NoError(t, err)
	return dialer
}

func kcpMatch(t testing.TB, config transport.KCPConfig) *conformance.Match {
	return conformance.NewMatch(t, kcpNetwork(t, config))
}

func TestMemoryConforms(t *testing.T) { conformance.Run(t, memoryNetwork) }

func TestKCPConforms(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, limits transport.Limits) conformance.Network {
		return kcpNetwork(t, transport.KCPConfig{Limits: limits})
	})
}
