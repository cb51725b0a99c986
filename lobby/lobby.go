// Package lobby puts players in rooms. A player asks over HTTP, and gets a server's address, a room and a ticket.
//
//   - To run a lobby, serve what [New] returns.
//   - For the rooms of the lobby's own process, see [Local]. For a cluster's, see package agones.
//   - To play, call [Dial]. To connect in a way of your own, call [Join]. To show the rooms, call [List].
//
// A lobby keeps nothing that it cannot lose, so any number may run at once. It knows nothing of ratings or skill:
// a backend that does can call [Servers.Open] and sign its own tickets. docs/fleet.md has the routes.
package lobby

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/ticket"
)

const (
	ticketLifetime = 30 * time.Second
	// requestTimeout bounds a request from its headers to its answer, and transferTimeout its body and its answer's.
	requestTimeout  = 10 * time.Second
	transferTimeout = 5 * time.Second
	maxListedRooms  = 1000
	// accountsPerAddress is how many times more an address may ask than one account.
	accountsPerAddress = 10
)

// Config configures [New]. Servers and Key are required.
type Config struct {
	Servers Servers
	// Key signs the tickets. The servers have its public half.
	Key ed25519.PrivateKey
	// Identify says who sent a request, from its cookie or its Authorization header, say. Its error is shown to the
	// caller, with status 401. It must return when the request's context ends. Default: everybody is a guest.
	Identify func(*http.Request) (Caller, error)

	// RequestsPerMinute and RoomsPerMinute bound how often one address may ask, and have a room opened. A minute's
	// worth may come at once. An account gets a tenth of each, rounded up. Defaults: 1,200 and 120.
	RequestsPerMinute, RoomsPerMinute int
	// UnjoinedRooms bounds the rooms that were opened for one address and that nobody has joined yet. Keep it well under
	// what the servers hold. An account gets at most 4. Default: 16, or with [Local] a quarter of MaxRooms, rounded up.
	UnjoinedRooms int
	// TrustedProxies are the addresses or networks, such as "10.0.0.0/8", whose X-Forwarded-For is believed. Default: none.
	TrustedProxies []string

	// Logger is told why the servers could not be listed, or a room opened. Default: silence.
	Logger *slog.Logger
}

// Caller is who asks. It goes in their ticket.
type Caller struct {
	// Account is empty for a guest.
	Account string
	// Data is any JSON for the game's server, such as a team. The player can read it.
	Data json.RawMessage
}

type handler struct {
	config    Config
	directory *directory
	proxies   remote.Proxies
	// codePatience is how long a new room may take to be in a list.
	codePatience time.Duration

	addressRequests, accountRequests, addressRooms, accountRooms *limiter
}

// New returns a lobby, which answers GET /rooms and POST /join. To serve it under a path, use http.StripPrefix.
// It bounds a request from its headers on, so give its http.Server a ReadHeaderTimeout. It needs no closing.
func New(config Config) (http.Handler, error) {
	own, isLocal := config.Servers.(local)
	switch {
	case isLocal && (own.host == nil || own.tickets == nil):
		return nil, errors.New("lobby: Local was given no host or no checker: get them from rooms.New and ticket.NewChecker")
	case isLocal && own.host.Address() == "":
		return nil, errors.New("lobby: Local's host has no listener with an address: call its Accept first")
	case config.Servers == nil:
		return nil, errors.New("lobby: Config.Servers is nil: give it lobby.Local, or an agones.Fleet")
	case len(config.Key) != ed25519.PrivateKeySize:
		return nil, errors.New("lobby: Config.Key is not a private key: get one from ticket.LoadPrivateKey or ed25519.GenerateKey")
	case config.RequestsPerMinute < 0 || config.RoomsPerMinute < 0 || config.UnjoinedRooms < 0:
		return nil, errors.New("lobby: Config.RequestsPerMinute, RoomsPerMinute or UnjoinedRooms is negative: leave it zero for the default")
	}
	proxies, err := remote.ParseProxies(config.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("lobby: Config.TrustedProxies: %w", err)
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	requests, rooms := cmp.Or(config.RequestsPerMinute, 1200), cmp.Or(config.RoomsPerMinute, 120)
	unjoined := unjoinedRooms{perAddress: cmp.Or(config.UnjoinedRooms, 16), byName: map[string]*unjoinedRoom{}}
	if isLocal {
		unjoined.perAddress = cmp.Or(config.UnjoinedRooms, (own.host.MaxRooms()-1)/4+1)
	}
	h := &handler{
		config:          config,
		directory:       &directory{servers: config.Servers, log: config.Logger, unjoined: unjoined},
		proxies:         proxies,
		addressRequests: newLimiter(requests, "requests from this address"),
		accountRequests: newLimiter((requests-1)/accountsPerAddress+1, "requests from this account"),
		addressRooms:    newLimiter(rooms, "new rooms for this address"),
		accountRooms:    newLimiter((rooms-1)/accountsPerAddress+1, "new rooms for this account"),
	}
	if !isLocal {
		h.codePatience = 4 * time.Second
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", route(h, h.list))
	mux.Handle("GET /rooms", route(h, h.list))
	mux.Handle("POST /join", route(h, h.join))
	return mux, nil
}

// visit is a request that is within its limits, and whose caller is known.
type visit struct {
	caller Caller
	body   []byte
	opener opener
}

// route serves the answers of one function as JSON.
func route[T any](h *handler, answer func(context.Context, visit) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		v, err := h.admit(w, r.WithContext(ctx))
		if err != nil {
			h.refuse(w, err)
			return
		}
		result, err := answer(ctx, v)
		if err != nil {
			h.refuse(w, err)
			return
		}
		reply(w, http.StatusOK, result)
	}
}

func (h *handler) admit(w http.ResponseWriter, r *http.Request) (v visit, err error) {
	v.body, err = readBody(w, r)
	if err != nil {
		return v, err
	}
	address := remote.Network(remote.Host(h.proxies.Address(r))).String()
	if err := h.addressRequests.take(address); err != nil {
		return v, err
	}
	v.opener = opener{address: address, rate: allowance{{h.addressRooms, address}}}
	if h.config.Identify != nil {
		v.caller, err = h.config.Identify(r)
	}
	switch {
	case r.Context().Err() != nil:
		return v, errSlowSignIn
	case err != nil:
		return v, &refusal{status: http.StatusUnauthorized, reason: err.Error()}
	case v.caller.Account == "":
		return v, nil
	}
	v.opener.account = v.caller.Account
	v.opener.rate = append(v.opener.rate, share{h.accountRooms, v.caller.Account})
	return v, h.accountRequests.take(v.caller.Account)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	// A writer that takes no deadline has those of its http.Server.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, &refusal{status: http.StatusRequestEntityTooLarge, reason: fmt.Sprintf("the body has over %d bytes", maxRequestBytes)}
	case err != nil:
		return nil, &refusal{status: http.StatusRequestTimeout, reason: fmt.Sprintf("the body did not come within %v", transferTimeout)}
	}
	// Left in place, the deadline would end the request's context.
	_ = connection.SetReadDeadline(time.Time{})
	return body, nil
}

func (h *handler) list(ctx context.Context, _ visit) (roomList, error) {
	rooms, err := h.directory.publicRooms(ctx)
	return roomList{rooms[:min(len(rooms), maxListedRooms)]}, err
}

func (h *handler) join(ctx context.Context, v visit) (place Place, err error) {
	asked, err := parseJoinRequest(v.body)
	if err != nil {
		return Place{}, &refusal{status: http.StatusBadRequest, reason: err.Error()}
	}
	if asked.Room != "" {
		place, err = h.directory.placeByCode(ctx, asked.Room, v.caller.Account, h.codePatience)
	} else {
		place, err = h.directory.place(ctx, asked, v.opener)
	}
	if err != nil {
		return Place{}, err
	}
	place.Ticket, err = ticket.Sign(h.config.Key, ticket.Ticket{
		Account: v.caller.Account, Data: v.caller.Data, Room: place.Room, Server: place.Server, Expires: time.Now().Add(ticketLifetime),
	})
	return place, err
}

func (h *handler) refuse(w http.ResponseWriter, err error) {
	var refused *refusal
	if !errors.As(err, &refused) {
		h.config.Logger.Error("the lobby cannot answer", "error", err)
		refused = &refusal{status: http.StatusInternalServerError, reason: "the lobby has a fault, which is in its log"}
	}
	if refused.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(refused.retryAfter.Seconds()))))
	}
	reply(w, refused.status, problem{refused.reason})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// A cache on the way must not give one caller's ticket to the next.
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}
