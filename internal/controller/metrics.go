package controller

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// metricsOptions says how /metrics is served. The cluster that the process runs in authenticates and authorizes the callers.
func (e *endpoints) metricsOptions() (metricsserver.Options, error) {
	options := metricsserver.Options{BindAddress: e.metricsAddress, SecureServing: e.metricsSecure, CertDir: e.metricsCertDir}
	if e.metricsSecure {
		options.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if e.metricsCertDir == "" {
		return options, nil
	}
	if !e.metricsSecure {
		return options, errors.New("--metrics-cert-dir is of no use with --metrics-secure=false: leave one of them out")
	}
	// The library would fall back to a certificate of its own without a word.
	if _, err := tls.LoadX509KeyPair(filepath.Join(e.metricsCertDir, corev1.TLSCertKey), filepath.Join(e.metricsCertDir, corev1.TLSPrivateKeyKey)); err != nil {
		return options, fmt.Errorf("--metrics-cert-dir must contain a tls.crt and its tls.key: %w", err)
	}
	return options, nil
}
