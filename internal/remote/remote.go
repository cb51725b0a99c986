// Package remote says where a client connects from: its address, its network, and both behind a reverse proxy.
package remote

import (
	"errors"
	"net/netip"
	"strings"
)

// Host returns the IP address in "host" or "host:port", with no zone, and as IPv4 if it can be.
// It is not valid if the text has none, as with a client in this process.
func Host(address string) netip.Addr {
	host, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"))
	if err != nil {
		hostPort, _ := netip.ParseAddrPort(address) // the zero value is the answer for what does not parse
		host = hostPort.Addr()
	}
	return host.WithZone("").Unmap()
}

// Network is what one subscriber usually holds, and so what limits count by: an IPv4 address, or an IPv6 /64.
// It is not valid if the host is not.
func Network(host netip.Addr) netip.Prefix {
	host = host.Unmap()
	network, _ := host.Prefix(min(host.BitLen(), 64)) // the length always suits the family
	return network
}

// IsLoopback reports whether a [Network] is this machine's own.
func IsLoopback(network netip.Prefix) bool {
	return network.Addr().IsLoopback() || network == Network(netip.IPv6Loopback())
}

// ParseRange reads a network such as "10.0.0.0/8", or a [Host], which is a range of one address.
func ParseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if host := Host(text); host.IsValid() {
		return netip.PrefixFrom(host, host.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, errors.New(`give an IP address or a network, such as "192.0.2.7" or "10.0.0.0/8"`)
	}
	const mappedBits = 128 - 32
	if network.Addr().Is4In6() && network.Bits() >= mappedBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
	}
	return network.Masked(), nil
}
