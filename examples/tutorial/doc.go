// Tutorial is the game that docs/tutorial.md builds.
package main
