//go:build !js

package ws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/ws"
)

func ExampleNewListener() {
	listener := ws.NewListener(ws.Config{})
	routes := http.NewServeMux()
	routes.Handle("/play", listener)
	site := httptest.NewServer(routes)
	defer site.Close()
	defer listener.Close()

	client := ws.Dialer(site.URL+"/play", ws.Config{}).Dial()
	_ = client.Send(transport.Stream, []byte("hello")) // it is queued until the handshake is done

	// No call blocks, so a game makes them once a frame.
	var server transport.Conn
	for ; client.Err() == nil; time.Sleep(time.Millisecond) {
		client.Update(time.Now())
		if server == nil {
			server, _ = listener.Accept()
			continue
		}
		server.Update(time.Now())
		if lane, data, ok := server.Receive(); ok {
			fmt.Printf("%v: %s\n", lane, data)
			client.Close(transport.Goodbye{})
		}
	}
	// Output: stream: hello
}

func ExampleDialer() {
	// Dial returns no error. Whatever goes wrong, now or later, shows in Err.
	conn := ws.Dialer("example.com/play", ws.Config{}).Dial()
	fmt.Println(conn.Err())
	// Output: no answer: "example.com/play" is not a URL like ws://host:port/path
}
