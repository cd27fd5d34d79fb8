package reach

import (
	"fmt"
	"net/netip"
	"strings"
)

// Lists of ranges, from IANA's special-purpose address registries. They are
// text so that starting the program costs nothing.
const (
	// privateRanges are those that allow_networks can admit.
	privateRanges = "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 " +
		"198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 64:ff9b:1::/48 2001:db8::/32 3fff::/20 fc00::/7 fec0::/10"
	// forbiddenRanges include the cloud metadata services that are not link-local.
	forbiddenRanges = "0.0.0.0/8 100.100.100.200/32 168.63.129.16/32 192.0.0.0/24 192.88.99.0/24 " +
		"::/96 2001::/23 2002::/16 fd00:ec2::/32 fd20:ce::254/128"
	globalIPv6 = "2000::/3"
	nat64      = "64:ff9b::/96"
)

// ParseNetwork reads one entry of allow_networks: a private range or address.
func ParseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if address, errAddress := netip.ParseAddr(text); errAddress == nil {
		network, err = address.Prefix(address.BitLen())
	}
	switch {
	case err != nil:
		return network, fmt.Errorf(`%q is not a network; write it like "10.20.0.0/16"`, text)
	case network.Addr().IsLinkLocalUnicast():
		return network, fmt.Errorf("%q is link-local, which is never allowed", text)
	case !covers(privateRanges, network.Masked()):
		return network, fmt.Errorf(`%q does not lie within a private range; name just the private network that is needed, like "10.20.0.0/16"`, text)
	}
	return network.Masked(), nil
}

// destination is where packets for address end up: an IPv6 address may only
// be a spelling of an IPv4 one.
func destination(address netip.Addr) netip.Addr {
	address = address.WithZone("").Unmap()
	if within(nat64, address) {
		octets := address.As16()
		return netip.AddrFrom4([4]byte(octets[12:]))
	}
	return address
}

func isForbidden(address netip.Addr) bool {
	return !address.IsGlobalUnicast() || within(forbiddenRanges, address)
}

func isPublic(address netip.Addr) bool {
	return (address.Is4() || within(globalIPv6, address)) && !within(privateRanges, address)
}

func within(ranges string, address netip.Addr) bool {
	return covers(ranges, netip.PrefixFrom(address, address.BitLen()))
}

func covers(ranges string, network netip.Prefix) bool {
	for text := range strings.FieldsSeq(ranges) {
		if outer := netip.MustParsePrefix(text); outer.Bits() <= network.Bits() && outer.Contains(network.Addr()) {
			return true
		}
	}
	return false
}
