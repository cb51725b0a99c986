package ws

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall/js"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// browserSocket is the browser's own WebSocket. coder/websocket's wrapper of it does not suit a game:
// its CloseNow uses a status that browsers refuse, and its Close waits under a lock that its error
// callback takes, which can freeze the page.
type browserSocket struct {
	ws       js.Value
	messages chan []byte
	opened   chan struct{}
	closed   chan struct{}
	release  func()
}

// maxUnread is how many messages may wait for the reader. Few ever do, since it runs as soon as each callback returns.
const maxUnread = 4096

var uint8Array = js.Global().Get("Uint8Array")

// catch turns an exception into an error.
func catch(call func()) (err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			err = fmt.Errorf("%v", thrown)
		}
	}()
	call()
	return nil
}

func dialSocket(ctx context.Context, url string, _ *http.Client, _ peer.Limits) (socket, error) {
	s := &browserSocket{messages: make(chan []byte, maxUnread), opened: make(chan struct{}), closed: make(chan struct{})}
	if err := catch(func() { s.ws = js.Global().Get("WebSocket").New(url) }); err != nil {
		return nil, dialError{transport.ErrNoAnswer, err.Error()}
	}
	s.ws.Set("binaryType", "arraybuffer")
	events := []string{"onopen", "onmessage", "onerror", "onclose"}
	callback := js.FuncOf(s.handle)
	for _, event := range events {
		s.ws.Set(event, callback)
	}
	s.release = sync.OnceFunc(func() {
		for _, event := range events {
			s.ws.Set(event, js.Null())
		}
		callback.Release()
		close(s.closed)
		s.ws.Call("close")
	})
	select {
	case <-s.opened:
		return s, nil
	case <-s.closed:
		return nil, dialError{transport.ErrNoAnswer, "it is down or refused this page; the browser's console may say which"}
	case <-ctx.Done():
		s.close()
		return nil, ctx.Err()
	}
}

// handle runs on the browser's event loop, so it must not block.
func (s *browserSocket) handle(_ js.Value, arguments []js.Value) any {
	switch event := arguments[0]; event.Get("type").String() {
	case "open":
		close(s.opened)
	case "message":
		var message []byte
		if data := event.Get("data"); data.Type() == js.TypeObject && data.Get("byteLength").Int() <= maxPacket {
			view := uint8Array.New(data)
			message = make([]byte, view.Length())
			js.CopyBytesToGo(message, view)
		}
		select {
		case s.messages <- message:
		default:
			s.close()
		}
	default:
		s.close()
	}
	return nil
}

func (s *browserSocket) read() ([]byte, error) {
	select {
	case message := <-s.messages:
		return message, nil
	case <-s.closed:
		if len(s.messages) > 0 {
			return <-s.messages, nil
		}
		return nil, net.ErrClosed
	}
}

func (s *browserSocket) write(packet []byte) error {
	const open = 1
	if s.ws.Get("readyState").Int() != open {
		return net.ErrClosed
	}
	view := uint8Array.New(len(packet))
	js.CopyBytesToJS(view, packet)
	return catch(func() { s.ws.Call("send", view) })
}

func (s *browserSocket) close() { s.release() }
