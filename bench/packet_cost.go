package main

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet/transport"
)

const inputBytes, snapshotBytes = 40, 200

// packetExchange has every client send an input and get a snapshot.
type packetExchange interface {
	send()
	// collect returns how many packets have come since the last call.
	collect() int
	close()
}

// packetCosts returns the process's CPU microseconds for a packet, at both its ends: sealed, and on bare UDP sockets.
// The two take turns at the game's tick rate, so that a busy machine slows both alike.
func packetCosts(clients int) (sealed, bare float64, err error) {
	const rounds = 120
	overKCP, overUDP := &sealedExchange{}, &bareExchange{}
	defer overKCP.close()
	defer overUDP.close()
	if err := errors.Join(overKCP.open(clients), overUDP.open(clients)); err != nil {
		return 0, 0, err
	}
	var spent [2]time.Duration
	var delivered [2]int
	for range rounds {
		for i, e := range [...]packetExchange{overKCP, overUDP} {
			before := processCPU()
			e.send()
			time.Sleep(socketTick / 2)
			delivered[i] += e.collect()
			spent[i] += processCPU() - before
		}
	}
	if min(delivered[0], delivered[1]) == 0 || spent[1] == 0 {
		return 0, 0, errors.New("no packet's cost could be measured on this system")
	}
	return float64(spent[0].Microseconds()) / float64(delivered[0]), float64(spent[1].Microseconds()) / float64(delivered[1]), nil
}

var payload [snapshotBytes]byte

type sealedExchange struct {
	listener         transport.Listener
	servers, clients []transport.Conn
}

func (e *sealedExchange) open(clients int) error {
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	if err != nil {
		return err
	}
	e.listener = listener
	dialer, err := transport.KCPDialer(listener.Address(), transport.KCPConfig{})
	if err != nil {
		return err
	}
	for end := time.Now().Add(joinLimit); len(e.servers) < clients; time.Sleep(2 * time.Millisecond) {
		if len(e.clients) < clients {
			e.clients = append(e.clients, dialer.Dial())
		}
		for conn, ok := listener.Accept(); ok; conn, ok = listener.Accept() {
			e.servers = append(e.servers, conn)
		}
		e.collect()
		if time.Now().After(end) {
			return errors.New("the connections for measuring a packet's cost did not open")
		}
	}
	// The handshakes' last packets are not part of the cost.
	time.Sleep(200 * time.Millisecond)
	return nil
}

// A send that fails delivers nothing, and so shows as a higher cost.
func (e *sealedExchange) send() {
	for i := range e.servers {
		_ = e.servers[i].Send(transport.Datagram, payload[:])
		_ = e.clients[i].Send(transport.Datagram, payload[:inputBytes])
	}
}

func (e *sealedExchange) collect() (delivered int) {
	now := time.Now()
	for _, side := range [...][]transport.Conn{e.servers, e.clients} {
		for _, conn := range side {
			conn.Update(now)
			for _, _, ok := conn.Receive(); ok; _, _, ok = conn.Receive() {
				delivered++
			}
		}
	}
	return delivered
}

func (e *sealedExchange) close() {
	for _, conn := range e.clients {
		conn.Close(transport.Goodbye{})
	}
	if e.listener != nil {
		e.listener.Close()
	}
}

// bareExchange's first socket is the server's.
type bareExchange struct {
	sockets   []*net.UDPConn
	delivered atomic.Int64
}

func (e *bareExchange) open(clients int) error {
	for range 1 + clients {
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		e.sockets = append(e.sockets, socket)
		go func() {
			for buffer := make([]byte, 1500); ; e.delivered.Add(1) {
				if _, _, err := socket.ReadFromUDPAddrPort(buffer); err != nil {
					return
				}
			}
		}()
	}
	return e.sockets[0].SetReadBuffer(1 << 20)
}

func (e *bareExchange) send() {
	server := e.sockets[0]
	for _, client := range e.sockets[1:] {
		_, _ = server.WriteToUDPAddrPort(payload[:], client.LocalAddr().(*net.UDPAddr).AddrPort())
		_, _ = client.WriteToUDPAddrPort(payload[:inputBytes], server.LocalAddr().(*net.UDPAddr).AddrPort())
	}
}

func (e *bareExchange) collect() int { return int(e.delivered.Swap(0)) }

func (e *bareExchange) close() {
	for _, socket := range e.sockets {
		socket.Close()
	}
}
