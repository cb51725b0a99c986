package ws

import (
	"bytes"
	"context"
	"io"

	"github.com/coder/websocket"
)

// nativeSocket is a socket on coder/websocket.
type nativeSocket struct {
	conn    *websocket.Conn
	message bytes.Buffer
	limited io.LimitedReader
}

func newNativeSocket(conn *websocket.Conn) *nativeSocket {
	conn.SetReadLimit(-1) // read has a limit of its own, which leaves room for a goodbye that names it
	return &nativeSocket{conn: conn}
}

func (s *nativeSocket) read() ([]byte, error) {
	if s.limited.R != nil && s.limited.N == 0 { // the rest of an oversized message
		if _, err := io.Copy(io.Discard, s.limited.R); err != nil {
			return nil, err
		}
	}
	messageType, reader, err := s.conn.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	s.limited = io.LimitedReader{R: reader, N: maxPacket + 1}
	s.message.Reset()
	if _, err := s.message.ReadFrom(&s.limited); err != nil {
		return nil, err
	}
	if messageType != websocket.MessageBinary || s.message.Len() > maxPacket {
		return nil, nil
	}
	return s.message.Bytes(), nil
}

func (s *nativeSocket) write(packet []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageBinary, packet)
}

func (s *nativeSocket) close() { _ = s.conn.CloseNow() } // it may be closed already
