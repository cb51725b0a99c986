package transport

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/archenet/archenet/transport/internal/pasted"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// serverAddress is a parsed host:port#fingerprint.
type serverAddress struct {
	host        string
	port        uint16
	fingerprint string // empty if the address is bare
}

func (t serverAddress) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

// cleanAddress trims what surrounds a pasted address, and refuses what cannot be part of one.
func cleanAddress(text string) (string, error) {
	text = pasted.Trim(text)
	if strings.Contains(text, "://") {
		return "", errors.New("it is a URL: leave out the scheme and any path")
	}
	return text, pasted.Check(text, func(r rune) bool {
		return r > ' ' && r < unicode.MaxASCII && !strings.ContainsRune("/\"'`<>", r)
	})
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

// parseAddress reads an address to dial.
func parseAddress(address string) (serverAddress, error) {
	bad := func(problem string) (serverAddress, error) {
		return serverAddress{}, fmt.Errorf("bad address %q: %s", address, problem)
	}
	cleaned, err := cleanAddress(address)
	if err != nil {
		return bad(err.Error())
	}
	hostPort, fingerprint, pinned := strings.Cut(cleaned, "#")
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return bad("want host:port#fingerprint")
	}
	port, err := parsePort(portText)
	if err != nil {
		return bad(err.Error())
	}
	digest, err := hex.DecodeString(fingerprint)
	if pinned && (err != nil || len(digest) != fingerprintSize) {
		return bad(fmt.Sprintf("the fingerprint after # must be %d hexadecimal digits, with nothing after them", 2*fingerprintSize))
	}
	if literal, err := netip.ParseAddr(host); host == "" || err == nil && literal.IsUnspecified() {
		host = loopback.String()
	}
	return serverAddress{host, port, hex.EncodeToString(digest)}, nil
}

// resolve returns at least one address, IPv4 first.
func (t serverAddress) resolve(ctx context.Context) ([]netip.AddrPort, error) {
	literal, err := netip.ParseAddr(t.host)
	hosts := []netip.Addr{literal}
	if err != nil {
		hosts, err = net.DefaultResolver.LookupNetIP(ctx, "ip", t.host)
		if err != nil {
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

// listenUDP opens a server's socket.
func listenUDP(address string) (*net.UDPConn, error) {
	cleaned, err := cleanAddress(address)
	switch {
	case err != nil:
		return nil, err
	case cleaned == "" && address != "":
		return nil, errors.New("it is blank: give host:port or :port")
	case strings.Contains(cleaned, "#"):
		return nil, errors.New("leave out the #fingerprint, which comes from the server's Identity")
	}
	conn, err := net.ListenPacket("udp", cleaned)
	if err != nil {
		return nil, rootCause(err)
	}
	return conn.(*net.UDPConn), nil
}

// hostName matches a DNS name. Its last label is not all digits, which would make it a mistyped IP address or a port.
var hostName = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]*[A-Za-z_][\w-]*\.?$`)

// parsePublicHost reads [KCPConfig.PublicHost]. The host or the port is zero if the socket's own is to be used.
func parsePublicHost(text string) (public serverAddress, err error) {
	text, err = cleanAddress(text)
	if err != nil || text == "" {
		return serverAddress{}, err
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		public.host = host
		public.port, err = parsePort(port)
		if err != nil {
			return serverAddress{}, err
		}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		public.host = text[1 : len(text)-1]
	} else {
		public.host = text
	}
	const maxName = 254
	ip, err := netip.ParseAddr(public.host)
	switch {
	case strings.ContainsAny(public.host, "#[]"), err != nil && (len(public.host) > maxName || !hostName.MatchString(public.host)):
		return serverAddress{}, errors.New(`give a name or an IP address, with or without a port, such as "play.example.com:7777"`)
	case ip.IsUnspecified():
		public.host = ""
	}
	return public, nil
}

// joinAddress is what others dial to reach a socket.
func joinAddress(local netip.AddrPort, public serverAddress, fingerprint string) string {
	host := local.Addr().Unmap()
	if host.IsUnspecified() {
		host = interfaceAddress()
	}
	address := serverAddress{host: cmp.Or(public.host, host.String()), port: cmp.Or(public.port, local.Port())}.String()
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
