package ticket

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func publicPEM(t testing.TB, key any) string {
	der, err := x509.MarshalPKIXPublicKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func privatePEM(t testing.TB, key any) string {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "keys.pem")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestKeysLoadAsPeopleSaveThem(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(string) string{
		"clean":             func(text string) string { return text },
		"CRLF":              strings.NewReplacer("\n", "\r\n").Replace,
		"indented":          strings.NewReplacer("\n", " \n    ").Replace,
		"a byte order mark": func(text string) string { return "\ufeff" + text },
		"a comment":         func(text string) string { return "# since January\n" + text },
		"no last newline":   strings.TrimSpace,
		"UTF-16": func(text string) string {
			text, _ = utf16.String(text)
			return text
		},
	} {
		t.Run(name, func(t *testing.T) {
			private, err := LoadPrivateKey(fileWith(t, save(privatePEM(t, backendKey))))
			require.NoError(t, err)
			assert.Equal(t, backendKey, private)

			keys, err := LoadPublicKeys(fileWith(t, save(publicPEM(t, public(backendKey)))+save(publicPEM(t, public(otherKey)))))
			require.NoError(t, err)
			assert.Equal(t, []ed25519.PublicKey{public(backendKey), public(otherKey)}, keys)

			keys, err = LoadPublicKeys(fileWith(t, publicPEM(t, public(backendKey))+save(publicPEM(t, public(otherKey)))+publicPEM(t, public(backendKey))))
			require.NoError(t, err)
			assert.Equal(t, []ed25519.PublicKey{public(backendKey), public(otherKey), public(backendKey)}, keys, "between two clean keys")
		})
	}
}

func TestABadKeyFileNamesTheCause(t *testing.T) {
	good := publicPEM(t, public(backendKey))
	x25519, err := ecdh.X25519().NewPublicKey(public(backendKey))
	require.NoError(t, err)
	for content, cause := range map[string]string{
		"":                                  "it has no key in PEM form",
		"ssh-ed25519 AAAA":                  "it has no key in PEM form",
		privatePEM(t, backendKey):           `it has a "PRIVATE KEY" in place of a "PUBLIC KEY"`,
		good + good[:50] + "\n" + good:      "key 2 is cut or damaged",
		strings.ReplaceAll(good, "\n", " "): "has lost its line breaks",
		publicPEM(t, x25519):                "key 1 is not an Ed25519 key",
		strings.Repeat(good, 1000):          "too large",
	} {
		_, err := LoadPublicKeys(fileWith(t, content))
		assert.ErrorContains(t, err, cause)
	}
	_, err = LoadPublicKeys(filepath.Join(t.TempDir(), "absent.pem"))
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = LoadPrivateKey(fileWith(t, privatePEM(t, backendKey)+privatePEM(t, otherKey)))
	assert.ErrorContains(t, err, "it has 2 keys")
}

func FuzzReadKeys(f *testing.F) {
	f.Add([]byte(publicPEM(f, public(backendKey))))
	f.Fuzz(func(t *testing.T, content []byte) {
		keys, err := readKeys[ed25519.PublicKey](bytes.NewReader(content), publicFormat)
		if err == nil {
			_, err = NewChecker(Config{Keys: keys})
			require.NoError(t, err)
		}
	})
}
