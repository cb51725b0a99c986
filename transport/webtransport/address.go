package webtransport

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/archenet/archenet/transport/internal/pasted"
)

// maxAddress is the most bytes that a dialer reads of an HTTP answer.
const maxAddress = 4 << 10

// certificateHash is the SHA-256 of a certificate's DER.
type certificateHash = [sha256.Size]byte

// address is a parsed host:port/pass#hash,hash. All but the port may be missing.
type address struct {
	host string
	port uint16
	// pass shows the listener that a page is from the site that serves its Handler.
	pass   string
	hashes []certificateHash
}

func (a address) hostPort() string { return net.JoinHostPort(a.host, strconv.Itoa(int(a.port))) }

// url is where a session is asked for.
func (a address) url() string { return "https://" + a.hostPort() + "/" + a.pass }

// foundAt fills in a missing host from the URL that gave the address.
func (a address) foundAt(handler *url.URL) address {
	host := handler.Hostname()
	// Chromium sends QUIC for localhost to ::1 alone. A certificate that is known by its hash needs no name.
	if strings.EqualFold(host, "localhost") && len(a.hashes) > 0 {
		host = "127.0.0.1"
	}
	a.host = cmp.Or(a.host, host)
	return a
}

func (a address) String() string {
	text := strings.TrimSuffix(a.hostPort()+"/"+a.pass, "/")
	separator := "#"
	for _, hash := range a.hashes {
		text += separator + hex.EncodeToString(hash[:])
		separator = ","
	}
	return text
}

// word matches a host's name or a pass, or nothing.
var word = regexp.MustCompile(`^[\w.-]{0,254}$`)

func parseAddress(text string) (address, error) {
	text, err := clean(text)
	if err != nil {
		return address{}, err
	}
	place, hashes, isPinned := strings.Cut(text, "#")
	hostPort, pass, _ := strings.Cut(place, "/")
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil || !isHost(host) || !word.MatchString(pass) {
		return address{}, errors.New("want a URL, or host:port#hashes")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return address{}, errors.New("the port must be a number from 1 to 65535")
	}
	a := address{host: host, port: uint16(port), pass: pass}
	if !isPinned {
		return a, nil
	}
	for digits := range strings.SplitSeq(hashes, ",") {
		hash, err := hex.DecodeString(digits)
		if err != nil || len(hash) != sha256.Size {
			return address{}, fmt.Errorf("each hash after # must be %d hexadecimal digits", 2*sha256.Size)
		}
		a.hashes = append(a.hashes, certificateHash(hash))
	}
	return a, nil
}

func isHost(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Zone() == "" || word.MatchString(text)
}

// clean trims what surrounds pasted text, and refuses what cannot be part of an address or a URL. A query may hold anything.
func clean(text string) (string, error) {
	text = pasted.Trim(text)
	place, _, _ := strings.Cut(text, "?")
	return text, pasted.Check(place, func(r rune) bool { return r != ' ' && unicode.IsPrint(r) && !strings.ContainsRune("\"`“”<>", r) })
}

// target is what a dialer was given: a listener's address, or the URL at which to ask for it.
type target struct {
	address address
	url     *url.URL
	// name stands for the target in errors. It has no password and no query.
	name string
}

var httpSchemes = map[string]string{"http": "http", "https": "https", "ws": "http", "wss": "https"}

func parseTarget(text string) (target, error) {
	if !strings.Contains(text, "://") {
		a, err := parseAddress(text)
		return target{address: a, name: a.hostPort()}, err
	}
	text, err := clean(text)
	if err != nil {
		return target{}, err
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || httpSchemes[u.Scheme] == "" {
		return target{}, errors.New("want a URL like https://host:port/path")
	}
	u.Scheme, u.Fragment = httpSchemes[u.Scheme], ""
	return target{url: u, name: u.Scheme + "://" + u.Host + u.EscapedPath()}, nil
}
