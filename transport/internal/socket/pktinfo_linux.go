package socket

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// controlSize has room for both kinds of packet info, which a dual-stack socket gets with an IPv4 packet.
const controlSize = 80

// controlBuffer holds one packet's control messages. The only ones used are IP_PKTINFO and IPV6_PKTINFO, which say
// what address a packet was sent to, or what address to send it from. See ip(7) and RFC 3542.
type controlBuffer struct {
	_     [0]unix.Cmsghdr // aligns the bytes
	bytes [controlSize]byte
}

// askForLocalAddresses has the kernel attach packet info to all that a socket receives. If the kernel refuses,
// packets come without it, and the kernel chooses the source of each reply.
func askForLocalAddresses(fd int, ipv6 bool) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	if ipv6 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
}

// localAddress returns the address to answer from, or the zero address if the first length bytes do not give one.
func (c *controlBuffer) localAddress(length int) netip.Addr {
	for at := 0; at+unix.CmsgLen(unix.SizeofInet4Pktinfo) <= length; {
		header := (*unix.Cmsghdr)(unsafe.Pointer(&c.bytes[at]))
		data := unsafe.Pointer(&c.bytes[at+unix.CmsgLen(0)])
		size := int(header.Len) - unix.CmsgLen(0)
		switch {
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO && size == unix.SizeofInet4Pktinfo:
			// Spec_dst is one of this machine's addresses even if the packet was a broadcast.
			return netip.AddrFrom4((*unix.Inet4Pktinfo)(data).Spec_dst)
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO && size == unix.SizeofInet6Pktinfo:
			address := netip.AddrFrom16((*unix.Inet6Pktinfo)(data).Addr)
			if !address.Is4In6() && !address.IsMulticast() {
				return address
			}
		}
		at += unix.CmsgSpace(size)
	}
	return netip.Addr{}
}

// setSource writes the control message that sends a packet from to.Local. It returns the length, which is 0 if
// the kernel is to choose.
func (c *controlBuffer) setSource(to Path) (length int) {
	header := (*unix.Cmsghdr)(unsafe.Pointer(&c.bytes[0]))
	data := unsafe.Pointer(&c.bytes[unix.CmsgLen(0)])
	var size int
	switch {
	case !to.Local.IsValid():
		return 0
	case to.Local.Is4():
		header.Level, header.Type, size = unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo
		*(*unix.Inet4Pktinfo)(data) = unix.Inet4Pktinfo{Spec_dst: to.Local.As4()}
	case to.Local.IsLinkLocalUnicast() && to.Remote.Addr().Zone() == "":
		return 0 // the kernel refuses a link-local source unless the destination names the interface
	default:
		header.Level, header.Type, size = unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo
		*(*unix.Inet6Pktinfo)(data) = unix.Inet6Pktinfo{Addr: to.Local.As16()}
	}
	header.SetLen(unix.CmsgLen(size))
	return unix.CmsgSpace(size)
}
