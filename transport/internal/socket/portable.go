package socket

import (
	"errors"
	"net"
	"net/netip"
	"time"
)

// portable makes one system call for each packet.
type portable struct{ *net.UDPConn }

func (p portable) read(handler Handler) {
	buffer := make([]byte, readSize)
	for {
		n, from, err := p.ReadFromUDPAddrPort(buffer)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil || n > 0: // Windows reports an oversized packet as an error
			handler(buffer[:n], Path{Remote: netip.AddrPortFrom(from.Addr().Unmap(), from.Port())})
		default:
			time.Sleep(time.Millisecond) // an error that lasts must not take a whole core
		}
	}
}

func (p portable) write(b *batch) {
	for _, q := range b.packets {
		_, _ = p.WriteToUDPAddrPort(b.data[q.start:q.end], q.to.Remote) // a failed send is a lost packet
	}
}
