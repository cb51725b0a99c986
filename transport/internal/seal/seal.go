// Package seal encrypts and authenticates packets.
//
//   - To protect one direction of a connection, see [Sealer] and [Opener].
//   - To check an address without keeping state, see [Cookies].
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/packet"
)

// Secret is what one direction's keys are derived from.
type Secret [32]byte

// An epoch is a run of 1<<epochBits packets that share a key. The key changes because
// AES-GCM weakens with the amount sealed under one.
const epochBits = 22

// Why a packet did not open.
var (
	ErrForged   = errors.New("packet is not authentic")
	ErrReplayed = errors.New("packet is a replay, or too old to tell")
)

// CheckAllowed returns an error if this process may not seal packets. Call it at start-up.
func CheckAllowed() error {
	if fips.Enforced() {
		return fmt.Errorf("%w: GODEBUG=fips140=only forbids the AES-GCM nonces that seal KCP packets: use fips140=on", errors.ErrUnsupported)
	}
	return nil
}

// key is the cipher and the IV of one epoch.
type key struct {
	aead      cipher.AEAD
	epoch     uint64
	iv, nonce [12]byte
}

// prepare derives the key for counter's epoch, unless k already holds it, and returns the counter's nonce.
func (k *key) prepare(secret *Secret, counter uint64) []byte {
	if epoch := counter >> epochBits; k.aead == nil || k.epoch != epoch {
		info := binary.LittleEndian.AppendUint32([]byte("archenet key"), uint32(epoch))
		material := must(hkdf.Expand(sha256.New, secret[:], string(info), 16+len(k.iv)))
		// A caller can get past CheckAllowed with fips140.WithoutEnforcement, which does not reach other goroutines.
		fips.Exempt(func() { k.aead = must(cipher.NewGCM(must(aes.NewCipher(material[:16])))) })
		k.epoch = epoch
		copy(k.iv[:], material[16:])
	}
	k.nonce = k.iv
	binary.LittleEndian.PutUint64(k.nonce[:], binary.LittleEndian.Uint64(k.iv[:])^counter)
	return k.nonce[:]
}

// must is for calls that fail only on a wrong size, and every size here is a constant.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Sealer is the sending side of one direction.
type Sealer struct {
	secret  Secret
	id      uint64
	counter uint64
	key     key
}

// NewSealer returns a sealer for the connection with this ID.
func NewSealer(secret Secret, id uint64) *Sealer { return &Sealer{secret: secret, id: id} }

// Seal encrypts and authenticates payload, and returns the whole packet in buffer's space. It reports false once the counters are used up.
func (s *Sealer) Seal(buffer []byte, kind packet.Type, payload []byte) ([]byte, bool) {
	if s.counter > packet.MaxCounter {
		return buffer[:0], false
	}
	header := (&packet.Packet{Type: kind, ID: s.id, Counter: s.counter}).Append(buffer[:0])
	nonce := s.key.prepare(&s.secret, s.counter)
	s.counter++
	return s.key.aead.Seal(header, nonce, payload, header), true
}

// Opener is the receiving side of one direction.
type Opener struct {
	secret Secret
	window serial.Window // the counters that have opened, to refuse replays
	keys   [3]key        // for the newest packet's epoch, the one before it and the one after it
}

// NewOpener returns an opener that has seen no packet.
func NewOpener(secret Secret) *Opener { return &Opener{secret: secret} }

// Open decrypts p, which was parsed from data, in place. Newest says that no later packet has opened.
func (o *Opener) Open(data []byte, p *packet.Packet) (payload []byte, newest bool, err error) {
	counter := int64(p.Counter)
	if !o.window.IsNew(counter) {
		return nil, false, ErrReplayed
	}
	// Refusing distant epochs keeps a forger from making us derive a key for each packet.
	epoch := p.Counter >> epochBits
	if epoch > uint64(o.window.Newest()+1)>>epochBits+1 {
		return nil, false, ErrForged
	}
	key := &o.keys[epoch%uint64(len(o.keys))]
	nonce := key.prepare(&o.secret, p.Counter)
	payload, err = key.aead.Open(p.Body[:0], nonce, p.Body, data[:packet.SealedHeaderSize])
	if err != nil {
		return nil, false, ErrForged
	}
	o.window.Add(counter)
	return payload, counter == o.window.Newest(), nil
}
