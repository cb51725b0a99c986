package agonestest

import (
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Serve serves the sidecar on loopback until the test ends, and returns its port.
func (s *GameServer) Serve(t testing.TB) int {
	server := httptest.NewServer(s.Sidecar)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// Serve serves the API with TLS on loopback until the test ends. It returns the port, and a folder with a service account.
func (c *Cluster) Serve(t testing.TB) (port int, serviceAccount string) {
	server := httptest.NewTLSServer(c.API)
	t.Cleanup(server.Close)
	serviceAccount = t.TempDir()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for name, content := range map[string]string{"token": Token, "namespace": Namespace, "ca.crt": string(certificate)} {
		require.NoError(t, os.WriteFile(filepath.Join(serviceAccount, name), []byte(content), 0o600))
	}
	return server.Listener.Addr().(*net.TCPAddr).Port, serviceAccount
}

// Direct returns a client whose every request goes to a handler, with no socket.
func Direct(handler http.Handler) *http.Client { return &http.Client{Transport: direct{handler}} }

type direct struct{ handler http.Handler }

func (d direct) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler {
			err = errors.New("connection refused")
		} else if cause != nil {
			panic(cause)
		}
	}()
	w := httptest.NewRecorder()
	d.handler.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}
