package transport

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// target is a parsed host:port#fingerprint.
type target struct {
	host        string
	port        uint16
	fingerprint string // empty if the address is bare
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func parseAddress(address string) (target, error) {
	bad := func(problem string) (target, error) {
		return target{}, fmt.Errorf("bad address %q: %s", address, problem)
	}
	hostPort, fingerprint, pinned := strings.Cut(address, "#")
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r == '/' || r > unicode.MaxASCII-1 }) {
		return bad("want host:port#fingerprint")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return bad("the port must be a number from 1 to 65535")
	}
	digest, err := hex.DecodeString(fingerprint)
	if pinned && (err != nil || len(digest) != fingerprintSize) {
		return bad(fmt.Sprintf("the fingerprint after # must be %d hexadecimal digits", 2*fingerprintSize))
	}
	if literal, err := netip.ParseAddr(host); host == "" || err == nil && literal.IsUnspecified() {
		host = loopback.String()
	}
	return target{host, uint16(port), hex.EncodeToString(digest)}, nil
}

// resolve returns at least one address, IPv4 first.
func (t target) resolve(ctx context.Context) ([]netip.AddrPort, error) {
	literal, err := netip.ParseAddr(t.host)
	hosts := []netip.Addr{literal}
	if err != nil {
		if hosts, err = net.DefaultResolver.LookupNetIP(ctx, "ip", t.host); err != nil {
			return nil, err
		}
	}
	var found []netip.AddrPort
	for _, host := range hosts {
		found = append(found, netip.AddrPortFrom(host.Unmap(), t.port))
	}
	if len(found) == 0 {
		return nil, errors.New("the host has no address")
	}
	slices.SortStableFunc(found, func(a, b netip.AddrPort) int { return cmp.Compare(a.Addr().BitLen(), b.Addr().BitLen()) })
	return found, nil
}

// joinAddress is what others dial to reach a socket.
func joinAddress(local netip.AddrPort, publicHost, fingerprint string) string {
	host := local.Addr().Unmap()
	if host.IsUnspecified() {
		host = interfaceAddress()
	}
	address := target{host: cmp.Or(publicHost, host.String()), port: local.Port()}.String()
	if fingerprint != "" {
		address += "#" + fingerprint
	}
	return address
}

// interfaceAddress is the first IPv4 address that other machines might reach, or else loopback.
func interfaceAddress() netip.Addr {
	interfaces, _ := net.Interfaces() // without the list, loopback still works
	for _, device := range interfaces {
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if host := prefix.Addr(); err == nil && device.Flags&net.FlagRunning != 0 && host.Is4() && host.IsGlobalUnicast() {
				return host
			}
		}
	}
	return loopback
}

// rootCause strips the net and os packages' wrapping, which repeats what our messages already say.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
