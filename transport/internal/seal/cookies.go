package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"time"

	"github.com/archenet/archenet/transport/internal/packet"
)

// cookiePeriod is how often cookies change. One is good for its period and the next.
const cookiePeriod = 10 * time.Second

// Cookies makes and checks cookies. Use it from one goroutine.
type Cookies struct {
	mac     hash.Hash
	start   time.Time
	scratch []byte
}

// NewCookies returns cookies under a fresh random key.
func NewCookies(now time.Time) *Cookies {
	var key [32]byte
	rand.Read(key[:])
	return &Cookies{mac: hmac.New(sha256.New, key[:]), start: now}
}

// Make returns the cookie for one connection from one address.
func (c *Cookies) Make(now time.Time, id uint64, from netip.AddrPort) (cookie packet.Cookie) {
	host := from.Addr().As16()
	c.scratch = binary.LittleEndian.AppendUint64(c.scratch[:0], uint64(now.Sub(c.start)/cookiePeriod))
	c.scratch = binary.LittleEndian.AppendUint64(c.scratch, id)
	c.scratch = binary.LittleEndian.AppendUint16(append(c.scratch, host[:]...), from.Port())
	c.mac.Reset()
	c.mac.Write(c.scratch)
	c.scratch = c.mac.Sum(c.scratch[:0])
	return packet.Cookie(c.scratch)
}

// Valid reports whether Make recently gave this cookie for this connection and address.
func (c *Cookies) Valid(now time.Time, id uint64, from netip.AddrPort, cookie packet.Cookie) bool {
	current, previous := c.Make(now, id, from), c.Make(now.Add(-cookiePeriod), id, from)
	return hmac.Equal(cookie[:], current[:]) || hmac.Equal(cookie[:], previous[:])
}
