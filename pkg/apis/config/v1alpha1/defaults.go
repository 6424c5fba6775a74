package v1alpha1

import "cmp"

const (
	defaultTimeoutSeconds int32 = 10
	defaultServicePort    int32 = 443
)

// WithDefaults returns the webhook as it takes effect. Webhooks are stored as they were written, because their list is atomic.
func (w ResourceInterpreterWebhook) WithDefaults() ResourceInterpreterWebhook {
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(defaultTimeoutSeconds))
	w.ClientConfig.Service = w.ClientConfig.Service.DeepCopy()
	if service := w.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(defaultServicePort))
	}
	return w
}
