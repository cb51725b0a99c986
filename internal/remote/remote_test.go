package remote

import (
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressCountsByItsNetwork(t *testing.T) {
	for address, network := range map[string]string{
		"192.0.2.7:5":            "192.0.2.7/32",
		"192.0.2.7":              "192.0.2.7/32",
		"[::ffff:192.0.2.7]:5":   "192.0.2.7/32",
		"[2001:db8:1:2:3::4]:5":  "2001:db8:1:2::/64",
		"[2001:db8:1:2:3::4]":    "2001:db8:1:2::/64",
		"[fe80::1%eth0]:5":       "fe80::/64",
		"memory:1":               "invalid Prefix",
		"play.example.com:30777": "invalid Prefix",
	} {
		assert.Equal(t, network, Network(Host(address)).String(), address)
	}
	assert.True(t, IsLoopback(Network(Host("127.0.0.2"))))
	assert.True(t, IsLoopback(Network(Host("::1"))))
	assert.False(t, IsLoopback(Network(Host("10.0.0.1"))))
}

func request(from string, forwardedFor ...string) *http.Request {
	return &http.Request{RemoteAddr: from, Host: "inside:8080", Header: http.Header{
		"X-Forwarded-For": forwardedFor, "X-Forwarded-Host": {"play.example.com, edge"},
		"Forwarded": {"for=192.0.2.66"}, "X-Real-Ip": {"192.0.2.66"},
	}}
}

func TestOnlyNamedProxiesAreBelieved(t *testing.T) {
	proxies, err := ParseProxies([]string{" 10.1.2.3/8 ", "::1", "::ffff:172.16.0.0/108"})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		request *http.Request
		want    string
	}{
		"a stranger":            {request("192.0.2.7:5", "192.0.2.66"), "192.0.2.7:5"},
		"one proxy":             {request("10.0.0.1:5", "192.0.2.7"), "192.0.2.7:0"},
		"a mapped proxy":        {request("[::ffff:172.16.0.1]:5", "2001:db8::7"), "[2001:db8::7]:0"},
		"two proxies":           {request("[::1]:5", "192.0.2.7:4000, 10.0.0.2"), "192.0.2.7:0"},
		"a forged start":        {request("10.0.0.1:5", "192.0.2.66, 10.0.0.2, 192.0.2.7"), "192.0.2.7:0"},
		"a forged line":         {request("10.0.0.1:5", "192.0.2.66", "192.0.2.7"), "192.0.2.7:0"},
		"no header":             {request("10.0.0.1:5"), "10.0.0.1:5"},
		"a hop with no address": {request("10.0.0.1:5", "192.0.2.66, unknown"), "10.0.0.1:5"},
		"a player inside":       {request("10.0.0.1:5", "10.0.0.9"), "10.0.0.9:0"},
	} {
		assert.Equal(t, c.want, proxies.Address(c.request), name)
	}
	assert.Equal(t, "play.example.com", proxies.Host(request("10.0.0.1:5")))
	assert.Equal(t, "inside:8080", proxies.Host(request("192.0.2.7:5")))
}

func TestAUnixSocketIsAProxyOnlyIfItIsNamed(t *testing.T) {
	r := request("@", "192.0.2.7").WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{}))
	proxies, err := ParseProxies([]string{"unix"})
	require.NoError(t, err)
	assert.Equal(t, "192.0.2.7:0", proxies.Address(r))
	assert.Equal(t, "@", Proxies{}.Address(r))
}

func TestABadProxyNamesTheCause(t *testing.T) {
	for name, cause := range map[string]string{"nginx": "give an IP address", "": "give an IP address", "0.0.0.0/0": "anybody"} {
		_, err := ParseProxies([]string{name})
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzAForgedHeaderChangesNothing(f *testing.F) {
	f.Add("192.0.2.66, 10.0.0.2")
	f.Add(`"[::1`)
	proxies, err := ParseProxies([]string{"10.0.0.0/8"})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, forged string) {
		require.Equal(t, "192.0.2.7:5", proxies.Address(request("192.0.2.7:5", forged)))
		require.Equal(t, "192.0.2.7:0", proxies.Address(request("10.0.0.1:5", forged+", 192.0.2.7")))
		require.True(t, Host(proxies.Address(request("10.0.0.1:5", forged))).IsValid())
	})
}
