package main

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const (
	peerPackage = "@colyseus/schema"
	peerVersion = "5.0.34"
)

//go:embed peer.mjs
var peerScript []byte

// peerFigures is what peer.mjs prints.
type peerFigures struct {
	Bytes, EncodeViews, EncodeShared, Decode float64
}

// runPeer gives Colyseus the very values that the scene had, tick by tick.
func runPeer(s scene) (peerFigures, error) {
	var figures peerFigures
	folder, err := installPeer()
	if err != nil {
		return figures, err
	}
	values, err := traceOf(s)
	if err != nil {
		return figures, err
	}
	node := exec.Command("node", "--input-type=module", "--eval", string(peerScript),
		strconv.Itoa(s.entities), strconv.Itoa(s.clients), strconv.Itoa(warmUp), strconv.Itoa(s.ticks))
	node.Dir, node.Stdin, node.Stderr = folder, bytes.NewReader(values), os.Stderr
	printed, err := node.Output()
	if err != nil {
		return figures, fmt.Errorf("-peer could not run node: %w", err)
	}
	return figures, json.Unmarshal(printed, &figures)
}

// installPeer returns a folder of the user's cache that has the pinned package.
func installPeer() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("-peer has nowhere to install %s: %w", peerPackage, err)
	}
	folder := filepath.Join(cache, "archenet-bench", "colyseus-"+peerVersion)
	installed := filepath.Join(folder, "installed")
	if _, err := os.Stat(installed); !errors.Is(err, os.ErrNotExist) {
		return folder, err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	npm := exec.Command("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", peerPackage+"@"+peerVersion)
	if printed, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("-peer needs npm to install %s: %w\n%s", peerPackage, err, printed)
	}
	return folder, os.WriteFile(installed, nil, 0o644)
}

// traceOf returns five int16s for each entity at each tick: position and velocity in steps, and health.
func traceOf(s scene) ([]byte, error) {
	server, err := s.newServer()
	if err != nil {
		return nil, err
	}
	var trace []byte
	for range warmUp + s.ticks {
		server.move()
		for _, e := range server.flock.entities {
			p, v, h := server.flock.bodies.Get(e)
			for _, value := range [...]float32{p.X, p.Y, v.X, v.Y} {
				steps := min(math.MaxInt16, math.RoundToEven(float64(value)*stepsPerUnit))
				trace = binary.NativeEndian.AppendUint16(trace, uint16(int16(steps)))
			}
			trace = binary.NativeEndian.AppendUint16(trace, uint16(h.Value))
		}
	}
	return trace, nil
}
