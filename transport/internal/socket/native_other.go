//go:build !linux

package socket

import "net"

func native(conn *net.UDPConn, _ int, _ bool) packetIO { return portable{conn} }
