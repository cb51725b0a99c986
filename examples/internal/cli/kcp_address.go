package cli

// KCPAddress is where a command with [Game.ServeFlags] is going to listen for KCP.
func (o *Options) KCPAddress() string { return o.listen }
