package registry

import (
	"context"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

const dialTimeout = 3 * time.Second

// Network resolves names and opens connections.
type Network interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

type systemNetwork struct {
	*net.Resolver
	*net.Dialer
}

// anyAddressKey marks, in a request's context, a connection to a host that the administrator named.
type anyAddressKey struct{}

// metadataAddresses are the cloud metadata services that are not link-local: AWS, Google, Alibaba and Azure.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"),
	netip.MustParseAddr("fd20:ce::254"),
	netip.MustParseAddr("100.100.100.200"),
	netip.MustParseAddr("168.63.129.16"),
}

// isLocal reports whether an address leads to this machine or its metadata service.
func isLocal(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return !address.IsGlobalUnicast() || slices.Contains(metadataAddresses, address)
}

// numericHost matches forms such as 2130706433 and 0x7f.1, which some resolvers read as addresses.
var numericHost = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

// looksLocal is isLocal for a host that a proxy will resolve.
func looksLocal(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return isLocal(address)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return strings.HasSuffix("."+host, ".localhost") || host == "metadata.google.internal" || numericHost.MatchString(host)
}

// dial connects to the very addresses that it checked, so a name cannot change its answer in between.
func dial(ctx context.Context, network Network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := network.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	anyAddress, _ := ctx.Value(anyAddressKey{}).(bool)
	err = LocalAddress
	for _, address := range addresses {
		if !anyAddress && isLocal(address) {
			continue
		}
		var conn net.Conn
		if conn, err = network.DialContext(ctx, "tcp", net.JoinHostPort(address.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}
