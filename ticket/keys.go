package ticket

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
)

const (
	maxKeyFile = 64 << 10

	makePrivateKey = `make one with "openssl genpkey -algorithm ed25519 -out private.pem"`
	makePublicKey  = `make one with "openssl pkey -in private.pem -pubout -out public.pem"`
)

// LoadPrivateKey reads the one key in a PEM file, as "openssl genpkey -algorithm ed25519" writes it.
func LoadPrivateKey(path string) (ed25519.PrivateKey, error) {
	keys, err := loadKeys[ed25519.PrivateKey](path, privateFormat)
	if err != nil {
		return nil, err
	}
	if len(keys) > 1 {
		return nil, fmt.Errorf("ticket: cannot use key file %q: it has %d keys: keep only the one to sign with", path, len(keys))
	}
	return keys[0], nil
}

// LoadPublicKeys reads every key in a PEM file, as "openssl pkey -pubout" writes them. There is at least one.
func LoadPublicKeys(path string) ([]ed25519.PublicKey, error) {
	return loadKeys[ed25519.PublicKey](path, publicFormat)
}

// keyFormat is one kind of PEM block.
type keyFormat struct {
	label  string
	parse  func(der []byte) (any, error)
	advice string
}

var (
	privateFormat = keyFormat{"PRIVATE KEY", x509.ParsePKCS8PrivateKey, makePrivateKey}
	publicFormat  = keyFormat{"PUBLIC KEY", x509.ParsePKIXPublicKey, makePublicKey}
)

func loadKeys[K any](path string, format keyFormat) ([]K, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("ticket: cannot use key file %q: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	keys, err := readKeys[K](file, format)
	if err != nil {
		return nil, fmt.Errorf("ticket: cannot use key file %q: %w", path, err)
	}
	return keys, nil
}

func readKeys[K any](r io.Reader, format keyFormat) ([]K, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxKeyFile+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxKeyFile {
		return nil, fmt.Errorf("it is over %d KiB, which is too large for keys", maxKeyFile>>10)
	}
	// Any of the keys may have been saved with a byte order mark, or as UTF-16. PEM is ASCII, so the other bytes can go.
	content = slices.DeleteFunc(content, func(b byte) bool { return b == 0 || b > unicode.MaxASCII })
	var keys []K
	// Each block is decoded alone, since pem.Decode would skip a damaged one in silence.
	const begin = "-----BEGIN "
	for i, text := range strings.Split(trimLines(string(content)), begin)[1:] {
		block, _ := pem.Decode([]byte(begin + text))
		if block == nil {
			return nil, fmt.Errorf("key %d is cut or damaged, or has lost its line breaks", i+1)
		}
		if block.Type != format.label {
			return nil, fmt.Errorf("it has a %.40q in place of a %q: %s", block.Type, format.label, format.advice)
		}
		parsed, err := format.parse(block.Bytes)
		key, ok := parsed.(K)
		if err != nil || !ok {
			return nil, fmt.Errorf("key %d is not an Ed25519 key: %s", i+1, format.advice)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("it has no key in PEM form: %s", format.advice)
	}
	return keys, nil
}

// trimLines removes the indentation that a key brings with it from a manifest or a page.
func trimLines(text string) string {
	var trimmed strings.Builder
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		trimmed.WriteString(strings.TrimSpace(line) + "\n")
	}
	return trimmed.String()
}
