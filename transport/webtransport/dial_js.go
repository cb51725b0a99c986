package webtransport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall/js"
)

// maxBrowserUnread is how many datagrams the browser keeps while the page is busy with a frame. Its default may be one.
const maxBrowserUnread = 1024

func checkSupported() error {
	switch {
	case !js.Global().Get("isSecureContext").Truthy():
		return fmt.Errorf("%w: browsers offer WebTransport only to a page on HTTPS or localhost", errors.ErrUnsupported)
	case !js.Global().Get("WebTransport").Truthy():
		return fmt.Errorf("%w: this browser has no WebTransport", errors.ErrUnsupported)
	}
	return nil
}

// absolute puts the page's origin before a path.
func absolute(url string) string {
	if location := js.Global().Get("location"); location.Truthy() && strings.HasPrefix(url, "/") && !strings.HasPrefix(url, "//") {
		return location.Get("origin").String() + url
	}
	return url
}

// httpClient is nil, since the browser makes the requests.
func httpClient(*tls.Config) *http.Client { return nil }

// get returns the status and the start of the body of an HTTP answer. Package net/http's client would add megabytes to the page.
func (dialer) get(ctx context.Context, url string) (status int, body string, err error) {
	controller := js.Global().Get("AbortController").New()
	defer controller.Call("abort")
	response, err := await(ctx, js.Global().Call("fetch", url, object{"cache": "no-store", "signal": controller.Get("signal")}))
	if err != nil {
		return 0, "", errors.New("it is down, or does not let this page ask for its WebTransport address")
	}
	var text []byte
	if stream := response.Get("body"); stream.Truthy() {
		text, err = io.ReadAll(io.LimitReader(newStreamReader(ctx, stream), maxAddress))
	}
	return response.Get("status").Int(), string(text), err
}

// browserSession is a session on the browser's own WebTransport.
type browserSession struct {
	*streamReader
	ctx                          context.Context
	transport, datagrams         js.Value
	streamWriter, datagramWriter js.Value
	datagramReader               *streamReader
}

func (dialer) dialSession(ctx context.Context, to address) (_ session, err error) {
	s := &browserSession{ctx: ctx}
	defer func() {
		if thrown := recover(); thrown != nil {
			err = fmt.Errorf("the browser refused: %v", thrown)
		}
		if err != nil && s.transport.Truthy() {
			s.close()
		}
	}()
	s.transport = js.Global().Get("WebTransport").New(to.url(), sessionOptions(to.hashes))
	s.transport.Get("closed").Call("catch", ignore)
	if _, err := await(ctx, s.transport.Get("ready")); err != nil {
		return nil, fmt.Errorf("the browser does not say whether UDP is blocked, the listener is full, a clock is wrong, or the certificate or this page was refused (%w)", err)
	}
	s.openDatagrams()
	stream, err := await(ctx, s.transport.Call("createBidirectionalStream"))
	if err != nil {
		return nil, err
	}
	s.streamReader, s.streamWriter = newStreamReader(ctx, stream.Get("readable")), stream.Get("writable").Call("getWriter")
	return s, nil
}

func sessionOptions(hashes []certificateHash) object {
	options := object{"requireUnreliable": true, "congestionControl": "low-latency"}
	var pinned []any
	for _, hash := range hashes {
		pinned = append(pinned, object{"algorithm": "sha-256", "value": toJS(hash[:])})
	}
	if pinned != nil {
		options["serverCertificateHashes"] = pinned
	}
	return options
}

// openDatagrams uses both the older and the newer names of the standard, since browsers differ.
func (s *browserSession) openDatagrams() {
	const maxUnsent = 32
	s.datagrams = s.transport.Get("datagrams")
	s.datagrams.Set("incomingHighWaterMark", maxBrowserUnread)
	s.datagrams.Set("incomingMaxBufferedDatagrams", maxBrowserUnread)
	s.datagrams.Set("outgoingHighWaterMark", maxUnsent)
	s.datagrams.Set("outgoingMaxBufferedDatagrams", maxUnsent)
	writable := s.datagrams.Get("writable")
	if !writable.Truthy() {
		writable = s.datagrams.Call("createWritable")
	}
	s.datagramReader, s.datagramWriter = newStreamReader(s.ctx, s.datagrams.Get("readable")), writable.Call("getWriter")
}

func (s *browserSession) Write(chunk []byte) (int, error) {
	if _, err := await(s.ctx, s.streamWriter.Call("write", toJS(chunk))); err != nil {
		return 0, err
	}
	return len(chunk), nil
}

func (s *browserSession) readDatagram() ([]byte, error) { return s.datagramReader.next() }

func (s *browserSession) awaitRoom() {
	if room := s.datagramWriter.Get("desiredSize"); !room.IsNull() && room.Int() <= 0 {
		_, _ = await(s.ctx, s.datagramWriter.Get("ready")) // if the session has broken, the stream's reader says so
	}
}

func (s *browserSession) writeDatagram(packet []byte) bool {
	s.datagramWriter.Call("write", toJS(packet)).Call("catch", ignore)
	return true
}

func (s *browserSession) maxDatagram() int { return s.datagrams.Get("maxDatagramSize").Int() }

func (s *browserSession) close() {
	defer func() { _ = recover() }() // a browser may throw if the session has not yet opened
	s.transport.Call("close")
}
