package transport_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/archenet/archenet/transport"
)

func ExampleListenKCP() {
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	dialer, err := transport.KCPDialer(listener.Address(), transport.KCPConfig{})
	if err != nil {
		log.Fatal(err)
	}
	client := dialer.Dial()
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

	// Wait for the goodbye to leave before the process exits.
	fmt.Println(transport.Linger(context.Background(), client))
	// Output:
	// stream: hello
	// <nil>
}

func ExampleKCPDialer() {
	// The fingerprint after the # is how a client knows the server.
	_, err := transport.KCPDialer("127.0.0.1:7777#a050837d85070582ccf7394b0988847c", transport.KCPConfig{})
	fmt.Println(err)

	_, err = transport.KCPDialer("127.0.0.1:7777", transport.KCPConfig{})
	fmt.Println(errors.Is(err, transport.ErrUntrusted))
	// Output:
	// <nil>
	// true
}

func ExampleLoadOrCreateIdentity() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	startServer := func() (address string) {
		identity, err := transport.LoadOrCreateIdentity(filepath.Join(folder, "server.key"))
		if err != nil {
			log.Fatal(err)
		}
		listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{Identity: identity, PublicHost: "play.example.com:7777"})
		if err != nil {
			log.Fatal(err)
		}
		defer listener.Close()
		return listener.Address()
	}
	first, second := startServer(), startServer()
	fmt.Println("the address survives a restart:", first == second)
	// Output: the address survives a restart: true
}

func ExampleMemory() {
	network := transport.NewMemory(transport.Limits{})
	client := network.Dialer(nil).Dial()
	server, _ := network.Accept()

	_ = client.Send(transport.Stream, []byte("hello"))
	client.Close(transport.Goodbye{Reason: "bedtime"})

	server.Update(time.Unix(0, 0))
	lane, data, _ := server.Receive()
	fmt.Printf("%v: %s\n%v\n", lane, data, server.Err())
	// Output:
	// stream: hello
	// the peer said goodbye: bedtime
}

func ExampleShaper() {
	shaper := transport.NewShaper(transport.Link{}, 1)
	network := transport.NewMemory(transport.Limits{Timeout: 3 * time.Second})
	client := network.Dialer(shaper).Dial()

	shaper.SetOutage(true)
	for now := time.Unix(0, 0); client.Err() == nil; now = now.Add(time.Second / 60) {
		client.Update(now)
	}
	fmt.Println(client.Err())
	// Output: connection timed out: nothing heard for 3s
}

func ExampleConditioner() {
	link := transport.NewConditioner(transport.Link{Latency: 50 * time.Millisecond}, 1)
	start := time.Unix(0, 0)
	link.Send(start, []byte("hello"))

	for _, wait := range []time.Duration{49 * time.Millisecond, 50 * time.Millisecond} {
		payload, _, ok := link.Receive(start.Add(wait))
		fmt.Printf("after %v: %q %v\n", wait, payload, ok)
	}
	// Output:
	// after 49ms: "" false
	// after 50ms: "hello" true
}
