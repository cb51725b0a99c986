//go:build !js

package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/qlogwriter"
	wt "github.com/quic-go/webtransport-go"

	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/peer"
)

// checkSupported returns an error if this process would panic in QUIC's handshake.
func checkSupported() error {
	if !fips.CanExempt && fips.Enforced() {
		return fmt.Errorf("%w: GODEBUG=fips140=only forbids QUIC's first packets: use fips140=on, or Go 1.26 or later", errors.ErrUnsupported)
	}
	return nil
}

func quicConfig(limits peer.Limits, monitorOf func(context.Context) *monitor) *quic.Config {
	config := &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true,
		// This fits IPv6's smallest MTU, and holds the largest datagram.
		InitialPacketSize: 1232,
		// The connection keeps its own time. QUIC's limits are later: they clear up, and end a stalled ClientHello.
		HandshakeIdleTimeout: limits.ConnectTimeout + time.Second,
		MaxIdleTimeout:       limits.Timeout + 30*time.Second,
		KeepAlivePeriod:      10 * time.Second,
		// A session takes two streams. HTTP/3 takes three of one direction, and a browser may open a spare.
		MaxIncomingStreams: 4, MaxIncomingUniStreams: 8,
		MaxStreamReceiveWindow: 2 * streamWindow, MaxConnectionReceiveWindow: 4 * streamWindow,

		Tracer: func(ctx context.Context, _ bool, _ quic.ConnectionID) qlogwriter.Trace { return monitorOf(ctx) },
	}
	// A game's module may select webtransport-go 0.14, which needs a field that no quic-go for Go 1.25 has.
	if field := reflect.ValueOf(config).Elem().FieldByName("RequireStreamCreditRelease"); field.IsValid() {
		field.SetBool(true)
	}
	return config
}

// forHTTP3 returns a copy of config, which may be nil, that speaks only HTTP/3.
func forHTTP3(config *tls.Config) *tls.Config {
	config = cmp.Or(config, &tls.Config{}).Clone()
	config.NextProtos = []string{http3.NextProtoH3}
	return http3.ConfigureTLSConfig(config)
}

// quicSession is a session on webtransport-go. It has a QUIC connection to itself.
type quicSession struct {
	*wt.Stream
	session *wt.Session
	conn    *quic.Conn
	monitor *monitor
}

func (s *quicSession) readDatagram() ([]byte, error) {
	defer s.monitor.unread.remove()
	return s.session.ReceiveDatagram(s.conn.Context())
}

func (s *quicSession) awaitRoom() {
	s.monitor.unsent.awaitBelow(s.conn.Context(), maxUnsent, time.Second)
}

func (s *quicSession) writeDatagram(packet []byte) bool {
	s.monitor.unsent.add()
	err := s.session.SendDatagram(packet)
	if err != nil {
		s.monitor.unsent.remove()
	}
	return err == nil
}

func (s *quicSession) maxDatagram() int { return maxDatagramPacket }
func (s *quicSession) close()           { closeQUIC(s.conn) }

func closeQUIC(conn *quic.Conn) {
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // never fails
}
