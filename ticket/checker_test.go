package ticket

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

var (
	backendKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	otherKey   = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
)

func public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// gate is a checker on a virtual clock.
type gate struct {
	*Checker
	t   require.TestingT
	now time.Time
}

func newGate(t require.TestingT) *gate {
	g := &gate{t: t, now: time.Unix(1_800_000_000, 0)}
	var err error
	g.Checker, err = NewChecker(Config{Keys: []ed25519.PublicKey{public(backendKey)}, Now: func() time.Time { return g.now }})
	require.NoError(t, err)
	return g
}

// issue signs a ticket for this server that lasts a minute.
func (g *gate) issue(key ed25519.PrivateKey, account, room string) []byte {
	token, err := Sign(key, Ticket{Account: account, Room: room, Server: g.Server(), Expires: g.now.Add(time.Minute)})
	require.NoError(g.t, err)
	return []byte(token)
}

// issueClaims signs good claims for the room "red" with some changes. A nil value leaves the claim out.
func (g *gate) issueClaims(method jwt.SigningMethod, key any, changes jwt.MapClaims) []byte {
	all := jwt.MapClaims{"sub": "ann", "room": "red", "aud": g.Server(), "exp": g.now.Unix() + 60, "jti": "1"}
	for name, value := range changes {
		all[name] = value
		if value == nil {
			delete(all, name)
		}
	}
	token, err := jwt.NewWithClaims(method, all).SignedString(key)
	require.NoError(g.t, err)
	return []byte(token)
}

func (g *gate) use(token []byte, room string) error {
	t, err := g.Check(token, room)
	if err != nil {
		return err
	}
	return g.Spend(t)
}

func TestASignedTicketComesBackWhole(t *testing.T) {
	g := newGate(t)
	want := Ticket{Account: "ann", Room: "red", Server: g.Server(), Expires: g.now.Add(time.Minute), ID: "7", Data: json.RawMessage(`{"team":2}`)}
	token, err := Sign(backendKey, want)
	require.NoError(t, err)

	got, err := g.Check([]byte(token+"\r\n"), "red")
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestABackendNeedsNoLibrary(t *testing.T) {
	g := newGate(t)
	encode := base64.RawURLEncoding.EncodeToString
	payload := fmt.Sprintf(`{"sub":"ann","aud":%q,"exp":%d.5,"jti":"a","iss":"us","iat":0}`, g.Server(), g.now.Unix()+60)
	text := encode([]byte(`{"alg":"EdDSA","kid":"2027"}`)) + "." + encode([]byte(payload))

	got, err := g.Check([]byte(text+"."+encode(ed25519.Sign(backendKey, []byte(text)))), "")
	require.NoError(t, err)
	assert.Equal(t, "ann", got.Account)
}

func TestABadTicketIsRefusedWithAReasonAndCounted(t *testing.T) {
	with := func(changes jwt.MapClaims) func(*gate) []byte {
		return func(g *gate) []byte { return g.issueClaims(jwt.SigningMethodEdDSA, backendKey, changes) }
	}
	now := newGate(t).now
	for name, c := range map[string]struct {
		token         func(*gate) []byte
		cause, reason string
	}{
		"none":       {func(*gate) []byte { return nil }, "missing", "sent none"},
		"a password": {func(*gate) []byte { return []byte("hunter2") }, "malformed", "not a JSON Web Token"},
		"huge":       {func(*gate) []byte { return make([]byte, 9000) }, "malformed", "over 8192 bytes"},
		"unsigned": {func(g *gate) []byte {
			return g.issueClaims(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil)
		}, "algorithm", "not signed with EdDSA"},
		"an HMAC with the public key": {func(g *gate) []byte {
			return g.issueClaims(jwt.SigningMethodHS256, []byte(public(backendKey)), nil)
		}, "algorithm", "not signed with EdDSA"},
		"another key": {func(g *gate) []byte { return g.issue(otherKey, "ann", "red") }, "signature", "a key that this server does not have"},
		"altered": {func(g *gate) []byte {
			ann, admin := bytes.Split(g.issue(backendKey, "ann", "red"), []byte(".")), bytes.Split(g.issue(otherKey, "admin", "red"), []byte("."))
			return bytes.Join([][]byte{ann[0], admin[1], ann[2]}, []byte("."))
		}, "signature", "altered"},
		"expired":               {with(jwt.MapClaims{"exp": now.Unix() - 6}), "expired", "expired 6s ago"},
		"no expiry":             {with(jwt.MapClaims{"exp": nil}), "malformed", "no exp claim"},
		"in milliseconds":       {with(jwt.MapClaims{"exp": now.UnixMilli()}), "lifetime", "in seconds"},
		"early":                 {with(jwt.MapClaims{"nbf": now.Unix() + 6}), "early", "not valid yet"},
		"no ID":                 {with(jwt.MapClaims{"jti": nil}), "malformed", "no jti claim"},
		"a number for the user": {with(jwt.MapClaims{"sub": 7}), "malformed", "wrong type"},
		"no server":             {with(jwt.MapClaims{"aud": nil}), "malformed", "names 0 servers"},
		"two servers":           {with(jwt.MapClaims{"aud": []string{"a", "b"}}), "malformed", "names 2 servers"},
		"another server":        {with(jwt.MapClaims{"aud": "b"}), "server", "another server"},
		"an earlier start":      {func(*gate) []byte { return newGate(t).issue(backendKey, "ann", "red") }, "server", "earlier start"},
		"another room":          {with(jwt.MapClaims{"room": "blue"}), "room", "another room"},
		"no room":               {with(jwt.MapClaims{"room": nil}), "room", `no room claim, and the client is joining room "red"`},
		"used": {func(g *gate) []byte {
			token := g.issue(backendKey, "ann", "red")
			require.NoError(t, g.use(token, "red"))
			return token
		}, "used", "already been used"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			want := g.Stats().Refused
			want[c.cause] = 1
			assert.ErrorContains(t, g.use(c.token(g), "red"), c.reason)
			assert.Equal(t, want, g.Stats().Refused)
			assert.Len(t, want, len(causes))
		})
	}
}

func TestClocksMayDifferByTheLeeway(t *testing.T) {
	g := newGate(t)
	token := g.issueClaims(jwt.SigningMethodEdDSA, backendKey, jwt.MapClaims{"exp": g.now.Unix() - 5, "nbf": g.now.Unix() + 5})
	assert.NoError(t, g.use(token, "red"))
}

func TestOnlyOneOfTwoWhoRaceSpendsATicket(t *testing.T) {
	g := newGate(t)
	token := g.issue(backendKey, "ann", "red")
	first, err := g.Check(token, "red")
	require.NoError(t, err)
	second, err := g.Check(token, "red")
	require.NoError(t, err)

	assert.NoError(t, g.Spend(second))
	assert.ErrorContains(t, g.Spend(first), "already been used")
	assert.EqualValues(t, 1, g.Stats().Spent)
}

func TestKeysRotate(t *testing.T) {
	g := newGate(t)
	require.NoError(t, g.SetKeys(public(backendKey), public(otherKey)))
	assert.NoError(t, g.use(g.issue(backendKey, "ann", ""), ""))
	assert.NoError(t, g.use(g.issue(otherKey, "ann", ""), ""))

	require.NoError(t, g.SetKeys(public(otherKey)))
	assert.ErrorContains(t, g.SetKeys(), "no keys")
	assert.ErrorContains(t, g.SetKeys(ed25519.PublicKey(backendKey)), "public key 1 has 64 bytes")
	assert.Error(t, g.use(g.issue(backendKey, "ann", ""), ""))
	assert.NoError(t, g.use(g.issue(otherKey, "ann", ""), ""))
}

func TestSpentTicketsAreForgottenOnceTheyExpire(t *testing.T) {
	g := newGate(t)
	for range 300 {
		g.now = g.now.Add(time.Second)
		require.NoError(t, g.use(g.issue(backendKey, "ann", ""), ""))
	}
	assert.LessOrEqual(t, len(g.spent.expiries), 60+5+10)
}

func TestNoTicketIsSpentTwiceWhateverTheClockDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGate(t)
		var checked []Ticket
		spent := map[string]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"check": func(t *rapid.T) {
				ticket, err := g.Check(g.issue(backendKey, "ann", ""), "")
				if err == nil {
					checked = append(checked, ticket)
				}
			},
			"spend": func(t *rapid.T) {
				if len(checked) == 0 {
					t.Skip()
				}
				ticket := rapid.SampledFrom(checked).Draw(t, "ticket")
				if g.Spend(ticket) == nil {
					require.False(t, spent[ticket.ID])
					spent[ticket.ID] = true
				}
			},
			"set the clock": func(t *rapid.T) {
				g.now = g.now.Add(time.Duration(rapid.IntRange(-60, 120).Draw(t, "seconds")) * time.Second)
			},
		})
	})
}

func TestMisuseOfSignNamesTheField(t *testing.T) {
	_, err := Sign(nil, Ticket{Server: "a"})
	assert.ErrorContains(t, err, "the private key has 0 bytes")
	_, err = Sign(backendKey, Ticket{})
	assert.ErrorContains(t, err, "Ticket.Server is empty")
	_, err = Sign(backendKey, Ticket{Server: "a", Data: []byte("team")})
	assert.ErrorContains(t, err, "Ticket.Data is not JSON")
	_, err = Sign(backendKey, Ticket{Server: "a", Data: []byte(strings.Repeat("1", maxBytes))})
	assert.ErrorContains(t, err, "put less in Ticket.Data")
}

// FuzzCheck tries each input as a token, and as the claims of one that is properly signed.
func FuzzCheck(f *testing.F) {
	g := newGate(f)
	g.server = "server"
	f.Add(g.issue(otherKey, "ann", "red"))
	f.Add([]byte(`{"sub":"ann","room":"red","aud":"server","exp":1800000060,"jti":"1","data":[1]}`))
	f.Add([]byte(`{"aud":["server"],"room":"red","exp":1e300,"nbf":-1e300,"jti":"1"}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, input []byte) {
		_, err := g.Check(input, "red")
		require.Error(t, err)

		encode := base64.RawURLEncoding.EncodeToString
		text := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(input)
		if got, err := g.Check([]byte(text+"."+encode(ed25519.Sign(backendKey, []byte(text)))), "red"); err == nil {
			require.WithinRange(t, got.Expires, g.now.Add(-5*time.Second), g.now.Add(time.Hour+5*time.Second))
			require.NotEmpty(t, got.ID)
		}
	})
}
