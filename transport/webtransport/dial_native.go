//go:build !js

package webtransport

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// absolute changes nothing, since only a page has an origin.
func absolute(url string) string { return url }

func httpClient(trusted *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: trusted, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
}

// get returns the status and the start of the body of an HTTP answer.
func (d dialer) get(ctx context.Context, url string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", explain(err)
	}
	response, err := httpClient(d.config.TLS).Do(request)
	if err != nil {
		return 0, "", explain(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAddress))
	return response.StatusCode, string(text), err
}

func (d dialer) dialSession(ctx context.Context, to address) (session, error) {
	limits := peer.Limits(d.config.Limits).For(peer.Client)
	ctx, hangUp := context.WithCancel(ctx)
	s := &quicSession{monitor: newMonitor(ctx, limits, func(peer.DropReason) { hangUp() })}
	client := wt.Transport{
		TLSClientConfig: d.clientTLS(to.hashes),
		QUICConfig:      quicConfig(limits, func(context.Context) *monitor { return s.monitor }),
		DialAddr: func(ctx context.Context, address string, tlsConfig *tls.Config, config *quic.Config) (_ *quic.Conn, err error) {
			s.conn, err = quic.DialAddr(ctx, address, tlsConfig, config)
			if err == nil {
				context.AfterFunc(ctx, s.close)
			}
			return s.conn, err
		},
	}
	defer client.Close()
	response, opened, err := client.Dial(ctx, to.url(), nil)
	if err != nil && response != nil {
		return nil, refusalByStatus(response.StatusCode)
	}
	if err != nil {
		return nil, explain(err)
	}
	s.session = opened
	s.Stream, err = opened.OpenStream()
	return s, err
}

// clientTLS trusts the certificates with these hashes while they are in date, as a browser does. With no hashes, it
// trusts by the usual rules.
func (d dialer) clientTLS(hashes []certificateHash) *tls.Config {
	if len(hashes) == 0 {
		return forHTTP3(d.config.TLS)
	}
	// An address that was just fetched may be right the next time. ErrFingerprint would tell a client to stop trying.
	wrongHash := transport.ErrUntrusted
	if d.target.url == nil {
		wrongHash = transport.ErrFingerprint
	}
	verify := func(state tls.ConnectionState) error {
		leaf, now := state.PeerCertificates[0], time.Now()
		switch {
		case !slices.Contains(hashes, sha256.Sum256(leaf.Raw)):
			return refusal{wrongHash, "its certificate has none of the hashes in its address"}
		case now.Before(leaf.NotBefore) || now.After(leaf.NotAfter):
			from, until := leaf.NotBefore.Format(time.DateOnly), leaf.NotAfter.Format(time.DateOnly)
			return refusal{transport.ErrUntrusted, fmt.Sprintf("its certificate is good only from %s to %s: check both machines' clocks", from, until)}
		}
		return nil
	}
	return forHTTP3(&tls.Config{InsecureSkipVerify: true, VerifyConnection: verify})
}

// explain finds the cause of a failure to connect. The layers round it repeat the URL, whose query may be a secret.
func explain(err error) error {
	var own refusal
	var untrusted *tls.CertificateVerificationError
	var closed *quic.TransportError
	switch {
	case errors.As(err, &own):
		return own
	case errors.As(err, &untrusted):
		return refusal{transport.ErrUntrusted, untrusted.Error()}
	case errors.As(err, &closed) && closed.ErrorCode == quic.ConnectionRefused:
		return refusal{transport.ErrLimit, "it is at its limit of Handshakes, or is closing"}
	}
	return rootCause(err)
}

func rootCause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return rootCause(inner)
	}
	return err
}
