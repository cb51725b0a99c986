// Package checks holds the tests of the module as a whole: its docs, its public API, and its use from another module.
package checks
