// Package clientaddr gives all the addresses of one client a single spelling, so
// that changing among them evades no limit.
package clientaddr

import (
	"net/netip"
	"strings"
)

// Parse reads an address with or without a port, and an IPv4-mapped one as IPv4.
// Anything else gives an invalid address.
func Parse(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone("")
}

// Key returns an IPv4 address itself, and the /64 of an IPv6 one.
func Key(addr netip.Addr) string {
	if addr = addr.Unmap(); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}
