package apicatalog

import (
	"context"
	"io"
	"net/http"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// documents are the paths of aggregated discovery.
var documents = [...]string{"/api", "/apis"}

// entityTags are the last ETags of the documents. Asking whether they still hold costs far less than reading the documents.
type entityTags [len(documents)]string

// unchanged reports whether the server confirms every tag. It remembers the server's present ones.
func (tags *entityTags) unchanged(ctx context.Context, client rest.Interface) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	before := *tags
	for i, path := range documents {
		if tags[i] = presentTag(ctx, client.(*rest.RESTClient), path, tags[i]); tags[i] == "" {
			return false
		}
	}
	return *tags == before
}

// presentTag returns "" if the server gives none. It goes round rest.Request, which does not show a response's headers.
func presentTag(ctx context.Context, client *rest.RESTClient, path, last string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.Get().AbsPath(path).URL().String(), nil)
	if err != nil {
		return ""
	}
	request.Header.Set("Accept", discovery.AcceptV2)
	request.Header.Set("If-None-Match", last)
	response, err := client.Client.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // HTTP/1 would otherwise close the connection.
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotModified {
		return ""
	}
	return response.Header.Get("ETag")
}
