package web

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport/webtransport"
)

func TestBrowserJoinsOverWebTransportBesideAKCPBotAndAWebSocketPage(t *testing.T) {
	m, modern, older := startLive(t, 2), openTab(t), openTab(t)
	older.doWithout("WebTransport")
	// On a busy machine, WebTransport could otherwise lose the race that the WebSocket starts after a second.
	modern.doWithout("WebSocket")
	modern.join(strings.Replace(m.URL, "127.0.0.1", "localhost", 1), "modern")
	older.join(m.URL, "older")
	assert.Equal(t, "WebTransport", modern.transport())
	assert.Equal(t, "WebSocket", older.transport())
	older.untilShown("#fallback", "this browser has no WebTransport")
	m.walk("modern", modern.pushKeys)
	m.walk("older", older.pushKeys)

	both := m.Listener.(listeners)
	assert.Equal(t, []int{1, 1, 2}, []int{both.webTransport.Stats().Open, both.webSocket.Stats().Open, both.Stats().Open})
	modern.untilShown("#scores", "older")
	modern.untilShown("#scores", "bot")
	older.untilShown("#scores", "modern")
}

// behind serves the match's site at another URL, which it returns. The site gets the requests that intercept leaves.
func (m *live) behind(intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	site, err := url.Parse(m.URL)
	require.NoError(m.t, err)
	proxy := httputil.NewSingleHostReverseProxy(site)
	proxy.ModifyResponse = func(answer *http.Response) error {
		answer.Header.Del("Content-Security-Policy") // it allows only the site's own UDP port
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	m.t.Cleanup(front.Close)
	return front.URL
}

// telling returns the URL of a page that is told to find WebTransport at this address.
func (m *live) telling(address string) string {
	return m.behind(func(w http.ResponseWriter, r *http.Request) bool {
		asks := r.URL.Path == "/play" && r.Header.Get("Upgrade") == ""
		if asks {
			fmt.Fprintln(w, address)
		}
		return asks
	})
}

// listenWithCertificate gives the match a listener whose certificate lasts for two days, and returns its address with the hash.
func (m *live) listenWithCertificate(from time.Time) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(m.t, err)
	template := &x509.Certificate{NotBefore: from, NotAfter: from.Add(48 * time.Hour), KeyUsage: x509.KeyUsageDigitalSignature}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(m.t, err)
	listener, err := webtransport.Listen("127.0.0.1:0", webtransport.Config{
		Origins: []string{"127.0.0.1:*"}, TLS: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
	})
	require.NoError(m.t, err)
	m.do(func() { m.server.Accept(listener) })
	return fmt.Sprintf("%s#%x", listener.Address(), sha256.Sum256(der))
}

func TestBrowserFallsBackWhenUDPIsUnanswered(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()

	page.join(m.telling(silent.LocalAddr().String()+"#"+strings.Repeat("ab", sha256.Size)), "me")
	assert.Equal(t, "WebSocket", page.transport())
	page.untilShown("#fallback", "UDP may be blocked")
	m.walk("me", page.pushKeys)
	require.NoError(t, silent.SetReadDeadline(time.Now().Add(patience)))
	_, _, err = silent.ReadFrom(make([]byte, 2048))
	assert.NoError(t, err, "the browser did try UDP")
}

func TestBrowserFallsBackFromABadCertificateAndExplainsARefusedOrigin(t *testing.T) {
	m, page := startLive(t, 3), openTab(t)
	good, expired := m.listenWithCertificate(time.Now().Add(-time.Hour)), m.listenWithCertificate(time.Now().Add(-72*time.Hour))
	wrongHash := good[:len(good)-16] + strings.Repeat("0", 16)
	for name, address := range map[string]string{"expired": expired, "wrong hash": wrongHash} {
		page.join(m.telling(address), name)
		assert.Equal(t, "WebSocket", page.transport(), name)
		m.walk(name, page.pushKeys)
	}

	page.do(chromedp.Navigate(m.behind(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Set("Origin", "https://stranger.example")
		return false
	}) + "?name=me"))
	assert.Contains(t, page.untilShown("#status", "Could not join: the server and this page do not trust each other"), "origin")

	page.doWithout("WebSocket")
	page.join(m.telling(good), "good")
	assert.Equal(t, "WebTransport", page.transport(), "only the dates and the hash were wrong")
}
