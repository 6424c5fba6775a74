package survey

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/model/template"
)

// Pods reads a template's pods from the fleet endpoint. It lists them each time, since only a list names the members that do not answer.
func (l *Live) Pods(ctx context.Context, key template.Key) (*overview.Pods, error) {
	config := l.survey.hub.WithViews()
	config.WarningHandlerWithContext = rest.NoWarnings{} // They go to the page, and not to the terminal.
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	result := client.RESTClient().Get().Namespace(key.Namespace).Resource("pods").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // Its error is the one above, without the server's words.
	var table metav1.Table
	if err := json.Unmarshal(body, &table); err != nil {
		return nil, fmt.Errorf("reading the table of pods: %w", err)
	}
	var warnings []string
	for _, warning := range result.Warnings() {
		warnings = append(warnings, warning.Text)
	}
	return overview.PodsOf(key, &table, warnings)
}
