package transport_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

func TestVersionOneIdentityKeepsItsAddress(t *testing.T) {
	t.Parallel()
	identity, err := transport.LoadOrCreateIdentity("testdata/identity-v1")
	require.NoError(t, err)
	m := kcpMatch(t, transport.KCPConfig{Identity: identity})
	assert.Equal(t, socketAddress(m.Listener).String()+"#a050837d85070582ccf7394b0988847c", m.Listener.Address())
	m.Play(m.Join(nil))
}

func TestIdentitySavedAgainByAnEditorKeepsItsFingerprint(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/identity-v1")
	require.NoError(t, err)
	good := string(sample)
	asUTF16 := func(order binary.AppendByteOrder) string {
		var encoded []byte
		for _, r := range "\ufeff" + good {
			encoded = order.AppendUint16(encoded, uint16(r))
		}
		return string(encoded)
	}
	for name, text := range map[string]string{
		"Windows line ends":    strings.ReplaceAll(good, "\n", "\r\n"),
		"no last line end":     strings.TrimSpace(good),
		"byte order mark":      "\ufeff" + good,
		"UTF-16 little-endian": asUTF16(binary.LittleEndian),
		"UTF-16 big-endian":    asUTF16(binary.BigEndian),
		"non-breaking spaces":  strings.ReplaceAll(good, " ", "\u00a0"),
		"capitals":             strings.ToUpper(good),
	} {
		path := filepath.Join(t.TempDir(), "identity")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		identity, err := transport.LoadOrCreateIdentity(path)
		require.NoError(t, err, name)
		assert.Equal(t, "a050837d85070582ccf7394b0988847c", identity.Fingerprint(), name)
	}
}

func TestServersThatStartTogetherShareOnePrivateIdentityFile(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	path := filepath.Join(directory, "identity")
	fingerprints := make([]string, 8)
	var all sync.WaitGroup
	for i := range fingerprints {
		all.Go(func() {
			if identity, err := transport.LoadOrCreateIdentity(path); assert.NoError(t, err) {
				fingerprints[i] = identity.Fingerprint()
			}
		})
	}
	all.Wait()
	for _, fingerprint := range fingerprints {
		assert.Equal(t, fingerprints[0], fingerprint)
	}
	files, err := os.ReadDir(directory)
	require.NoError(t, err)
	require.Len(t, files, 1)
	if info, err := files[0].Info(); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode())
	}
}

func TestDamagedIdentityIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/identity-v1")
	require.NoError(t, err)
	good, path := string(sample), filepath.Join(t.TempDir(), "identity")
	for text, problem := range map[string]string{
		"":                                       "it is empty",
		good[:len(good)-5]:                       "damaged",
		strings.Replace(good, "0a0b", "0a0c", 1): "damaged",
		good + strings.Repeat(" ", 5000):         "not an identity",
		strings.Replace(good, " 1", " 2", 1):     `version "2", and this build reads version 1`,
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := transport.LoadOrCreateIdentity(path)
		assert.ErrorContains(t, err, strconv.Quote(path))
		assert.ErrorContains(t, err, problem)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
	for _, unusable := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "identity")} {
		_, err = transport.LoadOrCreateIdentity(unusable)
		assert.ErrorContains(t, err, strconv.Quote(unusable))
	}
}
