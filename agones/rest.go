package agones

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// maxAnswerBytes holds the list of a fleet of 10,000 servers.
const maxAnswerBytes = 128 << 20

// object is a JSON object to send.
type object = map[string]any

// restClient makes JSON calls to the sidecar or the Kubernetes API.
type restClient struct {
	// name is in errors.
	name    string
	base    string
	http    *http.Client
	timeout time.Duration
	// token returns the bearer token. It is nil if there is none.
	token func() (string, error)
}

// statusError is an answer that says no.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("status %d: %.300q", e.status, e.message)
}

// call makes one request. Its body and its answer may each be nil.
func (c *restClient) call(ctx context.Context, method, path string, body object, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := c.exchange(ctx, method, path, body, answer); err != nil {
		return fmt.Errorf("%s at %s: %s %s: %w", c.name, c.base, method, path, err)
	}
	return nil
}

func (c *restClient) exchange(ctx context.Context, method, path string, body object, answer any) error {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // it has only strings, numbers, lists and objects
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != nil {
		token, err := c.token()
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the wrapping repeats the method and the URL
	}
	defer response.Body.Close()
	content, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		var said struct{ Message string }
		_ = json.Unmarshal(content, &said) // without it there is still the status
		return &statusError{response.StatusCode, cmp.Or(said.Message, http.StatusText(response.StatusCode))}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(content, answer)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
