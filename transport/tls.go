package transport

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/archenet/archenet/transport/internal/handshake"
)

// fingerprintSize is how many bytes of a key's SHA-256 name it.
const fingerprintSize = 16

func fingerprintOf(certificate *x509.Certificate) string {
	digest := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(digest[:fingerprintSize])
}

// serverTLS builds a server's TLS configuration. It also returns the fingerprint, if the server has only one certificate.
func serverTLS(config *KCPConfig) (_ *tls.Config, fingerprint string, err error) {
	c, identity := handshake.Configure(config.TLS), config.Identity
	varies := c.GetCertificate != nil || c.GetConfigForClient != nil || len(c.Certificates) > 1
	switch ownCertificate := varies || len(c.Certificates) == 1; {
	case ownCertificate && identity != nil:
		return nil, "", errors.New("transport: KCPConfig has both an Identity and certificates in TLS: keep one")
	case varies:
		return c, "", nil
	case !ownCertificate:
		if identity == nil {
			identity, err = NewIdentity()
			if err != nil {
				return nil, "", err
			}
		}
		c.Certificates = []tls.Certificate{identity.certificate}
	}
	chain := c.Certificates[0].Certificate
	if len(chain) == 0 {
		return nil, "", errors.New("transport: KCPConfig has an empty certificate: use NewIdentity or tls.LoadX509KeyPair")
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return nil, "", fmt.Errorf("transport: the certificate in KCPConfig.TLS is damaged: %w", err)
	}
	return c, fingerprintOf(leaf), nil
}

func clientTLS(server serverAddress, config *KCPConfig) (*tls.Config, error) {
	c := handshake.Configure(config.TLS)
	if c.ServerName == "" {
		c.ServerName = server.host
	}
	switch {
	case server.fingerprint != "":
		// The fingerprint replaces the chain of authorities. TLS still checks that the server holds the key.
		c.InsecureSkipVerify = true
		c.VerifyConnection = pin(server, c.VerifyConnection)
	case config.TLS != nil:
	case config.Insecure:
		c.InsecureSkipVerify = true
	default:
		return nil, fmt.Errorf("%w: %s has no #fingerprint: dial the address that the server gives, or set TLS or Insecure in the client's configuration",
			ErrUntrusted, server)
	}
	return c, nil
}

// pin returns a check that the server's key has the fingerprint in its address. It then calls next, if there is one.
func pin(server serverAddress, next func(tls.ConnectionState) error) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		// A client's PeerCertificates is never empty.
		if got := fingerprintOf(state.PeerCertificates[0]); got != server.fingerprint {
			return fmt.Errorf("%w: the address says %s, but %s has %s", ErrFingerprint, server.fingerprint, server, got)
		}
		if next != nil {
			return next(state)
		}
		return nil
	}
}
