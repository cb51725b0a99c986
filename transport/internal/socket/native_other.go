//go:build !linux

package socket

import "net"

func native(conn *net.UDPConn, _ int) system { return portable{conn} }
