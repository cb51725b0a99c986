// Package prediction is a part of archenet that games do not need to import: use the root package,
// [github.com/archenet/archenet], which has History, Heard and the statistics under its own names.
//
// It runs a client ahead of the server, and corrects it when the server disagrees.
//
//   - To simulate a tick and reconcile against a snapshot, see [Predictor].
//   - To read what was predicted, see [History], [At] and [Correction].
//   - To correct by dead reckoning instead of rollback, see [Blend].
//   - To hear predicted events once, see [Heard].
package prediction
