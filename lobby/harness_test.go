package lobby_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/lobby"
)

const (
	roomSize = 4
	private  = `{"private":true}`
)

var (
	privateKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	publicKey  = privateKey.Public().(ed25519.PublicKey)
)

// fakeServers lists what a test has put in it. Like a fleet, it is slow to open a room, and does not list that by itself.
type fakeServers struct {
	mu   sync.Mutex
	list []lobby.Server
	// spare is how many more rooms can be opened.
	spare        int
	lists, opens int
	// fault, if set, takes the place of every call.
	fault func(context.Context) error
}

func server(id string, rooms ...lobby.Room) lobby.Server {
	return lobby.Server{ID: id, Address: id + ".test:7777", RoomSize: roomSize, Rooms: rooms}
}

func room(name string, players int) lobby.Room {
	return lobby.Room{Name: name, Players: players, Free: roomSize - players}
}

func newFakeServers(list ...lobby.Server) *fakeServers { return &fakeServers{list: list, spare: 1000} }

func (f *fakeServers) edit(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

// set replaces the list, and waits until a lobby's copy is out of date.
func (f *fakeServers) set(list ...lobby.Server) {
	f.edit(func() { f.list = list })
	time.Sleep(time.Second)
}

func (f *fakeServers) List(ctx context.Context) (list []lobby.Server, err error) {
	var fault func(context.Context) error
	f.edit(func() { f.lists, list, fault = f.lists+1, f.list, f.fault })
	if fault != nil {
		return nil, fault(ctx)
	}
	return list, nil
}

func (f *fakeServers) Open(_ context.Context, _ string, avoid []string) (lobby.Server, error) {
	time.Sleep(500 * time.Millisecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opens++
	for _, s := range f.list {
		if f.spare > 0 && !s.Draining && !slices.Contains(avoid, s.ID) {
			f.spare--
			return s, nil
		}
	}
	return lobby.Server{}, errors.New("the fleet at 10.0.0.1 is full")
}

// site is a lobby that is called without a socket.
type site struct {
	t       testing.TB
	handler http.Handler
}

func newSite(t testing.TB, config lobby.Config) site {
	config.Key = privateKey
	handler, err := lobby.New(config)
	require.NoError(t, err)
	return site{t, handler}
}

// virtually runs a test on a virtual clock, and lets the lobby's calls end afterwards.
func virtually(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Minute)
		test(t)
	})
}

// RoundTrip makes the site an http.Client's transport.
func (s site) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	response := w.Result()
	response.Request = r
	return response, nil
}

func (s site) request() lobby.Request {
	return lobby.Request{URL: "http://lobby.test", HTTP: &http.Client{Transport: s}}
}

type option func(*http.Request)

func from(address string) option { return func(r *http.Request) { r.RemoteAddr = address } }

func header(name, value string) option { return func(r *http.Request) { r.Header.Set(name, value) } }

func (s site) post(body string, options ...option) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/join", strings.NewReader(body))
	for _, apply := range options {
		apply(r)
	}
	s.handler.ServeHTTP(w, r)
	return w
}

func (s site) join(body string, options ...option) (place lobby.Place) {
	s.t.Helper()
	w := s.post(body, options...)
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	require.NoError(s.t, json.Unmarshal(w.Body.Bytes(), &place))
	return place
}

func (s site) rooms() []lobby.Room {
	s.t.Helper()
	rooms, err := lobby.List(s.t.Context(), s.request())
	require.NoError(s.t, err)
	return rooms
}

// crowd has so many callers ask at once, and returns their answers.
func (s site) crowd(callers int) []*httptest.ResponseRecorder {
	answers := make([]*httptest.ResponseRecorder, callers)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() { answers[i] = s.post("") })
	}
	all.Wait()
	return answers
}

func code(room string) string { return fmt.Sprintf(`{"room":%q}`, room) }

// byBearer takes the Authorization header for the account.
func byBearer(r *http.Request) (lobby.Caller, error) {
	account, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return lobby.Caller{}, errors.New("sign in first")
	}
	return lobby.Caller{Account: account, Data: json.RawMessage(`{"team":"red"}`)}, nil
}

func as(account string) option { return header("Authorization", "Bearer "+account) }
