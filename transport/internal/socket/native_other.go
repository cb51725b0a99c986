//go:build !linux

package socket

import "net"

func native(conn *net.UDPConn, _ int, _ bool) system { return portable{conn} }
