package lobby

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

const (
	// maxAsks bounds the requests for one answer, and maxRetryAfter the wait between two.
	maxAsks        = 10
	maxRetryAfter  = 10 * time.Second
	maxAnswerBytes = 1 << 20
)

// The ways for a lobby to say no. Match them with errors.Is. A caller whom it does not know gets archenet.ErrRefused.
var (
	// ErrNoRoom means that no room has the code.
	ErrNoRoom = errors.New("no room has that code")
	// ErrBusy means that the lobby had no place, or was asked too often, for as long as the call waited.
	ErrBusy = errors.New("the lobby is busy")
)

// Request is what a player asks of a lobby. Only URL is required.
type Request struct {
	// URL is the lobby's, such as "https://play.example.com/lobby". Spaces and quotes round it are ignored.
	URL string
	// Room is the code of a room to join. Default: any public room with space, or a new one.
	Room string
	// Private asks for a new room that is in no list, and that others can join only by its code.
	Private bool
	// Header is sent with each request, for [Config.Identify].
	Header http.Header
	// HTTP makes the requests. Default: http.DefaultClient.
	HTTP *http.Client
}

// Join asks a lobby for a place, and calls connect, which returns once the player is admitted or refused. If the room
// is full or has ended, or its server is shutting down or out of reach, it asks for another place, up to 8 in all. A room that
// was asked for by its code is tried once. While the lobby is busy, it waits as it is told and asks again, up to 10 times.
func Join(ctx context.Context, request Request, connect func(Place) error) (Place, error) {
	asked := joinRequest{Room: request.Room, Private: request.Private}
	var refused error
	for len(asked.Failed) < maxFailures {
		body, _ := json.Marshal(asked) // strings and booleans cannot fail
		place, err := ask[Place](ctx, request, http.MethodPost, "join", body)
		switch {
		case err != nil && refused != nil:
			return Place{}, fmt.Errorf("%w, and then %w", refused, err)
		case err != nil:
			return Place{}, err
		case place.Address == "" || place.Ticket == "" || archenet.PlainText(place.Room) != place.Room:
			return Place{}, errors.New("lobby: the answer is not a place: check the URL")
		}
		refused = connect(place)
		if refused == nil {
			return place, nil
		}
		if request.Room != "" || !mayDoBetterElsewhere(refused) {
			return Place{}, refused
		}
		asked.Failed = append(asked.Failed, failure{
			Room: place.Room, Server: place.Server, Full: errors.Is(refused, archenet.ErrFull), Ended: errors.Is(refused, archenet.ErrShutdown),
		})
	}
	return Place{}, fmt.Errorf("lobby: %d places were tried, and of the last: %w", maxFailures, refused)
}

func mayDoBetterElsewhere(err error) bool {
	causes := []error{archenet.ErrFull, archenet.ErrShutdown, transport.ErrNoAnswer, transport.ErrTimeout, transport.ErrFingerprint}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// List returns up to 1,000 of a lobby's public rooms: first those with space, and of those the fullest.
func List(ctx context.Context, request Request) ([]Room, error) {
	list, err := ask[roomList](ctx, request, http.MethodGet, "rooms", nil)
	for i, room := range list.Rooms {
		list.Rooms[i].Name = archenet.PlainText(room.Name)
	}
	return list.Rooms, err
}

// ask calls one of a lobby's routes, and again while there is hope of an answer.
func ask[T any](ctx context.Context, request Request, method, route string, body []byte) (answer T, err error) {
	base, err := parseURL(request.URL)
	if err != nil {
		return answer, err
	}
	for asks := 1; ; asks++ {
		content, retryAfter, err := request.send(ctx, method, base.JoinPath(route).String(), body)
		if err == nil && json.Unmarshal(content, &answer) != nil {
			err = errors.New("the answer is not a lobby's: check the URL")
		}
		if err == nil {
			return answer, nil
		}
		if retryAfter == 0 || retryAfter > maxRetryAfter || asks == maxAsks {
			return answer, fmt.Errorf("the lobby at %s: %w", base.Host, err)
		}
		// Those who were turned away together do not come back together.
		if ended := sleep(ctx, retryAfter+rand.N(retryAfter/2)); ended != nil {
			return answer, fmt.Errorf("the lobby at %s: %w (%w)", base.Host, err, ended)
		}
	}
}

// send makes one request. With an error, it returns how long to wait before another, or zero if that is no use.
func (r Request) send(ctx context.Context, method, target string, body []byte) (content []byte, retryAfter time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+transferTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	maps.Copy(request.Header, r.Header)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := cmp.Or(r.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		// The wrapping repeats the URL, whose query may hold a secret.
		return nil, 0, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if last := response.Request; last != nil && last.Method != method {
		return nil, 0, fmt.Errorf("it redirects to %s://%s in a way that drops the request: give the URL that it has moved to", last.URL.Scheme, archenet.PlainText(last.URL.Host))
	}
	content, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil || response.StatusCode == http.StatusOK {
		return content, 0, err
	}
	var said problem
	if json.Unmarshal(content, &said) != nil {
		said.Error = "" // a proxy's page
	}
	reason := archenet.PlainText(fmt.Sprintf("%.200s", cmp.Or(said.Error, response.Status)))
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return nil, time.Duration(max(1, seconds)) * time.Second, fmt.Errorf("%w: %s", ErrBusy, reason)
	case said.Error == "":
		return nil, 0, fmt.Errorf("the answer is %s, and not a lobby's: check the URL", reason)
	case status == http.StatusNotFound:
		return nil, 0, ErrNoRoom
	case status == http.StatusUnauthorized:
		return nil, 0, &archenet.EndError{Cause: archenet.ErrRefused, Reason: reason}
	}
	return nil, 0, errors.New(reason)
}

func parseURL(text string) (*url.URL, error) {
	text = trimPasted(text)
	parsed, err := url.Parse(text)
	if err != nil && strings.Contains(text, "://") {
		return nil, fmt.Errorf("lobby: bad URL: %w", errors.Unwrap(err))
	}
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("lobby: bad URL: write it like https://host/path or http://host:port")
	}
	return parsed, nil
}
