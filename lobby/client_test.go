package lobby_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/transport"
)

func admit(lobby.Place) error { return nil }

func TestAPlayerIsPlacedElsewhereOnlyIfThatCouldHelp(t *testing.T) {
	for cause, servers := range map[error][]string{
		archenet.ErrFull: {"a", "b"}, archenet.ErrShutdown: {"a", "b"}, transport.ErrNoAnswer: {"a", "b"}, transport.ErrFingerprint: {"a", "b"},
		archenet.ErrRefused: {"a"}, archenet.ErrMismatch: {"a"}, context.Canceled: {"a"},
	} {
		virtually(t, func(t *testing.T) {
			s := newSite(t, lobby.Config{Servers: newFakeServers(server("a"), server("b"))})
			var tried []string
			place, err := lobby.Join(t.Context(), s.request(), func(place lobby.Place) error {
				tried = append(tried, place.Server)
				if place.Server == "a" {
					return fmt.Errorf("dialling: %w", cause)
				}
				return nil
			})
			assert.Equal(t, servers, tried, cause)
			if len(servers) == 1 {
				assert.ErrorIs(t, err, cause)
			} else {
				assert.Equal(t, "b", place.Server)
			}
		})
	}
}

func TestAPlayerWhoseRoomsHaveJustEndedGetsAnotherOnTheOnlyServer(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("old1", 0), room("old2", 0)))})
		tries := 0
		place, err := lobby.Join(t.Context(), s.request(), func(lobby.Place) error {
			tries++
			if tries <= 2 {
				return &archenet.EndError{Cause: archenet.ErrShutdown, Reason: "no room of that name is open"}
			}
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, "a", place.Server)
		assert.NotContains(t, place.Room, "old")
	})
}

func TestAPlayerGivesUpAfterEightPlacesOrOneCode(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("den", 4)))
		for i := range 20 {
			servers.list = append(servers.list, server(fmt.Sprint(i)))
		}
		request := newSite(t, lobby.Config{Servers: servers}).request()
		for code, want := range map[string]int{"": 8, "den": 1} {
			request.Room = code
			tries := 0
			_, err := lobby.Join(t.Context(), request, func(lobby.Place) error { tries++; return archenet.ErrFull })
			assert.ErrorIs(t, err, archenet.ErrFull)
			assert.Equal(t, want, tries)
		}
	})
}

func TestAPlayerWaitsForABusyLobbyButNotForEver(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		servers.spare = 0
		request := newSite(t, lobby.Config{Servers: servers}).request()

		began := time.Now()
		_, err := lobby.Join(t.Context(), request, admit)
		assert.ErrorIs(t, err, lobby.ErrBusy)
		assert.ErrorContains(t, err, "no server can open a room")
		assert.Equal(t, 10, servers.opens)
		assert.GreaterOrEqual(t, time.Since(began), 9*2*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = lobby.Join(ctx, request, admit)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(5*time.Second, func() { servers.edit(func() { servers.spare = 1 }) })
		_, err = lobby.Join(t.Context(), request, admit)
		assert.NoError(t, err)
	})
}

func TestAPlayerHearsWhyTheOnlyServerFailed(t *testing.T) {
	virtually(t, func(t *testing.T) {
		request := newSite(t, lobby.Config{Servers: newFakeServers(server("a"))}).request()
		_, err := lobby.Join(t.Context(), request, func(lobby.Place) error { return transport.ErrNoAnswer })
		assert.ErrorIs(t, err, transport.ErrNoAnswer)
	})
}

func TestARefusalHasAnErrorToMatch(t *testing.T) {
	virtually(t, func(t *testing.T) {
		request := newSite(t, lobby.Config{Servers: newFakeServers(server("a")), Identify: byBearer}).request()
		_, err := lobby.Join(t.Context(), request, admit)
		assert.ErrorIs(t, err, archenet.ErrRefused)
		assert.ErrorContains(t, err, "sign in first")

		request.Header, request.Room = http.Header{"Authorization": {"Bearer ann"}}, "mistyped"
		_, err = lobby.Join(t.Context(), request, admit)
		assert.ErrorIs(t, err, lobby.ErrNoRoom)
	})
}

func TestAPastedURLWorksOrSaysWhyNot(t *testing.T) {
	virtually(t, func(t *testing.T) {
		request := newSite(t, lobby.Config{Servers: newFakeServers(server("a"))}).request()
		for url, cause := range map[string]string{
			" http://lobby.test/\r\n": "", "\ufeff“HTTP://lobby.test”": "", "<http://lobby.test#top>": "",
			"127.0.0.1:8080":  "like https://host/path",
			"lobby.test:8080": "like https://host/path", "": "like https://host/path", "ws://lobby.test": "like https://host/path",
			"http://lobby .test?key=secret": `invalid character " "`, "http://ann:secret@lobby.test/other?key=secret": "check the URL",
		} {
			request.URL = url
			_, err := lobby.Join(t.Context(), request, admit)
			if cause == "" {
				assert.NoError(t, err, url)
				continue
			}
			require.ErrorContains(t, err, cause, url)
			assert.NotContains(t, err.Error(), "secret")
		}
	})
}

func TestARedirectIsFollowedOrNamed(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s, mux := newSite(t, lobby.Config{Servers: newFakeServers(server("a"))}), http.NewServeMux()
		mux.Handle("new.test/", s.handler)
		mux.Handle("301.test/", http.RedirectHandler("https://new.test/join", http.StatusMovedPermanently))
		mux.Handle("308.test/", http.RedirectHandler("https://new.test/join", http.StatusPermanentRedirect))
		request := site{handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r = r.Clone(r.Context())
			r.Host, r.Body = r.URL.Host, cmp.Or[io.ReadCloser](r.Body, http.NoBody) // as a server would have them
			mux.ServeHTTP(w, r)
		})}.request()

		request.URL = "http://301.test"
		_, err := lobby.Join(t.Context(), request, admit)
		assert.ErrorContains(t, err, "it redirects to https://new.test")
		request.URL = "http://308.test"
		_, err = lobby.Join(t.Context(), request, admit)
		assert.NoError(t, err)
	})
}

// answering returns a request to something that always gives one answer.
func answering(status int, retryAfter, body string) lobby.Request {
	return site{handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})}.request()
}

func TestWhatIsNotALobbyGivesNoPlace(t *testing.T) {
	for _, body := range []string{"<html>", "{}", `{"address":"a:1","ticket":"t","room":"\u001b[2J"}`} {
		_, err := lobby.Join(t.Context(), answering(http.StatusOK, "", body), func(lobby.Place) error { return errors.New("connected") })
		assert.ErrorContains(t, err, "check the URL", body)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(uint16(0), "", `{"address":"a:1","ticket":"t","room":"den"}`)
	f.Add(uint16(303), "99999999999", `{"error":"\u001b[2J"}`)
	f.Add(uint16(229), "-1", "<html>")
	f.Fuzz(func(t *testing.T, status uint16, retryAfter, body string) {
		virtually(t, func(t *testing.T) {
			began := time.Now()
			place, err := lobby.Join(t.Context(), answering(200+int(status)%400, retryAfter, body), admit)
			shown := fmt.Sprint(place.Room, err)
			assert.Equal(t, archenet.PlainText(shown), shown)
			assert.Less(t, time.Since(began), 3*time.Minute)
		})
	})
}
