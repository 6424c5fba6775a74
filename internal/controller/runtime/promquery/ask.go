package promquery

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/skein-dev/skein/internal/plan/promql"
	"github.com/skein-dev/skein/internal/plan/rollout"
)

const (
	timeout = 10 * time.Second
	// maxResponseBytes is counted after decompression.
	maxResponseBytes = 64 << 10
)

// Ask measures a probe once, for a policy of a namespace, which is "" for a cluster-scoped policy.
func (s Servers) Ask(ctx context.Context, namespace string, probe rollout.Probe) rollout.Answer {
	query, err := promql.Expand(probe.Query, probe.Cluster)
	if err != nil {
		return rollout.Answer{Missing: "the query " + err.Error()}
	}
	answer := s.query(ctx, probe.Server, namespace, query)
	if answer.Missing != "" {
		answer.Missing = "server " + probe.Server + " " + answer.Missing
	}
	return answer
}

func (s Servers) query(ctx context.Context, server, namespace, query string) rollout.Answer {
	address, roundTripper, err := s.open(server, namespace)
	if err != nil {
		return rollout.Answer{Missing: err.Error(), Transient: true} // The Secret may be being replaced.
	}
	exchange := &exchange{next: roundTripper}
	client, err := api.NewClient(api.Config{Address: address, Client: &http.Client{
		Transport:     exchange,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return rollout.Answer{Missing: "has an address that cannot be used"}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// With no time given, the server uses its own clock, which is that of its samples.
	result, _, err := prometheusv1.NewAPI(client).Query(ctx, query, time.Time{}, prometheusv1.WithTimeout(timeout))
	if err != nil {
		return failure(err, exchange.status)
	}
	return number(result)
}

// exchange limits the size of a response, and notes its status, which the client's errors leave out.
type exchange struct {
	next   http.RoundTripper
	status int
}

func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := e.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	e.status, response.Body = response.StatusCode, http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}

// failure describes an error in words of its own. The error's text may have the server's address, or the labels of any series.
func failure(err error, status int) rollout.Answer {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return rollout.Answer{Missing: fmt.Sprint("did not answer within ", timeout), Transient: true}
	case untrusted:
		return rollout.Answer{Missing: "has a certificate that is not trusted: an administrator must set " + keyCA}
	case status == 0:
		return rollout.Answer{Missing: "cannot be reached", Transient: true}
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		return rollout.Answer{Missing: fmt.Sprintf("refused the query with HTTP status %d: run it there to see why", status)}
	case status/100 == 3:
		return rollout.Answer{Missing: "answered with a redirect, which is not followed"}
	case status/100 != 2:
		return rollout.Answer{Missing: fmt.Sprint("answered with HTTP status ", status), Transient: status >= 500 || status == http.StatusTooManyRequests}
	case tooLarge:
		return rollout.Answer{Missing: fmt.Sprintf("answered with more than %d KiB: aggregate the query to one series", maxResponseBytes>>10)}
	}
	return rollout.Answer{Missing: "gave an answer that cannot be read", Transient: true}
}

func number(result model.Value) rollout.Answer {
	switch result := result.(type) {
	case *model.Scalar:
		if result.Timestamp != 0 {
			return rollout.Answer{Value: float64(result.Value)}
		}
	case model.Vector:
		switch {
		case len(result) == 0:
			return rollout.Answer{Missing: "found no series"}
		case len(result) > 1:
			return rollout.Answer{Missing: "found several series: aggregate them, as with max()"}
		case result[0] != nil && result[0].Timestamp != 0 && result[0].Histogram == nil: // Otherwise Value is zero for want of one.
			return rollout.Answer{Value: float64(result[0].Value)}
		}
	}
	return rollout.Answer{Missing: "gave a result that is not one number"}
}
