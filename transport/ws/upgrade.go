package ws

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/archenet/archenet/transport/internal/fips"
	"github.com/archenet/archenet/transport/internal/peer"
)

// checkUpgradeAllowed returns an error if this process would panic at the SHA-1 in an upgrade.
func checkUpgradeAllowed() error {
	if !fips.CanExempt && fips.Enforced() {
		return fmt.Errorf("%w: GODEBUG=fips140=only forbids the SHA-1 in a WebSocket upgrade: use fips140=on, or Go 1.26 or later", errors.ErrUnsupported)
	}
	return nil
}

// upgrade turns a request into a WebSocket behind a throttle. If it cannot, it answers and counts the request, and returns nil.
func (l *Listener) upgrade(w http.ResponseWriter, r *http.Request) *websocket.Conn {
	answer := &statusWriter{ResponseWriter: w}
	w = answer
	if hijacker := findHijacker(answer); hijacker != nil {
		w = throttlingWriter{statusWriter: answer, hijacker: hijacker, listener: l}
	}
	// The library refuses any other origin for us, after it has checked that the request is an upgrade.
	options := websocket.AcceptOptions{InsecureSkipVerify: l.origins.Allow(r.Header.Get("Origin"), l.proxies.Host(r))}
	var upgraded *websocket.Conn
	var err error
	// The upgrade echoes a SHA-1 that protects nothing, and GODEBUG=fips140=only would panic at it.
	fips.Exempt(func() {
		upgraded, err = websocket.Accept(w, r, &options)
	})
	switch {
	case err == nil:
		return upgraded
	case answer.status == http.StatusForbidden:
		l.counters.Drop(peer.Origin)
	default:
		l.counters.Drop(peer.Malformed)
	}
	return nil
}

// findHijacker looks through middleware's wrappers as http.ResponseController does, but without hijacking.
func findHijacker(w http.ResponseWriter) http.Hijacker {
	switch w := w.(type) {
	case http.Hijacker:
		return w
	case interface{ Unwrap() http.ResponseWriter }:
		return findHijacker(w.Unwrap())
	}
	return nil
}

// throttlingWriter puts a throttle on the connection that the library hijacks.
type throttlingWriter struct {
	*statusWriter
	hijacker http.Hijacker
	listener *Listener
}

func (w throttlingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := w.hijacker.Hijack()
	if err != nil {
		return nil, nil, err
	}
	// Frames that came right behind the request are already in the buffer, and must pass the throttle too.
	early, _ := buffers.Peek(buffers.Reader.Buffered()) // never fails for what is buffered
	source := io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn)
	throttled := throttledConn{conn, newThrottle(source, conn, w.listener.limits, &w.listener.counters)}
	buffers.Reader.Reset(throttled)
	return throttled, buffers, nil
}

type throttledConn struct {
	net.Conn
	throttle *throttle
}

func (c throttledConn) Read(buffer []byte) (int, error) { return c.throttle.Read(buffer) }
func (c throttledConn) Close() error                    { return c.throttle.Close() }

// statusWriter shows why the library refused a request, which its error does not.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// WriteHeaderNow passes on the call that the library makes for Gin, which holds headers back.
func (w *statusWriter) WriteHeaderNow() {
	if held, ok := w.ResponseWriter.(interface{ WriteHeaderNow() }); ok {
		held.WriteHeaderNow()
	}
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
