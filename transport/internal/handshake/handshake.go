// Package handshake runs TLS 1.3 over unreliable packets, for its keys alone.
//
//   - To carry the packets, see [Pipe].
//   - To run one side, see [Client] and [Server], with a configuration from [Configure].
//   - To keep a crowd's handshakes from taking a server's CPU, see [Pacer].
package handshake

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"time"

	"github.com/archenet/archenet/transport/internal/seal"
)

const (
	protocol      = "archenet/1"
	exporterLabel = "EXPORTER-archenet-1"
)

// Secrets has one secret for each direction.
type Secrets struct{ FromClient, FromServer seal.Secret }

// Configure returns a copy of config, which may be nil, that suits this protocol.
func Configure(config *tls.Config) *tls.Config {
	config = config.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	config.MinVersion, config.MaxVersion = tls.VersionTLS13, 0
	config.NextProtos = []string{protocol}
	config.SessionTicketsDisabled, config.ClientSessionCache = true, nil
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				chosen = Configure(chosen)
			}
			return chosen, err
		}
	}
	return config
}

// Server waits for its turn, and runs the server's side to its end.
func Server(pipe *Pipe, pacer *Pacer, config *tls.Config, id uint64) (Secrets, error) {
	if err := pacer.wait(pipe.ctx); err != nil {
		return Secrets{}, err
	}
	secrets, err := run(tls.Server(connection{pipe}, config), id)
	if err != nil {
		pipe.deliverAlert(time.Second)
	}
	return secrets, err
}

// Client runs the client's side and calls onSecrets once it has them. The client's last message may
// yet be lost or refused, so Client goes on until the pipe's context ends, and returns why it stopped.
func Client(pipe *Pipe, config *tls.Config, id uint64, onSecrets func(Secrets)) error {
	conn := tls.Client(connection{pipe}, config)
	secrets, err := run(conn, id)
	if err != nil {
		pipe.deliverAlert(50 * time.Millisecond)
		return err
	}
	onSecrets(secrets)
	_, err = conn.Read(make([]byte, 1))
	if err == nil {
		err = errors.New("the server sent application data in its handshake")
	}
	return err
}

func run(conn *tls.Conn, id uint64) (Secrets, error) {
	if err := conn.Handshake(); err != nil {
		return Secrets{}, err
	}
	state := conn.ConnectionState()
	if state.NegotiatedProtocol != protocol {
		return Secrets{}, errors.New("the peer does not speak " + protocol)
	}
	const size = len(seal.Secret{})
	material, err := state.ExportKeyingMaterial(exporterLabel, binary.LittleEndian.AppendUint64(nil, id), 2*size)
	if err != nil {
		return Secrets{}, err
	}
	return Secrets{FromClient: seal.Secret(material), FromServer: seal.Secret(material[size:])}, nil
}
