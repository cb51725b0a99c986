// Package ticket lets a game's backend decide who joins which room of which server. The backend signs a short-lived
// ticket, the client sends it as its ClientConfig.Token, and the server checks it with a public key and no network call.
//
//   - To issue one, call [Sign].
//   - To ask for one at a server, see [NewChecker] and [Checker.SignIn].
//   - To read keys from files, see [LoadPrivateKey] and [LoadPublicKeys]. To rotate them, see [Checker.SetKeys].
//
// A ticket is a JSON Web Token signed with EdDSA, so a backend in any language can issue it. docs/access.md lists its claims.
package ticket

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// maxBytes is the most that a client's token holds.
	maxBytes        = 8 << 10
	defaultLifetime = time.Minute
)

// Ticket lets one player join once.
type Ticket struct {
	// Account becomes the player's. It is empty for a guest.
	Account string
	// Room is the one that the client must name. It is empty for a server that has no rooms.
	Room string
	// Server is what [Checker.Server] returns there, which is different at each start. It is required.
	Server string
	// Expires is the last moment to join, to the second. It does not end a stay. Default: in a minute.
	Expires time.Time
	// ID is different for every ticket. Default: a random one.
	ID string
	// Data is any JSON of the game's own, such as a team. The player can read it, but cannot change it.
	Data json.RawMessage `json:",omitempty"`
}

// claims is a ticket's payload.
type claims struct {
	jwt.RegisteredClaims
	Room string          `json:"room,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Sign returns the ticket as a token of at most 8 KiB. Whoever has the token can use it, so give it only to its player.
func Sign(key ed25519.PrivateKey, t Ticket) (string, error) {
	if len(key) != ed25519.PrivateKeySize {
		return "", fmt.Errorf("ticket: the private key has %d bytes, and not %d: get one from LoadPrivateKey or ed25519.GenerateKey", len(key), ed25519.PrivateKeySize)
	}
	if t.Server == "" {
		return "", errors.New("ticket: Ticket.Server is empty: set it to what the server's Checker.Server returns")
	}
	if t.Expires.IsZero() {
		t.Expires = time.Now().Add(defaultLifetime)
	}
	if len(t.Data) > 0 && !json.Valid(t.Data) {
		return "", errors.New("ticket: Ticket.Data is not JSON: make it with json.Marshal")
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Subject: t.Account, Audience: jwt.ClaimStrings{t.Server}, ExpiresAt: jwt.NewNumericDate(t.Expires), ID: cmp.Or(t.ID, rand.Text()),
		},
		Room: t.Room, Data: t.Data,
	}).SignedString(key)
	if err != nil {
		return "", fmt.Errorf("ticket: cannot sign: %w", err)
	}
	if len(token) > maxBytes {
		return "", fmt.Errorf("ticket: it has %d bytes, and a client can send %d: put less in Ticket.Data", len(token), maxBytes)
	}
	return token, nil
}
