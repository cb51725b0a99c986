package web

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var smallProgram = program{wasm: []byte(strings.Repeat("wasm", 1000)), loader: []byte("loader")}

func buildSmall(context.Context) (program, error) { return smallProgram, nil }

func serveSmall(t *testing.T, config Config) *Site {
	config.Listen = "127.0.0.1:0"
	site, err := serve(t.Context(), config, buildSmall)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, site.Close()) })
	return site
}

func fetch(t *testing.T, client *http.Client, url string, header http.Header) (*http.Response, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header = header
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(body)
}

func TestThePageIsToldWhichGameToPlay(t *testing.T) {
	site := serveSmall(t, Config{Input: "held", TickRate: 30})
	_, settings := fetch(t, http.DefaultClient, site.URL+"settings.json", http.Header{})
	assert.Contains(t, settings, `"input":"held","tickRate":30`)
	response, _ := fetch(t, http.DefaultClient, site.URL+"web.go", http.Header{})
	assert.Equal(t, http.StatusNotFound, response.StatusCode)
}

func TestTheProgramIsCompressedAndFetchedOnce(t *testing.T) {
	url := serveSmall(t, Config{}).URL + "arena.wasm"
	response, body := fetch(t, http.DefaultClient, url, http.Header{})
	assert.True(t, response.Uncompressed)
	assert.Equal(t, string(smallProgram.wasm), body)

	_, body = fetch(t, http.DefaultClient, url, http.Header{"Accept-Encoding": {"identity"}})
	assert.Equal(t, string(smallProgram.wasm), body)
	response, _ = fetch(t, http.DefaultClient, url, http.Header{"If-None-Match": {response.Header.Get("ETag")}})
	assert.Equal(t, http.StatusNotModified, response.StatusCode)
}

func TestTheProgramIsCachedForGoodOnlyUnderItsOwnVersion(t *testing.T) {
	site := serveSmall(t, Config{})
	_, body := fetch(t, http.DefaultClient, site.URL+"settings.json", http.Header{})
	var told settings
	require.NoError(t, json.Unmarshal([]byte(body), &told))
	response, body := fetch(t, http.DefaultClient, site.URL+told.Program, http.Header{})
	assert.Len(t, body, told.ProgramBytes)
	assert.Equal(t, "public, max-age=31536000, immutable", response.Header.Get("Cache-Control"))

	for _, route := range []string{"", "settings.json", "page.js", "arena.wasm", "arena.wasm?v=older"} {
		response, _ := fetch(t, http.DefaultClient, site.URL+route, http.Header{})
		assert.Equal(t, "no-cache", response.Header.Get("Cache-Control"), route)
	}
}

func TestOnlyListedOriginsMayConnect(t *testing.T) {
	site := serveSmall(t, Config{Origins: []string{"friend.example"}})
	for origin, want := range map[string]int{
		strings.TrimSuffix(site.URL, "/"): http.StatusSwitchingProtocols,
		"https://friend.example":          http.StatusSwitchingProtocols,
		"https://stranger.example":        http.StatusForbidden,
	} {
		socket, response, err := websocket.Dial(t.Context(), site.Listener.Address(), &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
		require.NotNil(t, response, "%v", err)
		assert.Equal(t, want, response.StatusCode, origin)
		if err == nil {
			assert.NoError(t, socket.CloseNow())
		}
	}
}

func TestWebTransportHasThePagesPortUnlessThatIsSpokenFor(t *testing.T) {
	var first *Site
	var address string
	for range 5 { // another program may have a free TCP port's number in UDP
		first = serveSmall(t, Config{})
		address = strings.Trim(strings.TrimPrefix(first.URL, "http:"), "/")
		if portOf(address) == first.UDPPort {
			break
		}
	}
	require.Equal(t, portOf(address), first.UDPPort)
	require.NoError(t, first.Close())

	expectAnotherPort := func(config Config) {
		site, err := serve(t.Context(), config, buildSmall)
		require.NoError(t, err)
		assert.NotEqual(t, first.UDPPort, site.UDPPort)
		_, told := fetch(t, &http.Client{Transport: &http.Transport{}}, site.URL+"play", http.Header{})
		assert.Regexp(t, fmt.Sprint("^:", site.UDPPort, "/"), told)
		assert.NoError(t, site.Close())
	}
	expectAnotherPort(Config{Listen: address, KCP: address})
	taken, err := net.ListenPacket("udp", address)
	require.NoError(t, err)
	defer taken.Close()
	expectAnotherPort(Config{Listen: address})

	_, err = serve(t.Context(), Config{Listen: "127.0.0.1:0", WebTransport: address}, buildSmall)
	assert.ErrorContains(t, err, fmt.Sprintf("cannot listen on %q", address), "a port that was asked for is not replaced")
}

func TestBehindAProxyThePageIsToldAndAllowedOnlyAnAddressThatItCanReach(t *testing.T) {
	for _, c := range []struct{ public, site, told, allowed string }{
		{"", "play.example.com", ":PORT/", "play.example.com:PORT"},
		{"", "localhost:8080", ":PORT/", "127.0.0.1:PORT"},
		{"", "[2001:db8::1]", ":PORT/", "*:PORT"},
		{":443", "play.example.com", ":443/", "play.example.com:443"},
		{"udp.example.com:443", "play.example.com", "udp.example.com:443/", "udp.example.com:443"},
	} {
		site := serveSmall(t, Config{Proxies: []string{"127.0.0.1"}, WebTransport: "127.0.0.1:0", PublicHost: c.public})
		withPort, forwarded := strings.NewReplacer("PORT", fmt.Sprint(site.UDPPort)).Replace, http.Header{"X-Forwarded-Host": {c.site}}
		_, told := fetch(t, http.DefaultClient, site.URL+"play", forwarded)
		assert.Regexp(t, "^"+withPort(c.told), told)
		page, _ := fetch(t, http.DefaultClient, site.URL, forwarded)
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "connect-src 'self' https://"+withPort(c.allowed)+";")
	}
}

func TestACertificateSwitchesOnTLS(t *testing.T) {
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	site := serveSmall(t, Config{CertFile: write("CERTIFICATE", lender.Certificate().Raw), KeyFile: write("PRIVATE KEY", key)})

	response, page := fetch(t, lender.Client(), site.URL, http.Header{})
	assert.NotNil(t, response.TLS)
	assert.Contains(t, page, "<title>archenet arena</title>")
	socket, _, err := websocket.Dial(t.Context(), site.Listener.Address(), &websocket.DialOptions{HTTPClient: lender.Client()})
	require.NoError(t, err)
	assert.NoError(t, socket.CloseNow())
}

func TestABadConfigIsNamedBeforeAnythingIsBuilt(t *testing.T) {
	taken := strings.Trim(strings.TrimPrefix(serveSmall(t, Config{}).URL, "http:"), "/")
	for want, config := range map[string]Config{
		"both a certificate file and a key": {CertFile: "cert.pem"},
		"missing.pem":                       {CertFile: "missing.pem", KeyFile: "key.pem"},
		`"sometimes" is not tick`:           {Input: "sometimes"},
		`"[", which is not a pattern`:       {Listen: "127.0.0.1:0", Origins: []string{"["}},
		"nobody":                            {Listen: "127.0.0.1:0", Proxies: []string{"nobody"}},
		`PublicHost is "https://a.example"`: {Listen: "127.0.0.1:0", PublicHost: "https://a.example"},
		"TickRate":                          {TickRate: -1},
		taken:                               {Listen: taken},
	} {
		_, err := serve(t.Context(), config, func(context.Context) (program, error) { return program{}, assert.AnError })
		assert.ErrorContains(t, err, want)
	}
}

func TestWithoutGoItSaysWhatItNeeds(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Serve(t.Context(), Config{Listen: "127.0.0.1:0"})
	assert.ErrorContains(t, err, "needs the Go toolchain")
}

func TestWithoutTheSourceItSaysWhatItNeeds(t *testing.T) {
	otherModule := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(otherModule, "go.mod"), []byte("module other\n"), 0o600))
	_, err := buildFrom(t.Context(), filepath.Join(t.TempDir(), "gone"), t.TempDir(), otherModule)
	assert.ErrorContains(t, err, "needs archenet's source")
}

func TestACancelledBuildSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Serve(ctx, Config{Listen: "127.0.0.1:0"})
	assert.ErrorIs(t, err, context.Canceled)
}
