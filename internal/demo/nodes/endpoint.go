package nodes

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"
)

const (
	// loopback is every node's address, so that no API server dials beyond this machine.
	loopback = "127.0.0.1"

	streamIdleLimit  = time.Hour
	streamStartLimit = 30 * time.Second
)

// An endpoint is the kubelets' port, which all nodes of a cluster share.
type endpoint struct {
	port                            int32
	certFile, keyFile, clientCAFile string
}

// serve answers clients whose certificate the endpoint's authority signed, until the result is closed.
func (e endpoint) serve() (io.Closer, error) {
	certificate, err := tls.LoadX509KeyPair(e.certFile, e.keyFile)
	if err != nil {
		return nil, err
	}
	clients, err := cert.NewPool(e.clientCAFile)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", fmt.Sprintf("%s:%d", loopback, e.port), &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", serveLogs)
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", serveExec)
	mux.HandleFunc("/attach/{namespace}/{pod}/{container}", serveAttach)
	mux.HandleFunc("/portForward/{namespace}/{pod}", servePortForward)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: streamStartLimit}
	go func() { _ = server.Serve(listener) }() // ends with Close
	return server, nil
}

func serveLogs(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	_, err := fmt.Fprintf(w, "simulated container %s of pod %s has started\n", r.PathValue("container"), r.PathValue("pod"))
	if err == nil && r.FormValue("follow") == "true" && http.NewResponseController(w).Flush() == nil {
		<-r.Context().Done()
	}
}

func serveExec(w http.ResponseWriter, r *http.Request) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, r, container{}, r.PathValue("pod"), "", r.PathValue("container"), r.URL.Query()["command"], options,
		streamIdleLimit, streamStartLimit, remotecommand.SupportedStreamingProtocols)
}

func serveAttach(w http.ResponseWriter, r *http.Request) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeAttach(w, r, container{}, r.PathValue("pod"), "", r.PathValue("container"), options,
		streamIdleLimit, streamStartLimit, remotecommand.SupportedStreamingProtocols)
}

func servePortForward(w http.ResponseWriter, r *http.Request) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, container{}, r.PathValue("pod"), "", options, streamIdleLimit, streamStartLimit, portforward.SupportedProtocols)
}

// container stands in for every container.
type container struct{}

// ExecInContainer runs nothing: it echoes the command, and then its input. The command false fails.
func (container) ExecInContainer(_ context.Context, _, _, _ string, command []string, in io.Reader, out, _ io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	line := strings.Join(command, " ")
	if line == "false" {
		return utilexec.CodeExitError{Err: errors.New("false"), Code: 1}
	}
	if out == nil {
		return nil
	}
	_, err := fmt.Fprintln(out, line)
	if err == nil && in != nil {
		_, err = io.Copy(out, in)
	}
	return err
}

// AttachContainer echoes its input.
func (container) AttachContainer(_ context.Context, _, _, _ string, in io.Reader, out, _ io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize) error {
	if in == nil || out == nil {
		return nil
	}
	_, err := io.Copy(out, in)
	return err
}

// PortForward answers one HTTP request, on any port.
func (container) PortForward(_ context.Context, pod, _ string, port int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	if _, err := http.ReadRequest(bufio.NewReader(stream)); err != nil {
		return err
	}
	body := fmt.Sprintf("simulated pod %s, port %d\n", pod, port)
	_, err := fmt.Fprintf(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	return err
}
