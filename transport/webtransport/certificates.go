//go:build !js

package webtransport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"sync"
	"time"
)

// A browser takes a certificate by its hash only if it lasts under two weeks. One of ours lasts ten days at most.
const (
	maxRotation = 6 * 24 * time.Hour
	// clockSkew is how far wrong a player's clock may be.
	clockSkew = 2 * 24 * time.Hour
)

// certificates are a listener's own: the one in use, and the one that follows it. An address has the hashes of both,
// so one that is fetched just before a rotation still works just after. A connection checks a certificate only as it opens.
type certificates struct {
	rotation time.Duration

	mu            sync.Mutex
	current, next *tls.Certificate
	since         time.Time // when current's turn began
}

// at returns the two certificates for a time, and makes those that are missing.
func (c *certificates) at(now time.Time) (current, next *tls.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now = now.Round(0) // dates follow the wall clock, which may be set, and which runs while the machine sleeps
	switch age := now.Sub(c.since); {
	case age < -clockSkew/2 || age >= 2*c.rotation:
		c.since = now
		c.current, c.next = c.make(now), c.make(now.Add(c.rotation))
	case age >= c.rotation:
		c.since = c.since.Add(c.rotation)
		c.current, c.next = c.next, c.make(c.since.Add(c.rotation))
	}
	return c.current, c.next
}

func (c *certificates) hashes(now time.Time) []certificateHash {
	current, next := c.at(now)
	return []certificateHash{sha256.Sum256(current.Certificate[0]), sha256.Sum256(next.Certificate[0])}
}

// make returns a certificate whose turn begins at start. Browsers need P-256, and at least one extension.
func (c *certificates) make(start time.Time) *tls.Certificate {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "archenet"},
		NotBefore: start.Add(-clockSkew), NotAfter: start.Add(c.rotation + clockSkew),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	// Neither call fails: the arguments are valid, and crypto/rand returns no errors.
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
