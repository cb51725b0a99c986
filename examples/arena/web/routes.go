package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed page
var pageFiles embed.FS

// contentTypes does not ask package mime, whose answer for a script depends on the machine.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
	".json": "application/json", ".wasm": "application/wasm",
}

// settings is what the page reads from /settings.json.
type settings struct {
	Input    string `json:"input"`
	TickRate int    `json:"tickRate"`
	// Program is the URL of this very build of the client, and ProgramBytes its size before compression.
	Program      string `json:"program"`
	ProgramBytes int    `json:"programBytes"`
}

func routes(config Config, client program, players http.Handler) http.Handler {
	mux := http.NewServeMux()
	serve := func(name string, content []byte) *file {
		f := newFile(contentTypes[path.Ext(name)], content)
		mux.Handle("GET /"+strings.Replace(name, "index.html", "{$}", 1), f)
		return f
	}
	// Embedded files are always there to read, and settings always encode.
	entries, _ := pageFiles.ReadDir("page")
	for _, entry := range entries {
		content, _ := pageFiles.ReadFile("page/" + entry.Name())
		serve(entry.Name(), content)
	}
	serve("wasm_exec.js", client.loader)
	wasm := serve("arena.wasm", client.wasm)
	encoded, _ := json.Marshal(settings{config.Input, config.TickRate, "arena.wasm?v=" + wasm.version, len(client.wasm)})
	serve("settings.json", encoded)
	mux.Handle("GET /play", players)
	return mux
}

// file serves fixed content, compressed if the browser accepts that. A browser that asks with ?v= and the version may
// keep it for good. Otherwise it asks each time whether the file has changed.
type file struct {
	contentType, version string
	content, compressed  []byte
}

func newFile(contentType string, content []byte) *file {
	// A write to a buffer cannot fail.
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, _ = compressor.Write(content)
	_ = compressor.Close()
	return &file{contentType, fmt.Sprintf("%.12x", sha256.Sum256(content)), content, compressed.Bytes()}
}

func (f *file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header, body := w.Header(), f.content
	header.Set("Content-Type", f.contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("ETag", `W/"`+f.version+`"`)
	header.Set("Vary", "Accept-Encoding")
	header.Set("Cache-Control", "no-cache")
	if r.URL.Query().Get("v") == f.version {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = f.compressed
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
