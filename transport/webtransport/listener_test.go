//go:build !js

package webtransport

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/peer"
)

// rawClient is a QUIC connection that a test drives by hand.
type rawClient struct {
	t       *testing.T
	to      address
	conn    *quic.Conn
	session *wt.Session
	stream  *wt.Stream
}

func rawDial(t *testing.T, text string) *rawClient {
	to, err := parseAddress(text)
	require.NoError(t, err)
	config := quicConfig(peer.Limits{}.For(peer.Client), nil)
	config.Tracer = nil
	conn, err := quic.DialAddr(t.Context(), to.hostPort(), dialer{}.clientTLS(to.hashes), config)
	require.NoError(t, err)
	t.Cleanup(func() { closeQUIC(conn) })
	return &rawClient{t: t, to: to, conn: conn}
}

// request asks for a session, and returns the status.
func (r *rawClient) request(origin string) int {
	client, err := new(wt.Transport).NewClientConn(r.conn)
	require.NoError(r.t, err)
	response, session, err := client.Dial(r.t.Context(), r.to.url(), http.Header{"Origin": {origin}})
	require.NotNil(r.t, response, "%v", err)
	r.session = session
	return response.StatusCode
}

// write writes to the session's stream, which it opens if need be.
func (r *rawClient) write(data []byte) {
	if r.stream == nil {
		require.Equal(r.t, http.StatusOK, r.request(""))
		var err error
		r.stream, err = r.session.OpenStream()
		require.NoError(r.t, err)
	}
	_, err := r.stream.Write(data)
	require.NoError(r.t, err)
}

func (r *rawClient) isClosed() bool { return r.conn.Context().Err() != nil }

func rawJoin(t *testing.T, m *conformance.Match) (*rawClient, *conformance.Endpoint) {
	before := len(m.Servers)
	r := rawDial(t, m.Listener.Address())
	r.write(appendPacket(nil, hello, helloPayload))
	m.Until("it is accepted", func() bool { return len(m.Servers) > before })
	return r, m.Servers[before]
}

func TestABadPacketDropsThatClientOnlyAndSaysWhy(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	client, server := m.Join(nil)
	for name, bad := range map[string]struct{ datagram, onStream []byte }{
		"empty datagram":         {datagram: []byte{}},
		"oversized datagram":     {datagram: append([]byte{byte(datagram)}, make([]byte, transport.MaxDatagram+1)...)},
		"unknown datagram":       {datagram: []byte{99}},
		"stream in a datagram":   {datagram: []byte{byte(stream), 0}},
		"empty packet":           {onStream: []byte{0, 0}},
		"unknown kind":           {onStream: appendPacket(nil, 99, nil)},
		"second hello":           {onStream: appendPacket(nil, hello, helloPayload)},
		"oversized packet":       {onStream: appendPacket(nil, stream, make([]byte, maxChunk+1))},
		"oversized message":      {onStream: appendPacket(nil, stream, binary.AppendUvarint(nil, 1<<31))},
		"goodbye with no code":   {onStream: appendPacket(nil, goodbye, nil)},
		"credit for what is not": {onStream: appendPacket(nil, credit, []byte{1, 0, 0, 0})},
	} {
		r, end := rawJoin(t, m)
		r.write(bad.onStream)
		if bad.datagram != nil {
			require.NoError(t, r.session.SendDatagram(bad.datagram), name)
		}
		assert.ErrorIs(t, m.Ended(end), transport.ErrLimit, name)
		var packet []byte
		for len(packet) == 0 || kind(packet[0]) != goodbye {
			var err error
			packet, err = readPacket(r.stream, nil)
			require.NoError(t, err, name)
		}
		assert.Equal(t, end.Err().Error(), string(packet[2:]), name)
		closeQUIC(r.conn)
	}
	m.Play(client, server)
}

func TestAStreamThatIgnoresItsWindowIsDropped(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{BytesPerSecond: 1000}})
	r, end := rawJoin(t, m)
	for range streamWindow/maxChunk + 8 {
		r.write(appendPacket(nil, stream, make([]byte, maxChunk)))
	}
	assert.ErrorContains(t, m.Ended(end), "the stream overran its window")
	closeQUIC(r.conn)
}

func TestAClientThatKeepsOpeningStreamsIsDropped(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	r, end := rawJoin(t, m)
	opened := 0
	for ; opened < 100; opened++ {
		extra, err := r.conn.OpenUniStreamSync(t.Context())
		if err != nil {
			break
		}
		const ofNoKnownType = 0x21
		_, _ = extra.Write([]byte{ofNoKnownType}) // the server may have hung up
		_ = extra.Close()
	}
	assert.Less(t, opened, 40)
	assert.Error(t, m.Ended(end))
	assert.EqualValues(t, 1, m.Drops("malformed"))
}

func TestAFloodBelowTheSessionDropsThatClientOnly(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{PacketsPerSecond: 20, BytesPerSecond: 10_000}})
	client, server := m.Join(nil)
	r, _ := rawJoin(t, m)
	client.Stalled = true // on this clock, its keepalives alone would be a flood
	const forNoSession = 9
	m.Until("the flooder is dropped", func() bool {
		for range 5 {
			_ = r.conn.SendDatagram(append([]byte{forNoSession}, make([]byte, 1000)...)) // the end is checked below
		}
		return r.isClosed()
	})
	assert.EqualValues(t, 1, m.Drops("flood"))
	client.Stalled = false
	m.Play(client, server)
}

func TestABrokenSessionCountsAsATimeout(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	r, end := rawJoin(t, m)
	require.NoError(t, r.session.CloseWithError(0, ""))
	assert.ErrorIs(t, m.Ended(end), transport.ErrTimeout)
}

// stallBeforeHello returns three clients, which have stopped at different steps.
func stallBeforeHello(t *testing.T, address string) []*rawClient {
	noRequest, noStream := rawDial(t, address), rawDial(t, address)
	noStream.request("")
	halfAHello := rawDial(t, address)
	halfAHello.write([]byte{3, 0, byte(hello)})
	return []*rawClient{noRequest, noStream, halfAHello}
}

func TestClientsThatNeverSayHelloAreBoundedInNumber(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{Handshakes: 3, ConnectTimeout: patience}})
	stalled := stallBeforeHello(t, m.Listener.Address())
	assert.ErrorIs(t, m.Ended(m.Dial(m.Dialer(nil))), transport.ErrLimit)
	assert.NotZero(t, m.Drops("handshake_limit"))

	closeQUIC(stalled[0].conn)
	m.Until("its place is free", func() bool { return m.Listener.Stats().Handshakes == 2 })
	m.Play(m.Join(nil))
}

func TestClientsThatNeverSayHelloAreBoundedInTime(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{ConnectTimeout: 5 * time.Second}})
	for _, client := range stallBeforeHello(t, m.Listener.Address()) {
		m.Until("it expires", client.isClosed)
	}
	m.Until("their places are free", func() bool { return m.Listener.Stats().Handshakes == 0 })
	assert.EqualValues(t, 3, m.Drops("handshake_failed"))
}

// stallingSocket sends nothing after the first packet that has the token of a Retry. A ClientHello takes two.
type stallingSocket struct {
	net.PacketConn
	isStalled atomic.Bool
}

func (s *stallingSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	if s.isStalled.Load() {
		return len(packet), nil
	}
	const destinationID = 5 // each ID follows its length, and the token's length follows them
	sourceID := destinationID + 1 + packet[destinationID]
	s.isStalled.Store(packet[sourceID+1+packet[sourceID]] != 0)
	return s.PacketConn.WriteTo(packet, to)
}

func TestAClientThatStallsInItsClientHelloLosesItsPlaceWhenQUICGivesUp(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	listener := listen(t, Config{Limits: transport.Limits{ConnectTimeout: timeout}})
	m := conformance.NewMatch(t, conformance.Network{Listener: listener})
	socket, trust := &stallingSocket{PacketConn: loopbackSocket(t)}, dialer{}.clientTLS(listener.address().hashes)
	go quic.Dial(t.Context(), socket, listener.quic.Conn.LocalAddr(), trust, &quic.Config{HandshakeIdleTimeout: patience})

	m.Until("it has a place", func() bool { return listener.Stats().Handshakes == 1 || m.Drops("handshake_failed") == 1 })
	held := m.Until("it is dropped", func() bool { return m.Drops("handshake_failed") == 1 })
	assert.Less(t, held, 2*(timeout+time.Second))
	assert.Zero(t, listener.Stats().Handshakes)
}

func TestAnAddressHasOnlyItsShareOfHandshakes(t *testing.T) {
	t.Parallel()
	m := match(t, Config{Limits: transport.Limits{HandshakesPerAddress: 1, ConnectTimeout: patience}})
	rawDial(t, m.Listener.Address())
	assert.ErrorIs(t, m.Ended(m.Dial(m.Dialer(nil))), transport.ErrLimit)
	assert.NotZero(t, m.Drops("address_limit"))
}

func TestAHundredClientsJoinAtOnce(t *testing.T) {
	m := match(t, Config{Limits: transport.Limits{ConnectTimeout: patience}})
	for range 100 {
		m.Dial(m.Dialer(nil))
	}
	m.Until("all are accepted", func() bool {
		for _, client := range m.Clients {
			require.NoError(t, client.Err())
		}
		return len(m.Servers) == 100
	})
	assert.Zero(t, m.Listener.Stats().Handshakes)
}

func TestAnotherVersionIsToldOurs(t *testing.T) {
	t.Parallel()
	m := match(t, Config{})
	r := rawDial(t, m.Listener.Address())
	r.write(appendPacket(nil, hello, []byte{2, 0}))
	packet, err := readPacket(r.stream, nil)
	require.NoError(t, err)
	assert.Equal(t, []byte{byte(hello), 1, 0}, packet)
	assert.EqualValues(t, 1, m.Drops("version"))

	c := offlineConn()
	defer c.finish(errBroken)
	c.handlePacket(time.Now(), transport.Stream, []byte{byte(hello), 2, 0})
	assert.EqualError(t, c.Err(), "transport versions differ: the server speaks version 2 and this client version 1")
}

// ask asks a listener's handler for its address, at a site and through a proxy that rewrites Host.
func ask(listener *Listener, site, origin string) (status int, address string) {
	request, answer := httptest.NewRequest(http.MethodGet, "http://inside:8080/play", nil), httptest.NewRecorder()
	request.RemoteAddr, request.Header = "10.0.0.1:5", http.Header{"X-Forwarded-Host": {site}, "Origin": {origin}}
	listener.Handler(nil).ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func TestOnlyListedOriginsAndTheHandlersOwnSiteGetIn(t *testing.T) {
	t.Parallel()
	listener := listen(t, Config{Origins: []string{"*.example.com"}, Proxies: []string{"10.0.0.1"}})
	_, answer := ask(listener, "Own.example:8443", "")
	address := "127.0.0.1" + answer
	for origin, want := range map[string]int{
		"https://own.example:8443":        http.StatusOK,
		"https://play.example.com":        http.StatusOK,
		"https://own.example":             http.StatusForbidden,
		"https://example.com.example.net": http.StatusForbidden,
		"null":                            http.StatusForbidden,
	} {
		status, _ := ask(listener, "Own.example:8443", origin)
		assert.Equal(t, []int{want, want}, []int{status, rawDial(t, address).request(origin)}, origin)
	}
	assert.EqualValues(t, 6, listener.Stats().Drops["origin"])
}

func TestAnAuthorsCertificateIsVerifiedByTheUsualRules(t *testing.T) {
	t.Parallel()
	website := httptest.NewUnstartedServer(nil)
	routes := http.NewServeMux()
	website.Config.Handler = routes
	website.StartTLS()
	defer website.Close()
	listener := listen(t, Config{TLS: website.TLS})
	routes.Handle("/", listener.Handler(nil))
	assert.Regexp(t, `^:\d+$`, listener.Address())

	m := conformance.NewMatch(t, conformance.Network{Listener: listener})
	trusted := website.Client().Transport.(*http.Transport).TLSClientConfig
	m.Play(m.JoinBy(Dialer(website.URL, Config{TLS: trusted})))
	assert.ErrorIs(t, m.Ended(m.Dial(Dialer(listener.Address(), Config{}))), transport.ErrUntrusted)
}

func TestABadConfigNamesTheFieldAndTheFix(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]Config{
		`Config.Origins has "["`:                            {Origins: []string{"["}},
		`Config.Proxies: "nginx" is not`:                    {Proxies: []string{"nginx"}},
		`Config.PublicHost is "https://a.example": give a`:  {PublicHost: "https://a.example"},
		"Config.Rotation is 336h0m0s":                       {Rotation: 14 * 24 * time.Hour},
		"Config.TLS has no certificate: add one, or leave ": {TLS: &tls.Config{}},
	} {
		_, err := Listen("127.0.0.1:0", config)
		assert.ErrorContains(t, err, want)
	}
	taken := loopbackSocket(t).LocalAddr().String()
	_, err := Listen(taken, Config{})
	assert.ErrorContains(t, err, fmt.Sprintf("webtransport: cannot listen on %q: ", taken))
}

func TestPublicHostIsInTheAddress(t *testing.T) {
	t.Parallel()
	for public, want := range map[string]string{
		" play.example.com\n":    `^play\.example\.com:\d+#\w{64},\w{64}$`,
		"play.example.com:30777": `^play\.example\.com:30777#`,
		"2001:db8::1":            `^\[2001:db8::1\]:\d+#`,
		"[2001:db8::1]:443":      `^\[2001:db8::1\]:443#`,
		"0.0.0.0:443":            `^127\.0\.0\.1:443#`,
	} {
		assert.Regexp(t, want, listen(t, Config{PublicHost: public}).Address())
	}
}

func TestAPageDialsItsOwnHostUnlessThereIsAPublicOne(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ public, site, want string }{
		{"", "play.example.com", `^play\.example\.com:\d+$`},
		{"", "[2001:db8::1]:8080", `^\[2001:db8::1\]:\d+$`},
		{"", "localhost:8080", `^127\.0\.0\.1:\d+$`},
		{":443", "play.example.com", `^play\.example\.com:443$`},
		{"udp.example.com:443", "play.example.com", `^udp\.example\.com:443$`},
	} {
		_, answer := ask(listen(t, Config{PublicHost: c.public, Proxies: []string{"10.0.0.1"}}), c.site, "")
		told, err := parseAddress(answer)
		require.NoError(t, err)
		assert.Regexp(t, c.want, told.foundAt(&url.URL{Host: c.site}).hostPort())
	}
	assert.Equal(t, "localhost", address{}.foundAt(&url.URL{Host: "localhost"}).host, "an authority's certificate needs its name")
}

func TestAPastedAddressJoinsOrGetsItsTrueReason(t *testing.T) {
	t.Parallel()
	listener := listen(t, Config{})
	url := newSite(t, listener).URL
	m := conformance.NewMatch(t, conformance.Network{Listener: listener})
	for _, form := range conformance.PastedForms {
		m.JoinBy(Dialer(fmt.Sprintf(form, listener.Address()), Config{}))
		m.JoinBy(Dialer(fmt.Sprintf(form, url), Config{}))
	}
	for text, want := range map[string]string{
		url + "/\u200bplay":                    "it has the character U+200B in it",
		listener.Address() + "0":               "each hash after # must be 64 hexadecimal digits",
		"127.0.0.1:0":                          "the port must be a number",
		strings.Replace(url, "http", "ftp", 1): "want a URL like https://",
		"127.0.0.1":                            "want a URL, or host:port#hashes",
	} {
		assert.ErrorContains(t, Dialer(text, Config{}).Dial().Err(), want)
	}
}

func TestWebTransportWorksInFIPSOnlyModeOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	conformance.UnderFIPSOnly(t, func() {
		if !fips.CanExempt {
			_, err := Listen("127.0.0.1:0", Config{})
			assert.ErrorContains(t, err, "GODEBUG=fips140=only")
			return
		}
		listener := listen(t, Config{})
		m := conformance.NewMatch(t, conformance.Network{Listener: listener})
		m.Play(m.JoinBy(Dialer(newSite(t, listener).URL, Config{})))
	})
}

func TestWhenQUICCannotSendNothingBlocksAndTheNewestDatagramsGoFirstAfterwards(t *testing.T) {
	t.Parallel()
	udp := transport.NewShaper(transport.Link{Latency: 10 * time.Millisecond}, 1)
	listener := listenBehind(t, udp)
	m := conformance.NewMatch(t, conformance.Network{Listener: listener})
	client, server := m.JoinBy(Dialer(listener.Address(), Config{}))
	paced := server.Conn.(interface{ SendRate() int })
	assert.Zero(t, paced.SendRate())

	udp.SetOutage(true)
	const frames, each = 100, 4
	for frame := range frames {
		for range each {
			require.NoError(t, server.Send(transport.Datagram, fmt.Appendf(nil, "%1000d", frame)))
		}
		m.Step()
	}
	assert.Greater(t, m.Drops("send_queue"), uint64(frames*each/2))
	assert.Positive(t, paced.SendRate())

	udp.SetOutage(false)
	m.Until("the last arrives", func() bool { return slices.Contains(client.Datagrams, fmt.Sprintf("%1000d", frames-1)) })
	assert.Less(t, len(client.Datagrams), 15*each, "only the last few frames were kept")
}
