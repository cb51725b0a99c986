//go:build !js

package ws

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

// proxyFor returns the URL of a reverse proxy that rewrites Host, and whose visitors all come from one address.
func proxyFor(t *testing.T, m *conformance.Match, visitor string) string {
	target, err := url.Parse(strings.Replace(m.Listener.Address(), "ws", "http", 1))
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.In.RemoteAddr = visitor
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
		r.SetXForwarded()
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// dialAsPage opens a WebSocket with a forged forwarding header, and returns the status.
func dialAsPage(t *testing.T, address, origin string) (*websocket.Conn, int) {
	header := http.Header{"Origin": {origin}, "X-Forwarded-For": {"192.0.2.66"}, "X-Forwarded-Host": {"other.example"}}
	conn, response, err := websocket.Dial(t.Context(), address, &websocket.DialOptions{HTTPHeader: header})
	require.NotNil(t, response, "%v", err)
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

func acceptedAddress(t *testing.T, m *conformance.Match, conn *websocket.Conn) string {
	require.NoError(t, conn.Write(t.Context(), websocket.MessageBinary, append([]byte{byte(hello)}, helloPayload...)))
	m.Until("it is accepted", func() bool { return len(m.Servers) == 1 })
	return m.Servers[0].RemoteAddress()
}

func TestBehindANamedProxyAPageHasItsOwnAddressAndOrigin(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Proxies: []string{"127.0.0.1"}})
	site := proxyFor(t, m, "192.0.2.7:5")

	conn, status := dialAsPage(t, site, site)
	require.Equal(t, http.StatusSwitchingProtocols, status)
	assert.Equal(t, "192.0.2.7:0", acceptedAddress(t, m, conn))

	_, status = dialAsPage(t, site, "http://other.example")
	assert.Equal(t, http.StatusForbidden, status)
}

func TestForwardingHeadersFromAnybodyElseChangeNothing(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Proxies: []string{"10.0.0.0/8"}})

	conn, _ := dialAsPage(t, m.Listener.Address(), "")
	assert.Regexp(t, `^127\.0\.0\.1:[1-9]`, acceptedAddress(t, m, conn))

	_, status := dialAsPage(t, m.Listener.Address(), "http://other.example")
	assert.Equal(t, http.StatusForbidden, status)
	assert.PanicsWithValue(t, `ws: Config.Proxies: "nginx" is not a proxy's address: give an IP address or a network, such as "192.0.2.7" or "10.0.0.0/8"`,
		func() { NewListener(Config{Proxies: []string{"nginx"}}) })
}

func TestBehindAProxyEachAddressHasItsOwnShareOfHandshakes(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Proxies: []string{"127.0.0.1"}, Limits: transport.Limits{HandshakesPerAddress: 2}})
	var statuses []int
	for _, visitor := range []string{"[2001:db8::1]:5", "[2001:db8::2]:5", "[2001:db8::3]:5", "192.0.2.7:5"} {
		_, status := dialAsPage(t, proxyFor(t, m, visitor), "")
		statuses = append(statuses, status)
	}
	assert.Equal(t, []int{101, 101, 429, 101}, statuses)
	assert.EqualValues(t, 1, m.Drops("address_limit"))
}
