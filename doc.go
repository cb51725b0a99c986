// Package archenet makes a game on the arche ECS multiplayer: an authoritative server, prediction and rollback,
// smooth remote players, and small snapshots on KCP.
//
//   - To describe a game, see [NewGame], [Reconcile], [Replicate] and [Game.Simulate].
//   - To serve it, see [Listen], [Server.OnJoin], [Server.Own] and [Server.Update].
//   - To play it, see [Dial], [Client.SetInput] and [Client.Update]; then draw each [View].
//   - To rebuild only what has changed, see [OnChange]. For a loading screen, see [Client.SyncProgress] and [Client.OnSynced].
//   - To write a shared system, see [Simulated], [Tick], [Commands] and [Ordered].
//   - To give commands that are never lost, see [Action], [Submit], [Actions] and [OnAnswer]; for request and reply, [ServerAction].
//   - To predict a change to what is only watched, see Commands.Touch, [TouchCell] and [TouchResource].
//   - To have one entity follow another, see [Parent] and [SetRelation].
//   - To share a client between players, see [Client.AddLocalPlayer]. To pause, see [Server.SetSpeed].
//   - To play a sound once, see [Event], [Emit] and [OnEvent].
//   - To judge a shot by what the shooter saw, see [Rewind].
//   - To correct by dead reckoning instead of rollback, see [Blend].
//   - To chat, see [Message], [Send], [Broadcast] and [OnMessage].
//   - To choose who predicts and who sees what, see [Server.Predict], [SeeWithin] and [Server.SeeIf].
//   - To put a system between the loop's steps, see [Stage], [Game.RunOnServerAt] and [Game.RunOnClientAt].
//   - To send predicted state small, see [Rounded]; to predict only what is near, [PredictWithin]. For rigid bodies, see package physics/box2d.
//   - To run in an arche-model scheduler, see [Server.System] and [Client.System], or [Server.Stages] and [Client.Stages].
//   - To read the history from a system, see [PredictedValue], [ServerValue], [LastCorrection] and [Log].
//   - To watch the link, see [Client.Stats] and [Server.Stats].
//   - To learn why a prediction failed, see [Audit], [Explain] and [Client.OnMisprediction].
//   - To record a match, see [Server.Record], [Watch] and [Verify]; for a kill-cam, [Server.KeepClips].
//   - To give a player their place back after a crash, see [ServerConfig.SignIn] and [Client.ResumeToken].
//   - To save a match, see [Server.Save] and [OpenSave]; to deploy with nobody dropped, [Server.HandOver] and [ServerConfig.MixedBuilds].
//   - To run many matches, see packages rooms, lobby and agones.
//   - To test a whole match on virtual time, see package nettest.
//
// Some types here are aliases. For their fields and methods, see the packages that they name: go doc ./ecs Commands.
//
// A server or a client belongs to the goroutine that updates it, and only that goroutine touches its world.
package archenet
