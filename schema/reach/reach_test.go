package reach_test

import (
	"net/netip"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/schema/reach"
)

func check(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
		t.Errorf("%s: got %v, want %q and no secret", input, err, want)
	}
}

func TestDeclare(t *testing.T) {
	for url, want := range map[string]string{
		"https://mcp.example.com/s3cret":       "",
		"HTTPS://mcp.example.com":              "",
		"http://localhost:8080/mcp":            "",
		"http://app.LOCALHOST./mcp":            "",
		"http://127.0.0.2/mcp":                 "",
		"http://[::1]:80/mcp":                  "",
		"http://mcp.example.com/s3cret":        "plain http is allowed only on loopback",
		"http://localhost.example.com/":        "not https",
		"https://me:s3cret@mcp.example.com/":   "user name or password",
		"https://192.0.2.7/s3cret":             `add "192.0.2.7/32" to allow_networks`,
		"https://[::ffff:192.0.2.7]/":          `add "192.0.2.7/32" to allow_networks`,
		"mcp.example.com/s3cret":               "not a valid URL",
		"ftp://mcp.example.com/s3cret":         "not a valid URL",
		"https://mcp.example.com/s3cret%zz":    "not a valid URL",
		"https://mcp.example.com/?k=s3cret ok": "not a valid URL",
	} {
		_, _, err := reach.Declare(url, nil)
		check(t, url, err, want)
	}
}

func TestCheckAddress(t *testing.T) {
	_, rules, err := reach.Declare("https://mcp.example.com", []string{"10.20.0.0/16", "fd12::/16", "192.168.1.5"})
	if err != nil {
		t.Fatal(err)
	}
	for want, addresses := range map[string]string{
		"":               "11.0.0.1 172.32.0.1 2a00::1 64:ff9b::11.0.0.1 10.20.3.4 ::ffff:10.20.3.4 fd12::1 192.168.1.5",
		"allow_networks": "10.21.0.1 172.16.0.1 192.168.1.6 100.64.0.1 198.18.0.1 fd13::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2001:db8::1",
		"on loopback":    "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1",
		"never allowed":  "169.254.7.7 ::ffff:169.254.7.7 fe80::1%eth0 0.0.0.0 0.1.2.3 :: 224.0.0.1 255.255.255.255 2002:a00:1::1 64:ff9b::127.0.0.1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			check(t, address, rules.CheckAddress("mcp.example.com", netip.MustParseAddr(address)), want)
		}
	}
}

func TestParseNetwork(t *testing.T) {
	for network, want := range map[string]string{
		"10.0.0.0/8": "", "10.1.2.3/16": "", "100.64.0.0/10": "", "fd00::/8": "",
		"169.254.0.0/16": "link-local", "fe80::/10": "link-local",
		"0.0.0.0/0": "private range", "10.0.0.0/7": "private range", "127.0.0.0/8": "private range", "::/0": "private range",
		"intranet": "not a network",
	} {
		_, err := reach.ParseNetwork(network)
		check(t, network, err, want)
	}
}
