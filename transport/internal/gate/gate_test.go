package gate

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport/internal/peer"
)

var start = time.Unix(1000, 0)

// begin tries 1,000 handshakes, and returns how many began. If they are quick, each ends before the next.
func begin(h *Handshakes, now time.Time, host string, quick bool) (began int) {
	for range 1000 {
		if h.Begin(now, netip.MustParseAddr(host)) {
			began++
			if quick {
				h.End(netip.MustParseAddr(host))
			}
		}
	}
	return began
}

func TestStalledHandshakesUseUpOnlyTheirOwnNetworksShare(t *testing.T) {
	h := NewHandshakes(peer.Limits{})
	assert.Equal(t, 128, begin(h, start, "2001:db8::1", false))
	assert.Zero(t, begin(h, start.Add(time.Minute), "2001:db8::2", false))
	assert.Equal(t, 128, begin(h, start.Add(time.Minute), "2001:db8:0:1::1", false))

	h.End(netip.MustParseAddr("2001:db8::1"))
	assert.Equal(t, 1, begin(h, start.Add(time.Minute), "2001:db8::2", false))
}

func TestQuickHandshakesAreHeldToARate(t *testing.T) {
	h := NewHandshakes(peer.Limits{HandshakesPerAddress: 10})
	assert.Equal(t, 10, begin(h, start, "192.0.2.1", true))
	assert.Equal(t, 5, begin(h, start.Add(time.Second/2), "::ffff:192.0.2.1", true))
}

func TestTheDefaultGrowsWithHandshakesAndLeavesLoopbackOut(t *testing.T) {
	assert.Equal(t, 500, begin(NewHandshakes(peer.Limits{Handshakes: 1000}), start, "192.0.2.1", false))
	assert.Equal(t, 1000, begin(NewHandshakes(peer.Limits{}), start, "127.0.0.1", false))
	assert.Equal(t, 3, begin(NewHandshakes(peer.Limits{HandshakesPerAddress: 3}), start, "127.0.0.1", false))
}

func TestQuietNetworksAreForgotten(t *testing.T) {
	h := NewHandshakes(peer.Limits{})
	for i := range 10_000 {
		host := netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)})
		require.True(t, h.Begin(start.Add(time.Duration(i)*10*time.Millisecond), host))
		h.End(host)
	}
	assert.LessOrEqual(t, len(h.networks), 102)
}

func TestOriginsMatchAsPeoplePasteThem(t *testing.T) {
	origins, err := ParseOrigins([]string{" *.Example.com", "https://games.example/", ""})
	require.NoError(t, err)
	for origin, allowed := range map[string]bool{
		"":                             true,
		"https://own.example:8443":     true,
		"http://a.example.com":         true,
		"https://games.example":        true,
		"http://games.example":         false,
		"https://own.example":          false,
		"https://a.example.com.evil.x": false,
		"null":                         false,
		"://":                          false,
	} {
		assert.Equal(t, allowed, origins.Allow(origin, "OWN.example:8443"), origin)
	}
	_, err = ParseOrigins([]string{"["})
	assert.ErrorContains(t, err, "not a pattern")
}
