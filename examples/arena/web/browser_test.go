package web_test

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/web"
	"github.com/archenet/archenet/transport"
)

const (
	// patience is long, because the browser draws with no GPU.
	patience = 90 * time.Second
	markup   = "<img src=x><b>me</b>"
)

// live is a match in real time: a server on KCP and WebSocket, and one bot on KCP.
type live struct {
	mu     sync.Mutex
	world  ecs.World
	server *archenet.Server[rules.Input]
	bot    *archenet.Client[rules.Input]
	chat   []rules.Chat
	// skipped is added to the clock. While hurrying it grows, so that timeouts pass quickly.
	skipped  time.Duration
	hurrying bool
}

func startLive(t *testing.T, browsers transport.Listener) *live {
	settings, botWorld := rules.Settings{Calm: true}, ecs.NewWorld()
	m := &live{world: ecs.NewWorld()}
	var err error
	m.server, err = archenet.Listen("127.0.0.1:0", rules.NewGame(settings), &m.world, archenet.ServerConfig{
		ResumeWindow: 2 * time.Minute,
		Admit: func(_ context.Context, applicant archenet.Applicant) error {
			if applicant.Name == "banned" {
				return errors.New(markup)
			}
			return nil
		},
	})
	require.NoError(t, err)
	m.server.Accept(browsers)
	host.Open(m.server, &m.world, settings)

	dialer, err := transport.KCPDialer(m.server.Address(), transport.KCPConfig{})
	require.NoError(t, err)
	m.bot, err = archenet.NewClient(dialer, rules.NewGame(settings), &botWorld, archenet.ClientConfig{Name: "bot"})
	require.NoError(t, err)
	archenet.OnMessage(m.bot, func(line rules.Chat) { m.chat = append(m.chat, line) })
	brain := bot.New(m.bot, &botWorld, 1, true)

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		start := time.Now()
		for ticks := time.Tick(time.Second / 60); t.Context().Err() == nil; <-ticks {
			m.do(func() {
				if m.hurrying {
					m.skipped += 200 * time.Millisecond
				}
				now := time.Now().Add(m.skipped)
				assert.NoError(t, m.server.Update(now))
				m.bot.SetInput(brain.Input(now.Sub(start)))
				assert.NoError(t, m.bot.Update(now))
			})
		}
		m.bot.Close()
		assert.NoError(t, m.server.Close())
	})
	return m
}

func (m *live) do(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// until waits for something to be true of the match.
func (m *live) until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, func() (held bool) {
		m.do(func() { held = holds() })
		return held
	}, patience, 10*time.Millisecond, what)
}

// visitor returns the browser's player, whose ID is zero if they are not in the match.
func (m *live) visitor() (found archenet.PlayerStats) {
	for _, p := range m.server.Stats().Players {
		if p.Name == markup {
			found = p
		}
	}
	return found
}

func (m *live) visitorPosition() rules.Position {
	return *archenet.Get[rules.Position](&m.world, m.server.Owned(m.visitor().Player)[0])
}

// tab is a page in headless Chromium.
type tab struct{ ctx context.Context }

func openTab(t *testing.T, chromium string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(640, 480), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("use-angle", "swiftshader"), chromedp.Flag("enable-unsafe-swiftshader", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	return tab{ctx}
}

func (b tab) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(t, chromedp.Do(ctx, steps...))
}

func (b tab) until(t *testing.T, expression string) {
	t.Helper()
	b.do(t, chromedp.Poll[chromedp.Void](expression, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(0)))
}

// status waits for the page to say something that begins with prefix, and returns all of it.
func (b tab) status(t *testing.T, prefix string) string {
	t.Helper()
	b.until(t, `!lobby.hidden && document.getElementById("status").textContent.startsWith("`+prefix+`")`)
	b.until(t, `!document.querySelector("img, b")`)
	text, err := chromedp.Run(b.ctx, chromedp.TextContent(chromedp.CSS("#status")))
	require.NoError(t, err)
	return text
}

// hold keeps a key down while something happens.
func (b tab) hold(t *testing.T, code string, meanwhile func()) {
	t.Helper()
	send := func(kind input.DispatchKeyEventType) {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Code: code})
		require.NoError(t, err)
	}
	send(input.DispatchKeyEventTypeKeyDown)
	meanwhile()
	send(input.DispatchKeyEventTypeKeyUp)
}

func (b tab) setWindow(t *testing.T, state browser.WindowState, visibility string) {
	t.Helper()
	window, err := chromedp.Call(b.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	require.NoError(t, err)
	_, err = chromedp.Call(b.ctx, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}})
	require.NoError(t, err)
	b.until(t, `document.visibilityState == "`+visibility+`"`)
}

// walk has the browser's player go toward the middle, and waits for the server to move them.
func walk(t *testing.T, m *live, page tab) {
	t.Helper()
	var from rules.Position
	m.do(func() { from = m.visitorPosition() })
	key, way := "KeyD", float32(1)
	if from.X > 0 {
		key, way = "KeyA", -1
	}
	page.hold(t, key, func() {
		m.until(t, "the server moves the player", func() bool { return way*(m.visitorPosition().X-from.X) > 1 })
	})
}

func findChromium(t *testing.T) string {
	if testing.Short() {
		t.Skip("builds the client for wasm, and drives a browser")
	}
	names := []string{"chromium", "chromium-browser", "google-chrome", "chrome"}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("no browser to drive: the PATH has none of " + strings.Join(names, ", "))
	return ""
}

// The steps share one page and one match, so each needs those before it.
func TestBrowserPlaysBesideAKCPBot(t *testing.T) {
	chromium := findChromium(t)
	for _, folder := range []string{"client", "../window"} {
		_, err := os.ReadDir(folder) // so that a change there is not answered from the test cache
		require.NoError(t, err)
	}
	site, err := web.Serve(t.Context(), web.Config{Listen: "127.0.0.1:0"})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, site.Close()) })
	m, page := startLive(t, site.Listener), openTab(t, chromium)
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	var first archenet.PlayerID
	hideUntil := func(t *testing.T, what string, holds func() bool) {
		page.setWindow(t, browser.WindowStateMinimized, "hidden")
		m.until(t, what, func() bool { m.hurrying = !holds(); return !m.hurrying })
		page.setWindow(t, browser.WindowStateNormal, "visible")
		m.until(t, "the player is back", func() bool { return m.visitor().ID != 0 && !m.visitor().Away })
	}

	step("keys move the player", func(t *testing.T) {
		page.do(t, chromedp.Navigate(site.URL), chromedp.SendKeys(chromedp.CSS("#name"), markup), chromedp.Click(chromedp.CSS("#play")))
		m.until(t, "the bot hears of the player", func() bool { return slices.Contains(m.chat, rules.Chat{Text: markup + " joined"}) })
		m.until(t, "the page sends input", func() bool { first = m.visitor().ID; return m.visitor().UsedInputs > 0 })
		walk(t, m, page)
		page.hold(t, "Space", func() {
			m.until(t, "the server sees a jump", func() bool { return m.visitorPosition().Z > 0 })
		})
	})
	step("a hidden tab resumes", func(t *testing.T) {
		hideUntil(t, "the player times out", func() bool { return m.visitor().Away })
		walk(t, m, page)
		m.do(func() { assert.Equal(t, first, m.visitor().ID) })
	})
	step("a tab hidden for too long joins again", func(t *testing.T) {
		hideUntil(t, "the player's place is given up", func() bool { return m.visitor().ID == 0 })
		walk(t, m, page)
	})
	step("a kick is explained as text", func(t *testing.T) {
		m.do(func() { m.server.Kick(m.visitor().Player, markup) })
		assert.Contains(t, page.status(t, "Disconnected"), markup)
	})
	step("a refusal is explained as text", func(t *testing.T) {
		page.do(t, chromedp.Navigate(site.URL+"?name=banned"))
		assert.Contains(t, page.status(t, "Could not join"), markup)
	})
	step("a failure to connect is explained", func(t *testing.T) {
		require.NoError(t, site.Listener.Close())
		page.do(t, chromedp.Navigate(site.URL+"?name="+url.QueryEscape(markup)))
		assert.Contains(t, page.status(t, "Could not join"), transport.ErrNoAnswer.Error())
	})
}
