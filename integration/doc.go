// Package integration holds the tests of whole matches: a server and its clients, driven through the public API.
// It has no code of its own.
package integration
