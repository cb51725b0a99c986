package socket

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batched uses recvmmsg and sendmmsg. So does golang.org/x/net/ipv4, but it allocates an address
// for every packet that it reads.
type batched struct {
	closer
	raw     syscall.RawConn
	shared  bool
	ipv6    bool
	in, out messages

	unsent    []message // what send has yet to hand to the kernel
	waitSend  func(fd uintptr) bool
	trySend   func(fd uintptr)
	lastZone  string // with lastScope, the last answer of scope
	lastScope uint32
}

// message is the kernel's struct mmsghdr.
type message struct {
	header unix.Msghdr
	size   uint32
}

// messageParts is what a message's header points to.
type messageParts struct {
	vector  unix.Iovec
	address unix.RawSockaddrInet6 // has room for either family
	control controlBuffer
}

type messages struct {
	list  []message
	parts []messageParts
}

func newMessages(n int) messages {
	m := messages{make([]message, n), make([]messageParts, n)}
	for i := range m.list {
		header, parts := &m.list[i].header, &m.parts[i]
		header.Name, header.Namelen = (*byte)(unsafe.Pointer(&parts.address)), unix.SizeofSockaddrInet6
		header.Iov = &parts.vector
		header.SetIovlen(1)
		header.Control = &parts.control.bytes[0]
	}
	return m
}

func (m *messages) setBuffer(i int, data []byte) {
	m.parts[i].vector.Base = unsafe.SliceData(data)
	m.parts[i].vector.SetLen(len(data))
}

// transfer calls recvmmsg or sendmmsg, and returns how many messages it moved. The socket never blocks, so Go's
// scheduler is not told of the call: it would hand the processor to another thread in the middle of a batch.
func transfer(call, fd uintptr, list []message) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&list[0])), uintptr(len(list)), 0, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

func native(conn *net.UDPConn, batchSize int, shared bool) packetIO {
	raw, err := conn.SyscallConn()
	if err != nil {
		return portable{conn}
	}
	var family int
	if closed := raw.Control(func(fd uintptr) {
		family, err = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN)
	}); closed != nil || err != nil {
		return portable{conn}
	}
	b := &batched{closer: conn, raw: raw, shared: shared, ipv6: family == unix.AF_INET6, in: newMessages(batchSize), out: newMessages(batchSize)}
	if shared && conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() {
		_ = raw.Control(func(fd uintptr) { askForLocalAddresses(int(fd), b.ipv6) }) // fails only if the socket is closed
	}
	if shared {
		b.leaveGoPoller()
	}
	b.waitSend, b.trySend = b.send, func(fd uintptr) { b.send(fd) }
	return b
}

// leaveGoPoller moves the socket to a [oneshotConn]. If the system refuses, the socket works as it is, at a higher cost.
func (b *batched) leaveGoPoller() {
	var oneshot *oneshotConn
	_ = b.raw.Control(func(fd uintptr) { oneshot, _ = newOneshotConn(fd) })
	if oneshot != nil {
		_ = b.Close() // the duplicate keeps the socket open
		b.closer, b.raw = oneshot, oneshot
	}
}

func (b *batched) read(handler Handler) {
	var reads coalescer
	buffers := make([]byte, len(b.in.list)*readSize)
	for i := range b.in.list {
		b.in.setBuffer(i, buffers[i*readSize:][:readSize])
		b.in.list[i].header.SetControllen(controlSize)
	}
	receive := func(fd uintptr) (again bool) {
		n, errno := transfer(unix.SYS_RECVMMSG, fd, b.in.list)
		if errno != 0 {
			return errno != unix.EAGAIN
		}
		for i := range n {
			m := &b.in.list[i]
			from := Path{Remote: decodeAddress(&b.in.parts[i].address), Local: b.in.parts[i].control.localAddress(int(m.header.Controllen))}
			m.header.SetControllen(controlSize) // the kernel replaced it with the length that it used
			handler(buffers[i*readSize:][:m.size], from)
		}
		if n == len(b.in.list) {
			return true
		}
		// A batch that is not full has emptied the socket. Returning false waits for more.
		return b.shared && reads.pauseIfBusy(n)
	}
	for b.raw.Read(receive) == nil {
	}
}

func (b *batched) write(queue *batch) {
	for packets := queue.packets; len(packets) > 0; {
		n := min(len(packets), len(b.out.list))
		for i, q := range packets[:n] {
			b.prepare(i, queue.data[q.start:q.end], q.to)
		}
		b.unsent, packets = b.out.list[:n], packets[n:]
		if b.raw.Write(b.waitSend) != nil {
			return
		}
	}
}

func (b *batched) tryWrite(data []byte, to Path) bool {
	b.prepare(0, data, to)
	b.unsent = b.out.list[:1]
	return b.raw.Control(b.trySend) == nil && len(b.unsent) == 0
}

// prepare fills in the ith outgoing message.
func (b *batched) prepare(i int, data []byte, to Path) {
	b.out.setBuffer(i, data)
	b.encodeAddress(&b.out.parts[i].address, to.Remote)
	b.out.list[i].header.SetControllen(b.out.parts[i].control.setSource(to))
}

// send reports false if the socket has no room for the rest.
func (b *batched) send(fd uintptr) bool {
	for len(b.unsent) > 0 {
		n, errno := transfer(unix.SYS_SENDMMSG, fd, b.unsent)
		if errno == unix.EAGAIN {
			return false
		}
		b.unsent = b.unsent[max(n, 1):] // a failed send is a lost packet
	}
	return true
}

func portBytes(raw *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&raw.Port))[:] }

func decodeAddress(raw *unix.RawSockaddrInet6) netip.AddrPort {
	host := netip.AddrFrom16(raw.Addr).Unmap()
	if raw.Family == unix.AF_INET {
		host = netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(raw)).Addr)
	} else if raw.Scope_id != 0 {
		host = host.WithZone(strconv.Itoa(int(raw.Scope_id)))
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(portBytes(raw)))
}

func (b *batched) encodeAddress(raw *unix.RawSockaddrInet6, to netip.AddrPort) {
	if host := to.Addr(); b.ipv6 || !host.Is4() {
		*raw = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: host.As16(), Scope_id: b.scope(host.Zone())}
	} else {
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(raw)) = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: host.As4()}
	}
	binary.BigEndian.PutUint16(portBytes(raw), to.Port())
}

// scope turns a link-local address's zone, a number or an interface's name, into the kernel's number.
func (b *batched) scope(zone string) uint32 {
	if zone == "" {
		return 0
	}
	if zone != b.lastZone {
		index, err := strconv.Atoi(zone)
		if err != nil {
			if named, err := net.InterfaceByName(zone); err == nil {
				index = named.Index
			}
		}
		b.lastZone, b.lastScope = zone, uint32(index)
	}
	return b.lastScope
}
