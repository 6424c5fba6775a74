package nodes

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

const (
	metricsService = "demo-metrics"
	// MetricsHost is the name that the aggregator expects in the metrics API's certificate.
	MetricsHost = metricsService + "." + metav1.NamespaceSystem + ".svc"

	withdrawLimit = 2 * time.Second
)

// metricsAPI is where the metrics API listens, and its credentials.
type metricsAPI struct {
	address                             string
	certFile, keyFile, caFile, clientCA string
}

func (a *metricsAPI) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.address, "metrics-api-address", "", "Address of metrics.k8s.io. Without it, none is served.")
	flags.StringVar(&a.certFile, "metrics-api-cert-file", "", "Certificate of metrics.k8s.io.")
	flags.StringVar(&a.keyFile, "metrics-api-key-file", "", "Key of that certificate.")
	flags.StringVar(&a.caFile, "metrics-api-ca-file", "", "Authority of that certificate.")
	flags.StringVar(&a.clientCA, "metrics-api-client-ca-file", "", "Authority of the aggregator, which is the only client admitted.")
}

// serve answers the cluster's aggregator, which has authorized the caller. stop also withdraws the APIService,
// since one that nothing answers leaves the cluster's discovery partial.
func (a *metricsAPI) serve(ctx context.Context, config *rest.Config, m meter) (stop func(), err error) {
	certificate, err1 := tls.LoadX509KeyPair(a.certFile, a.keyFile)
	aggregator, err2 := cert.NewPool(a.clientCA)
	authority, err3 := os.ReadFile(a.caFile)
	registry, err4 := apiregistrationclient.NewForConfig(config)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", a.address, &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: aggregator, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: m.handler(), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // ends with Close

	version, services := metricsv1beta1.SchemeGroupVersion, registry.APIServices()
	api := &apiregistrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: version.Version + "." + version.Group},
		Spec: apiregistrationv1.APIServiceSpec{
			Group: version.Group, Version: version.Version, GroupPriorityMinimum: 100, VersionPriority: 100, CABundle: authority,
			Service: &apiregistrationv1.ServiceReference{
				Namespace: metav1.NamespaceSystem, Name: metricsService, Port: new(int32(listener.Addr().(*net.TCPAddr).Port)),
			},
		},
	}
	stop = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawLimit)
		defer cancel()
		_ = services.Delete(ctx, api.Name, metav1.DeleteOptions{}) // or else the next start does
		_ = server.Close()
	}

	service := corev1ac.Service(metricsService, metav1.NamespaceSystem).
		WithSpec(corev1ac.ServiceSpec().WithType(corev1.ServiceTypeExternalName).WithExternalName("localhost"))
	_, err1 = m.client.CoreV1().Services(metav1.NamespaceSystem).Apply(ctx, service, metav1.ApplyOptions{FieldManager: "skein-demo", Force: true})
	// Recreate the APIService: the aggregator is slow to retry one that outlived a crash, but tries a new one at once.
	if err2 = services.Delete(ctx, api.Name, metav1.DeleteOptions{}); apierrors.IsNotFound(err2) {
		err2 = nil
	}
	_, err3 = services.Create(ctx, api, metav1.CreateOptions{})
	if err := errors.Join(err1, err2, err3); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
