package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var (
	//go:embed page/index.html
	pageHTML []byte
	//go:embed page/page.js
	pageScript []byte
)

// policy lets the page run only its own scripts, whatever a player is called.
const policy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src 'unsafe-inline'; img-src data:"

func routes(config Config, client program, players http.Handler) http.Handler {
	const script = "text/javascript; charset=utf-8"
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", file("text/html; charset=utf-8", pageHTML))
	mux.Handle("GET /page.js", file(script, pageScript))
	mux.Handle("GET /wasm_exec.js", file(script, client.loader))
	mux.Handle("GET /arena.wasm", file("application/wasm", client.wasm))
	mux.Handle("GET /settings.json", file("application/json", fmt.Appendf(nil, `{"input":%q,"tickRate":%d}`, config.Input, config.TickRate)))
	mux.Handle("GET /play", players)
	return mux
}

// file serves fixed content, compressed if the browser accepts that. A reload fetches it only if it has changed.
func file(contentType string, content []byte) http.Handler {
	// Neither a valid level nor a write to a buffer can fail.
	var compressed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = compressor.Write(content)
	_ = compressor.Close()
	version := fmt.Sprintf(`W/"%x"`, sha256.Sum256(content))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, body := w.Header(), content
		header.Set("Content-Type", contentType)
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", version)
		header.Set("Vary", "Accept-Encoding")
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			header.Set("Content-Encoding", "gzip")
			body = compressed.Bytes()
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	})
}
