package transport_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

func TestPastedAddressesListenAndJoin(t *testing.T) {
	t.Parallel()
	for _, form := range conformance.PastedForms {
		listener, err := transport.ListenKCP(fmt.Sprintf(form, "127.0.0.1:0"), transport.KCPConfig{PublicHost: fmt.Sprintf(form, "127.0.0.1")})
		require.NoError(t, err)
		m := conformance.NewMatch(t, conformance.Network{Listener: listener})
		m.JoinBy(kcpDialer(t, fmt.Sprintf(form, listener.Address()), transport.KCPConfig{}))
	}
}

func TestAddressThatCannotBeUsedGetsItsTrueReason(t *testing.T) {
	t.Parallel()
	for address, reason := range map[string]string{
		"join at 127.0.0.1:1":   "it has a space in it",
		"127.0.0.1:\n1":         "it has a line break in it",
		`"127.0.0.1:1`:          `it has a stray quote, "`,
		"127.0.0.1\u200b:1":     "it has the character U+200B in it",
		"127.0.0.1：1":           "it has the character U+FF1A '：' in it",
		"127.0.0.1:1/":          "it has the character U+002F '/' in it",
		"ws://127.0.0.1:1/play": "it is a URL: leave out the scheme and any path",
	} {
		_, err := transport.KCPDialer(address, transport.KCPConfig{Insecure: true})
		assert.EqualError(t, err, fmt.Sprintf("bad address %q: %s", address, reason))
		_, err = transport.ListenKCP(address, transport.KCPConfig{})
		assert.EqualError(t, err, fmt.Sprintf("cannot listen on %q: %s", address, reason))
	}
	joinAddress := "127.0.0.1:1#" + strings.Repeat("0", 32)
	_, err := transport.KCPDialer(joinAddress+".", transport.KCPConfig{})
	assert.ErrorContains(t, err, "32 hexadecimal digits, with nothing after them")
	_, err = transport.ListenKCP(joinAddress, transport.KCPConfig{})
	assert.ErrorContains(t, err, "leave out the #fingerprint")
	_, err = transport.ListenKCP(" \n", transport.KCPConfig{})
	assert.ErrorContains(t, err, "it is blank")
}

func TestPublicHostMayHaveThePublicPort(t *testing.T) {
	t.Parallel()
	for public, want := range map[string]string{
		"play.example.com":       `play\.example\.com:\d+`,
		"play.example.com:30777": `play\.example\.com:30777`,
		"game_1:9":               `game_1:9`,
		"192.0.2.1:9":            `192\.0\.2\.1:9`,
		"2001:db8::1":            `\[2001:db8::1\]:\d+`,
		"[2001:db8::1]":          `\[2001:db8::1\]:\d+`,
		"[2001:db8::1]:9":        `\[2001:db8::1\]:9`,
		"0.0.0.0:9":              `127\.0\.0\.1:9`,
	} {
		listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{PublicHost: public})
		require.NoError(t, err)
		assert.Regexp(t, "^"+want+"#[0-9a-f]{32}$", listener.Address())
		require.NoError(t, listener.Close())
	}
}

func TestPublicHostThatIsNotAHostIsRefused(t *testing.T) {
	t.Parallel()
	for _, public := range []string{
		"https://example.com", "example.com/play", "my server", "example.com#abc", "example.com:", "example.com:0", "example.com:65536",
		"example.com:1:2", ":7777", "7777", "192.0.2", "192.0.2.256", "example..com", "me@example.com", "a.example,b.example",
		"*.example.com", "[::1", strings.Repeat("a.", 200) + "com",
	} {
		_, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{PublicHost: public})
		assert.ErrorContains(t, err, "bad PublicHost "+strconv.Quote(public))
	}
}
