//go:build !js

package webtransport

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"github.com/archenet/archenet/transport/internal/peer"
)

// Handler returns the handler for the one URL that a page dials. It answers a plain request with the listener's
// address and its certificates' hashes, and passes a WebSocket's upgrade on to webSocket: a ws.Listener, or nil for none.
// The answer has no host unless [Config.PublicHost] gives one, so a dialer uses the host of its URL.
//
// Pages from the site that serves it may connect without being in [Config.Origins].
func (l *Listener) Handler(webSocket http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if webSocket != nil && r.Header.Get("Upgrade") != "" {
			webSocket.ServeHTTP(w, r)
		} else {
			l.serveAddress(w, r)
		}
	})
}

func (l *Listener) serveAddress(w http.ResponseWriter, r *http.Request) {
	header, site := w.Header(), l.proxies.Host(r)
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Cache-Control", "no-store")
	header.Set("Access-Control-Allow-Origin", "*") // a page that is refused may read that too, and tell its player
	switch {
	case l.closing.Err() != nil:
		http.Error(w, "the listener has closed", http.StatusServiceUnavailable)
	case !l.origins.Allow(r.Header.Get("Origin"), site):
		l.counters.Drop(peer.Origin)
		http.Error(w, "this page's origin is not allowed", http.StatusForbidden)
	default:
		a := l.address()
		a.pass = l.passFor(site)
		if !l.isHostGiven {
			a.host = "" // behind a proxy or NAT, the host that is listened on means nothing to the page
		}
		fmt.Fprintln(w, a)
	}
}

// passFor returns what lets in the pages of a site that serves the Handler. A session's request cannot show which site
// that is, since the UDP port and its host need not be the page's.
func (l *Listener) passFor(site string) string {
	mac := hmac.New(sha256.New, []byte(l.passKey))
	mac.Write([]byte(strings.ToLower(site)))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (l *Listener) allowsSession(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, site, _ := strings.Cut(origin, "://")
	return l.origins.Allow(origin, r.Host) || hmac.Equal([]byte(r.URL.Path), []byte("/"+l.passFor(site)))
}
