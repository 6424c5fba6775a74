package members

import (
	"crypto/x509"
	"net"
	"net/url"
	"syscall"
	"testing"
)

func TestAFailureToReachAMemberDoesNotGiveAwayItsAddress(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7), Port: 6443}, Err: syscall.ECONNREFUSED}
	for want, cause := range map[string]error{
		"connection refused":                                   &url.Error{Op: "Get", URL: "https://192.0.2.7:6443", Err: refused},
		"looking up its address: no such host":                 &net.OpError{Op: "dial", Err: &net.DNSError{Name: "east.example", Err: "no such host"}},
		"its certificate is for another name than its address": x509.HostnameError{Host: "east.example"},
	} {
		if got := Unavailable("east", cause).Error(); got != `the hub cannot reach cluster "east": `+want {
			t.Errorf("got %q, want the cause %q", got, want)
		}
	}
}
