package ticket

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Config configures [NewChecker]. Only Keys is required.
type Config struct {
	// Keys are the backend's. A ticket that any of them has signed is good.
	Keys []ed25519.PublicKey
	// Leeway is how far the backend's clock may be from this one. Negative is not at all. Default: 5 s.
	Leeway time.Duration
	// MaxLifetime refuses a ticket that expires further ahead, since a spent one is remembered until then. Default: an hour.
	MaxLifetime time.Duration
	// Now tells the time, on any goroutine. Default: time.Now.
	Now func() time.Time
}

// Checker checks the tickets of one start of a server, and remembers those that are spent.
// One serves all the rooms of a process. Any goroutine may use it.
type Checker struct {
	server              string
	leeway, maxLifetime time.Duration
	now                 func() time.Time
	parser              *jwt.Parser
	keys                atomic.Pointer[jwt.VerificationKeySet]

	mu    sync.Mutex
	spent spentTickets
	stats Stats
}

// Stats is a checker's counts since it was made.
type Stats struct {
	// Spent is how many tickets have let a player in.
	Spent int64
	// Refused counts by cause: missing, malformed, algorithm, signature, expired, early, lifetime, server, room or used.
	// Every cause is always present, and its name suits a metric's label.
	Refused map[string]int64
}

// NewChecker returns a checker with a new [Checker.Server].
func NewChecker(config Config) (*Checker, error) {
	if config.MaxLifetime < 0 {
		return nil, errors.New("ticket: Config.MaxLifetime is negative: leave it zero for the default")
	}
	c := &Checker{
		server:      rand.Text(),
		leeway:      max(0, cmp.Or(config.Leeway, 5*time.Second)),
		maxLifetime: cmp.Or(config.MaxLifetime, time.Hour),
		now:         config.Now,
		parser:      jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithoutClaimsValidation()),
		spent:       spentTickets{expiries: map[string]time.Time{}},
		stats:       Stats{Refused: map[string]int64{}},
	}
	if c.now == nil {
		c.now = time.Now
	}
	for _, cause := range causes {
		c.stats.Refused[string(cause)] = 0
	}
	if err := c.SetKeys(config.Keys...); err != nil {
		return nil, err
	}
	return c, nil
}

// Server is the name that a ticket must have in [Ticket.Server], so tell it to the backend. It is not secret.
// It is random, so that a ticket which was spent before a restart is no good after it.
func (c *Checker) Server() string { return c.server }

// SetKeys replaces the keys. To rotate, add the new key, have the backend sign with it, and then drop the old one.
// After an error the keys are as they were.
func (c *Checker) SetKeys(keys ...ed25519.PublicKey) error {
	if len(keys) == 0 {
		return errors.New("ticket: there are no keys: give the backend's public key, from LoadPublicKeys")
	}
	var set jwt.VerificationKeySet
	for i, key := range keys {
		if len(key) != ed25519.PublicKeySize {
			return fmt.Errorf("ticket: public key %d has %d bytes, and not %d: get it from LoadPublicKeys", i+1, len(key), ed25519.PublicKeySize)
		}
		set.Keys = append(set.Keys, slices.Clone(key))
	}
	c.keys.Store(&set)
	return nil
}

// Check returns the ticket in a token, if it is good for this server and the room and has not been spent.
// Otherwise it counts the refusal, and returns a reason to give the player. It does not spend the ticket.
func (c *Checker) Check(token []byte, room string) (Ticket, error) {
	t, refused := c.verify(bytes.TrimSpace(token), room)
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused == nil {
		refused = c.spent.check(t)
	}
	if refused != nil {
		return Ticket{}, c.count(refused)
	}
	return t, nil
}

// Spend uses up a ticket that [Checker.Check] returned. It fails if somebody else has spent it since.
func (c *Checker) Spend(t Ticket) error {
	horizon := c.now().Add(-c.leeway)
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused := c.spent.check(t); refused != nil {
		return c.count(refused)
	}
	c.spent.expiries[t.ID] = t.Expires
	c.spent.sweep(horizon)
	c.stats.Spent++
	return nil
}

// Stats returns the counts so far.
func (c *Checker) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{Spent: c.stats.Spent, Refused: maps.Clone(c.stats.Refused)}
}

func (c *Checker) count(refused *refusal) error {
	c.stats.Refused[string(refused.cause)]++
	return refused
}

// verify checks all that does not depend on earlier tickets.
func (c *Checker) verify(token []byte, room string) (Ticket, *refusal) {
	signed, refused := c.parse(token)
	if refused != nil {
		return Ticket{}, refused
	}
	now := c.now()
	switch {
	case signed.ExpiresAt == nil:
		refused = refuse(malformed, "the ticket has no exp claim")
	case signed.ID == "":
		refused = refuse(malformed, "the ticket has no jti claim")
	case len(signed.Audience) != 1:
		// Servers do not share what they have spent, so a ticket for two could be used twice.
		refused = refuse(malformed, "the ticket's aud claim names %d servers, and not one", len(signed.Audience))
	case now.Add(-c.leeway).After(signed.ExpiresAt.Time):
		refused = refuse(expired, "the ticket expired %v ago", now.Sub(signed.ExpiresAt.Time).Round(time.Second))
	case now.Add(c.leeway).Add(c.maxLifetime).Before(signed.ExpiresAt.Time):
		refused = refuse(lifetime, "the ticket lasts for over %v: its exp claim must be sooner, and in seconds", c.maxLifetime)
	case signed.NotBefore != nil && now.Add(c.leeway).Before(signed.NotBefore.Time):
		refused = refuse(early, "the ticket is not valid yet")
	case signed.Audience[0] != c.server:
		refused = refuse(otherServer, "the ticket is for another server, or for an earlier start of this one")
	case signed.Room == "" && room != "":
		refused = refuse(otherRoom, "the ticket has no room claim, and the client is joining room %.64q", room)
	case signed.Room != room:
		refused = refuse(otherRoom, "the ticket is for another room than %.64q", room)
	default:
		return Ticket{Account: signed.Subject, Room: room, Server: c.server, Expires: signed.ExpiresAt.Time, ID: signed.ID, Data: signed.Data}, nil
	}
	return Ticket{}, refused
}

// parse returns a token's claims, if one of the keys has signed them.
func (c *Checker) parse(token []byte) (claims, *refusal) {
	if len(token) == 0 {
		return claims{}, refuse(missing, "this server asks for a ticket, and the client sent none")
	}
	if len(token) > maxBytes {
		return claims{}, refuse(malformed, "the ticket has over %d bytes", maxBytes)
	}
	var signed claims
	parsed, err := c.parser.ParseWithClaims(string(token), &signed, func(*jwt.Token) (any, error) { return *c.keys.Load(), nil })
	switch {
	case err == nil:
		return signed, nil
	case errors.Is(err, jwt.ErrTokenMalformed):
		return claims{}, refuse(malformed, "the ticket is not a JSON Web Token, or one of its claims has the wrong type")
	case parsed.Method != jwt.SigningMethodEdDSA:
		return claims{}, refuse(algorithm, "the ticket is not signed with EdDSA")
	}
	return claims{}, refuse(signature, "the ticket has been altered, or is signed with a key that this server does not have")
}
