package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	identityMagic   = "archenet-identity"
	identityVersion = "1"
	maxIdentityFile = 4096
)

// Identity is a server's key. Its fingerprint is the part of the server's address after the #.
type Identity struct {
	certificate tls.Certificate
}

// NewIdentity makes a random identity.
func NewIdentity() (*Identity, error) {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return identityFromSeed(seed)
}

func identityFromSeed(seed []byte) (*Identity, error) {
	key := ed25519.NewKeyFromSeed(seed)
	// Clients check only the key, so the certificate has no more than it needs to be parsed.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		NotBefore:    time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	template.Subject.CommonName = "archenet"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, errors.Wrap(err, "cannot make a certificate")
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, errors.Wrap(err, "cannot read back a certificate")
	}
	return &Identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}}, nil
}

// Fingerprint is 32 hexadecimal digits that name the key. It is not secret.
func (i *Identity) Fingerprint() string { return fingerprintOf(i.certificate.Leaf) }

// String is the fingerprint, so that printing an identity does not print its key.
func (i *Identity) String() string { return i.Fingerprint() }

// LoadOrCreateIdentity reads the identity in a file. If there is no file it makes one, atomically and
// readable only by its owner. A file that it cannot use is an error, and is left as it is.
func LoadOrCreateIdentity(path string) (*Identity, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createIdentityFile(path); err != nil {
			return nil, errors.Wrapf(rootCause(err), "cannot create identity file %q", path)
		}
	}
	identity, err := readIdentityFile(path)
	return identity, errors.Wrapf(rootCause(err), "cannot use identity file %q", path)
}

func readIdentityFile(path string) (*Identity, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxIdentityFile {
		return nil, errNotIdentity
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseIdentity(text)
}

var (
	errNotIdentity     = errors.New("it is damaged, or is not an identity: restore it, or name another file")
	errEmptyIdentity   = errors.New("it is empty: restore it, or remove it to get a new address")
	errDamagedIdentity = errors.New("it is damaged: restore it, or remove it to get a new address")
)

func parseIdentity(content []byte) (*Identity, error) {
	// An editor may have saved the file again with a byte order mark, or as UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, errNotIdentity
	}
	words := strings.Fields(strings.ToLower(string(text)))
	switch {
	case len(words) == 0:
		return nil, errEmptyIdentity
	case len(words) < 2 || words[0] != identityMagic:
		return nil, errNotIdentity
	case words[1] != identityVersion:
		return nil, errors.Errorf("it has version %.20q, and this build reads version %s", words[1], identityVersion)
	case len(words) != 6 || words[2] != "ed25519" || words[4] != "fingerprint":
		return nil, errDamagedIdentity
	}
	seed, err := hex.DecodeString(words[3])
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, errDamagedIdentity
	}
	identity, err := identityFromSeed(seed)
	if err == nil && identity.Fingerprint() != words[5] {
		return nil, errDamagedIdentity
	}
	return identity, err
}

func (i *Identity) text() string {
	seed := i.certificate.PrivateKey.(ed25519.PrivateKey).Seed()
	return fmt.Sprintf("%s %s\ned25519 %x\nfingerprint %s\n", identityMagic, identityVersion, seed, i.Fingerprint())
}

// createIdentityFile writes a new identity to path. If another process gets there first, it keeps that file and succeeds.
func createIdentityFile(path string) error {
	identity, err := NewIdentity()
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".identity-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.WriteString(identity.text())
	if err == nil {
		err = temporary.Sync()
	}
	if closeErr := temporary.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	// A link, unlike a rename, never replaces a file. Not every file system has links.
	if os.Link(temporary.Name(), path) == nil {
		return nil
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
