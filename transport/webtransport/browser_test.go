//go:build unix

package webtransport

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

// task and report are as in testdata/page.
type task struct {
	Name, URL           string
	Echo, Shaped, IsOld bool
}

type report struct {
	Name, Transport, Reason, Err string
	Opened                       time.Duration
}

const pageHTML = `<script src="/wasm_exec.js"></script><script>
const go = new Go();
WebAssembly.instantiateStreaming(fetch("/page.wasm"), go.importObject).then(wasm => go.run(wasm.instance));
</script>`

// page is testdata/page, open in a browser.
type page struct {
	url     string
	routes  *http.ServeMux
	tasks   chan task
	reports sync.Map
}

func goForPage(t *testing.T, arguments ...string) string {
	command := exec.Command("go", arguments...)
	command.Env, command.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(output))
}

// openPage starts a browser, with the arguments that it needs for an empty folder, and stops it when the test ends.
func openPage(t *testing.T, program string, arguments func(profile string) []string) *page {
	if _, err := exec.LookPath(program); err != nil || testing.Short() {
		t.Skipf("needs %s, and no -short", program)
	}
	wasm := filepath.Join(t.TempDir(), "page.wasm")
	goForPage(t, "build", "-o", wasm, "./testdata/page")
	p := &page{routes: http.NewServeMux(), tasks: make(chan task)}
	for route, file := range map[string]string{"/page.wasm": wasm, "/wasm_exec.js": goForPage(t, "env", "GOROOT") + "/lib/wasm/wasm_exec.js"} {
		p.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	}
	p.routes.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pageHTML) })
	p.routes.HandleFunc("/task", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case next := <-p.tasks:
			assert.NoError(t, json.NewEncoder(w).Encode(next))
		case <-t.Context().Done():
		}
	})
	p.routes.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) {
		var latest report
		if json.NewDecoder(r.Body).Decode(&latest) == nil {
			p.reports.Store(latest.Name, latest)
		}
	})
	server := httptest.NewServer(p.routes)
	t.Cleanup(server.Close)
	p.url = server.URL

	browser := exec.Command(program, append(arguments(t.TempDir()), p.url)...)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, browser.Start())
	t.Cleanup(func() {
		assert.NoError(t, syscall.Kill(-browser.Process.Pid, syscall.SIGKILL))
		_ = browser.Wait() // it was killed
	})
	return p
}

// start gives the page a task in the test's name. The handler is mounted on the page's own site, unless the task has a URL.
func (p *page) start(t *testing.T, next task, handler http.Handler) {
	next.Name = filepath.Base(t.Name())
	if next.URL == "" {
		next.URL = "/" + next.Name
		p.routes.Handle(next.URL, handler)
	}
	select {
	case p.tasks <- next:
	case <-time.After(2 * patience):
		require.Fail(t, "the page asks for no task")
	}
}

func (p *page) report(t *testing.T) report {
	stored, _ := p.reports.Load(filepath.Base(t.Name()))
	latest, _ := stored.(report)
	return latest
}

// play has the page join a match at a site, and returns its report once the server has moved its player.
func (p *page) play(t *testing.T, next task, listener *Listener, s *site) (*liveMatch, report) {
	m := startMatch(t, listener, s.sockets)
	p.start(t, next, s.Config.Handler)
	m.until("the page reports", func() bool { return p.report(t).Transport+p.report(t).Err != "" })
	t.Logf("%+v", p.report(t))
	require.Empty(t, p.report(t).Err)
	m.seeRun(p.report(t).Name)
	return m, p.report(t)
}

func TestBrowserDialsWebTransportInChromium(t *testing.T) {
	testPage(t, openPage(t, "chromium", func(profile string) []string {
		arguments := []string{
			"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile,
		}
		if os.Geteuid() == 0 {
			arguments = append(arguments, "--no-sandbox")
		}
		return arguments
	}))
}

func TestFirefoxDialsWebTransport(t *testing.T) {
	testPage(t, openPage(t, "firefox-esr", func(profile string) []string {
		const stayLocal = `user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);`
		require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(stayLocal), 0o600))
		return []string{"--headless", "--no-remote", "--profile", profile}
	}))
}

func testPage(t *testing.T, p *page) {
	t.Run("PlaysThroughRotations", func(t *testing.T) {
		listener := listen(t, Config{Rotation: time.Hour})
		s := newSiteWithoutWebSocket(t, listener)
		m, _ := p.play(t, task{}, listener, s)
		m.until("the page uses WebTransport", func() bool { return listener.Stats().Open == 1 })
		rotateTwice(t, listener)
		m.seeRun(p.report(t).Name)
		assert.EqualValues(t, 1, listener.Stats().Accepted)
	})
	t.Run("CarriesTheLargestMessagesAndAGoodbye", func(t *testing.T) {
		listener := listen(t, Config{})
		m := conformance.NewMatch(t, conformance.Network{Listener: listener})
		p.start(t, task{Echo: true}, listener.Handler(nil))
		m.Until("the page connects", func() bool { return len(m.Servers) > 0 })
		end, message := m.Servers[0], conformance.Noise(1, 1<<20)
		require.NoError(t, end.Send(transport.Stream, message))
		m.Until("it comes back", func() bool { return len(end.Messages) > 0 })
		assert.True(t, end.Messages[0] == string(message))
		var burst []string
		for seed := range byte(64) {
			burst = append(burst, string(conformance.Noise(seed, transport.MaxDatagram)))
			require.NoError(t, end.Send(transport.Datagram, []byte(burst[seed])))
		}
		m.Until("most of a burst comes back", func() bool { return len(end.Datagrams) > len(burst)/2 })
		m.For(100 * time.Millisecond)
		t.Logf("%d of %d came back", len(end.Datagrams), len(burst))
		assert.Subset(t, burst, end.Datagrams)
		end.Close(transport.Goodbye{Reason: "bedtime"})
		m.Until("the page hears why", func() bool { return p.report(t).Err == "the peer said goodbye: bedtime" })
	})
	t.Run("ObeysAShaper", func(t *testing.T) {
		listener := listen(t, Config{})
		m, got := p.play(t, task{Shaped: true}, listener, newSiteWithoutWebSocket(t, listener))
		assert.Equal(t, "WebTransport", got.Transport)
		assert.Greater(t, m.player(got.Name).RoundTrip, 190*time.Millisecond)
	})
	t.Run("JoinsFromAListedOrigin", func(t *testing.T) {
		listener := listen(t, Config{Origins: []string{p.url}})
		s := newSiteWithoutWebSocket(t, listener)
		_, got := p.play(t, task{URL: s.URL}, listener, s)
		assert.Equal(t, "WebTransport", got.Transport)
	})
	t.Run("IsToldOfARefusedOrigin", func(t *testing.T) {
		listener := listen(t, Config{})
		s := newSite(t, listener)
		m := startMatch(t, listener, s.sockets)
		p.start(t, task{URL: s.URL}, nil)
		m.until("the page gives up", func() bool { return p.report(t).Err != "" })
		assert.Contains(t, p.report(t).Err, "origin is not allowed")
	})
	t.Run("ResumesOnAWebSocket", func(t *testing.T) {
		udp := transport.NewShaper(transport.Link{}, 1)
		listener := listenBehind(t, udp)
		s := newSiteWithoutWebSocket(t, listener)
		m, got := p.play(t, task{}, listener, s)
		require.Equal(t, "WebTransport", got.Transport)
		s.offer(listener)
		before := m.player(got.Name).ID
		udp.SetOutage(true)
		m.until("the page changes transport", func() bool { return p.report(t).Transport == "WebSocket" })
		udp.SetOutage(false)
		m.seeRun(got.Name)
		assert.Equal(t, before, m.player(got.Name).ID)
	})
	t.Run("FallsBackWithoutWebTransport", func(t *testing.T) {
		listener := listen(t, Config{})
		_, got := p.play(t, task{IsOld: true}, listener, newSite(t, listener))
		assert.Equal(t, []string{"WebSocket", "unsupported operation: this browser has no WebTransport"}, []string{got.Transport, got.Reason})
	})
	for name, fault := range faults {
		t.Run("FallsBackFrom"+name, func(t *testing.T) {
			listener, s := fault.start(t)
			_, got := p.play(t, task{}, listener, s)
			assert.Equal(t, "WebSocket", got.Transport)
			assert.Zero(t, listener.Stats().Accepted)
		})
	}
}

func TestAPageLinksNoQUIC(t *testing.T) {
	t.Parallel()
	packages := goForPage(t, "list", "-deps", ".")
	assert.Contains(t, packages, "syscall/js")
	assert.NotContains(t, packages, "quic-go")
}
