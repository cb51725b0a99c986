// Package fleet tests the folder deploy: it checks the manifests, and runs the arena as they say, against a stand-in
// for Agones. It has no code of its own. docs/fleet.md is the guide.
package fleet
