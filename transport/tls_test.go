package transport_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
	"github.com/archenet/archenet/transport/internal/fips"
)

func certificate(t *testing.T) (tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, pool
}

func TestWrongFingerprintNamesBothEvenWithConsent(t *testing.T) {
	t.Parallel()
	m := kcpMatch(t, transport.KCPConfig{})
	bare, right, _ := strings.Cut(m.Listener.Address(), "#")
	wrong := strings.Repeat("0", 32)
	err := m.Ended(m.Dial(kcpDialer(t, bare+"#"+wrong, transport.KCPConfig{Insecure: true})))
	assert.ErrorIs(t, err, transport.ErrFingerprint)
	assert.EqualError(t, err, "the server's fingerprint is wrong: the address says "+wrong+", but "+bare+" has "+right)
	assert.Less(t, m.Until("the server is told", func() bool { return m.Drops("handshake_failed") == 1 }), 5*time.Second)
	assert.Empty(t, m.Servers)
}

func TestBareAddressNeedsConsentOrATrustedCertificate(t *testing.T) {
	t.Parallel()
	own, pool := certificate(t)
	m := kcpMatch(t, transport.KCPConfig{TLS: &tls.Config{Certificates: []tls.Certificate{own}}})
	bare := socketAddress(m.Listener).String()

	_, err := transport.KCPDialer(bare, transport.KCPConfig{})
	assert.ErrorIs(t, err, transport.ErrUntrusted)
	_, otherPool := certificate(t)
	assert.ErrorIs(t, m.Ended(m.Dial(kcpDialer(t, bare, transport.KCPConfig{TLS: &tls.Config{RootCAs: otherPool}}))), transport.ErrUntrusted)

	m.Play(m.JoinBy(kcpDialer(t, bare, transport.KCPConfig{TLS: &tls.Config{RootCAs: pool}})))
	m.Play(m.JoinBy(kcpDialer(t, bare, transport.KCPConfig{Insecure: true})))
	m.Play(m.JoinBy(kcpDialer(t, strings.Replace(m.Listener.Address(), "127.0.0.1", "localhost", 1), transport.KCPConfig{})))
}

func TestServerThatWantsAClientCertificateSaysSo(t *testing.T) {
	t.Parallel()
	own, _ := certificate(t)
	m := kcpMatch(t, transport.KCPConfig{TLS: &tls.Config{ClientAuth: tls.RequireAnyClientCert}})
	err := m.Ended(m.Dial(m.Dialer(nil)))
	assert.ErrorIs(t, err, transport.ErrUntrusted)
	assert.ErrorContains(t, err, "certificate required")
	m.Play(m.JoinBy(kcpDialer(t, m.Listener.Address(), transport.KCPConfig{TLS: &tls.Config{Certificates: []tls.Certificate{own}}})))
}

func TestMalformedAddressesFailAtOnce(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"", "localhost", "localhost:0", "localhost:65536", "localhost:1#", "localhost:1#abc", "udp://localhost:1", "a\nb:1"} {
		_, err := transport.KCPDialer(address, transport.KCPConfig{Insecure: true})
		assert.ErrorContains(t, err, "bad address", address)
	}
}

func TestListeningFailsWithOnePlainLine(t *testing.T) {
	t.Parallel()
	taken := loopbackSocket(t).LocalAddr().String()
	_, err := transport.ListenKCP(taken, transport.KCPConfig{})
	assert.Regexp(t, `^cannot listen on "`+taken+`": [^:\n]+$`, err.Error())

	own, _ := certificate(t)
	identity, err := transport.NewIdentity()
	require.NoError(t, err)
	_, err = transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{Identity: identity, TLS: &tls.Config{Certificates: []tls.Certificate{own}}})
	assert.ErrorContains(t, err, "both an Identity and certificates")
	_, err = transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{Identity: new(transport.Identity)})
	assert.ErrorContains(t, err, "use NewIdentity")
}

func TestServerOnAllInterfacesGivesAHostThatCanBeDialled(t *testing.T) {
	t.Parallel()
	listener, err := transport.ListenKCP(":0", transport.KCPConfig{})
	require.NoError(t, err)
	defer listener.Close()
	own, err := net.InterfaceAddrs()
	require.NoError(t, err)
	var hosts []netip.Addr
	for _, address := range own {
		hosts = append(hosts, netip.MustParsePrefix(address.String()).Addr())
	}
	assert.Contains(t, hosts, socketAddress(listener).Addr())

	named, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{PublicHost: "game.example.com"})
	require.NoError(t, err)
	defer named.Close()
	assert.Regexp(t, `^game\.example\.com:\d+#[0-9a-f]{32}$`, named.Address())
}

func TestServerThatChoosesItsCertificateHasABareAddress(t *testing.T) {
	t.Parallel()
	own, pool := certificate(t)
	m := kcpMatch(t, transport.KCPConfig{TLS: &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{own}, MaxVersion: tls.VersionTLS12, NextProtos: []string{"h2"}}, nil
	}}})
	assert.NotContains(t, m.Listener.Address(), "#")
	m.Play(m.JoinBy(kcpDialer(t, m.Listener.Address(), transport.KCPConfig{TLS: &tls.Config{RootCAs: pool}})))
}

func TestFIPSOnlyModeIsRefusedAtStartUpUnlessTheCallerLiftsIt(t *testing.T) {
	t.Parallel()
	conformance.UnderFIPSOnly(t, func() {
		_, listenErr := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
		_, dialErr := transport.KCPDialer("127.0.0.1:1", transport.KCPConfig{Insecure: true})
		for _, err := range []error{listenErr, dialErr} {
			assert.ErrorIs(t, err, errors.ErrUnsupported)
			assert.ErrorContains(t, err, "GODEBUG=fips140=only")
		}

		if !fips.CanExempt {
			return
		}
		var m *conformance.Match
		var dialer transport.Dialer
		fips.Exempt(func() {
			m = kcpMatch(t, transport.KCPConfig{})
			dialer = m.Dialer(nil)
		})
		m.Play(m.JoinBy(dialer))
	})
}
