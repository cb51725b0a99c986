package lobby_test

import (
	"bufio"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

func TestATicketIsForItsCallerRoomAndServerAlone(t *testing.T) {
	virtually(t, func(t *testing.T) {
		checker, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{publicKey}})
		require.NoError(t, err)
		s := newSite(t, lobby.Config{Servers: newFakeServers(server(checker.Server(), room("den", 1))), Identify: byBearer})

		place := s.join("", as("ann"))
		got, err := checker.Check([]byte(place.Ticket), "den")
		require.NoError(t, err)
		assert.Equal(t, "ann", got.Account)
		assert.JSONEq(t, `{"team":"red"}`, string(got.Data))
		assert.Equal(t, 30*time.Second, time.Until(got.Expires))
		assert.Equal(t, "no-store", s.post("", as("ann")).Header().Get("Cache-Control"))

		assert.Equal(t, http.StatusBadRequest, s.post(`{"account":"ann"}`, as("bob")).Code)
		stranger := s.post("")
		assert.Equal(t, http.StatusUnauthorized, stranger.Code)
		assert.JSONEq(t, `{"error":"sign in first"}`, stranger.Body.String())
	})
}

func TestAHookThatIsSlowOrWrongCostsOnlyItsRequest(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a")), Identify: func(r *http.Request) (lobby.Caller, error) {
			if r.Header.Get("Slow") != "" {
				<-r.Context().Done()
			}
			return lobby.Caller{Data: json.RawMessage(r.Header.Get("Data"))}, r.Context().Err()
		}})
		slow := s.post("", header("Slow", "yes"))
		assert.Equal(t, http.StatusServiceUnavailable, slow.Code)
		assert.Equal(t, "2", slow.Header().Get("Retry-After"))
		assert.Equal(t, http.StatusInternalServerError, s.post("", header("Data", "{")).Code)
		s.join("")
	})
}

func TestABadBodyIsRefusedWithItsCause(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		s := newSite(t, lobby.Config{Servers: servers})
		for body, cause := range map[string]string{
			"room=den":                      "must be JSON",
			`{"room":7}`:                    "must be JSON",
			`{"rooom":"den"}`:               "rooom",
			`{} {}`:                         "goes on after",
			`{"room":"den","private":true}`: "not both",
			code(strings.Repeat("a", 65)):   "at most 64 bytes",
			code("  "):                      "blank",
			`{"failed":[{}` + strings.Repeat(",{}", 8) + `]}`: "at most 8",
		} {
			answer := s.post(body)
			assert.Equal(t, http.StatusBadRequest, answer.Code, body)
			assert.Contains(t, answer.Body.String(), cause)
		}
		assert.Equal(t, http.StatusRequestEntityTooLarge, s.post(strings.Repeat(" ", 4097)).Code)
		assert.Zero(t, servers.lists+servers.opens)
	})
}

func TestABodyThatNeverComesIsGivenUp(t *testing.T) {
	virtually(t, func(t *testing.T) {
		near, far := net.Pipe()
		listener := &pipeListener{conns: make(chan net.Conn, 1)}
		listener.conns <- far
		web := &http.Server{Handler: newSite(t, lobby.Config{Servers: newFakeServers(server("a"))}).handler}
		go web.Serve(listener)
		defer web.Close()
		defer near.Close()

		began := time.Now()
		_, err := fmt.Fprint(near, "POST /join HTTP/1.1\r\nHost: lobby.test\r\nContent-Length: 2\r\n\r\n{")
		require.NoError(t, err)
		answer, err := http.ReadResponse(bufio.NewReader(near), nil)
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestTimeout, answer.StatusCode)
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

type pipeListener struct{ conns chan net.Conn }

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error   { close(l.conns); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// accepted asks for a known room so many times, and returns how many of them were answered with a place.
func (s site) accepted(times int, options func(i int) []option) (places int) {
	for i := range times {
		answer := s.post(code("den"), options(i)...)
		if answer.Code == http.StatusOK {
			places++
		} else {
			assert.Equal(s.t, http.StatusTooManyRequests, answer.Code)
			assert.NotEmpty(s.t, answer.Header().Get("Retry-After"))
		}
	}
	return places
}

func TestRequestsAreLimitedByWhoReallySentThem(t *testing.T) {
	forwarded := func(format string, i int) option { return header("X-Forwarded-For", fmt.Sprintf(format, i)) }
	for name, c := range map[string]struct {
		options func(i int) []option
		places  int
	}{
		"one address":    {func(i int) []option { return []option{from(fmt.Sprint("192.0.2.1:", 1000+i))} }, 20},
		"many addresses": {func(i int) []option { return []option{from(fmt.Sprintf("192.0.2.%d:1000", i))} }, 30},
		"one IPv6 /64":   {func(i int) []option { return []option{from(fmt.Sprintf("[2001:db8::%d]:1000", i))} }, 20},
		"forged headers": {func(i int) []option {
			return []option{forwarded("198.51.100.%d", i), header("X-Real-Ip", fmt.Sprint("198.51.100.", i)), header("Forwarded", fmt.Sprint("for=198.51.100.", i))}
		}, 20},
		"many behind the proxy":   {func(i int) []option { return []option{from("10.0.0.1:1000"), forwarded("198.51.100.%d", i)} }, 30},
		"forged behind the proxy": {func(i int) []option { return []option{from("10.0.0.1:1000"), forwarded("198.51.100.%d, 192.0.2.1", i)} }, 20},
	} {
		virtually(t, func(t *testing.T) {
			s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 1))), RequestsPerMinute: 20, TrustedProxies: []string{"10.0.0.0/8"}})
			assert.Equal(t, c.places, s.accepted(30, c.options), name)
		})
	}
}

func TestAnAccountIsLimitedWhereverItAsksFromAndItsLimitComesBack(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 1))), RequestsPerMinute: 20, Identify: byBearer})
		ann := func(i int) []option { return []option{as("ann"), from(fmt.Sprintf("192.0.2.%d:1000", i))} }
		assert.Equal(t, 2, s.accepted(10, ann))
		assert.Equal(t, "30", s.post("", as("ann")).Header().Get("Retry-After"))
		s.join("", as("bob"))
		for range 5 {
			time.Sleep(30 * time.Second)
			assert.Equal(t, 1, s.accepted(10, ann))
		}
	})
}

func TestNobodyOpensRoomsWithoutLimit(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("den", 1)))
		s := newSite(t, lobby.Config{Servers: servers, RoomsPerMinute: 10, Identify: byBearer})
		s.join(private, as("ann"))
		for range 20 {
			assert.Equal(t, http.StatusTooManyRequests, s.post(private, as("ann")).Code)
		}
		for i := range 20 {
			s.post(private, as(fmt.Sprint("account", i)))
		}
		assert.Equal(t, 10, servers.opens)
		assert.Equal(t, "den", s.join("", as("ann")).Room, "a room that is open needs no allowance")
	})
}

func TestALobbyWorksUnderAPathAndOnlyPostGivesATicket(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 1)))})
		s.handler = http.StripPrefix("/play", s.handler)
		request := s.request()
		request.URL = "http://lobby.test/play/"
		place, err := lobby.Join(t.Context(), request, func(lobby.Place) error { return nil })
		require.NoError(t, err)
		assert.Equal(t, "den", place.Room)

		for path, status := range map[string]int{"/play/": http.StatusOK, "/play/join": http.StatusMethodNotAllowed, "/play/other": http.StatusNotFound} {
			w := httptest.NewRecorder()
			s.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			assert.Equal(t, status, w.Code, path)
		}
	})
}

func TestAMisusedConfigNamesTheField(t *testing.T) {
	servers := newFakeServers()
	deaf, err := rooms.New(rooms.Config{}, func(*rooms.Room) error { return nil })
	require.NoError(t, err)
	for field, config := range map[string]lobby.Config{
		"Config.Servers":        {Key: privateKey},
		"Config.Key":            {Servers: servers, Key: ed25519.PrivateKey(publicKey)},
		"RoomsPerMinute":        {Servers: servers, Key: privateKey, RoomsPerMinute: -1},
		"UnjoinedRooms":         {Servers: servers, Key: privateKey, UnjoinedRooms: -1},
		"call its Accept":       {Servers: lobby.Local(deaf, new(ticket.Checker), nil), Key: privateKey},
		"Config.TrustedProxies": {Servers: servers, Key: privateKey, TrustedProxies: []string{"proxy.test"}},
		"Local":                 {Servers: lobby.Local(nil, nil, nil), Key: privateKey},
	} {
		_, err := lobby.New(config)
		assert.ErrorContains(t, err, field)
	}
}

func FuzzJoin(f *testing.F) {
	for _, body := range []string{"", code("den"), `{"private":true}`, `{"failed":[{"room":"den","server":"a","full":true}]}`} {
		f.Add(body, "192.0.2.1, 10.0.0.1")
	}
	f.Fuzz(func(t *testing.T, body, forwarded string) {
		virtually(t, func(t *testing.T) {
			s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 1))), TrustedProxies: []string{"192.0.2.1"}})
			answer := s.post(body, header("X-Forwarded-For", forwarded))
			assert.Contains(t, []int{200, 400, 404, 413, 503}, answer.Code)
			assert.True(t, json.Valid(answer.Body.Bytes()))
			assert.NotContains(t, answer.Body.String(), "<")
		})
	})
}

// BenchmarkJoin is one request to a lobby that knows of 25,000 rooms, a tenth of them with space.
func BenchmarkJoin(b *testing.B) {
	a := server("a")
	for i := range 25_000 {
		a.Rooms = append(a.Rooms, lobby.Room{Name: fmt.Sprint("room", i), Players: 4, Free: 1000 * max(0, 1-i%10)})
	}
	s := newSite(b, lobby.Config{Servers: newFakeServers(a), RequestsPerMinute: 1 << 30})
	for b.Loop() {
		s.join("")
	}
}
