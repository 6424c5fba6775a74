// Package testclient applies YAML to an API server, reads fields by JSONPath, and waits for them. Only tests import it.
package testclient

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

const fieldManager = "test"

// Client is a test's own way to one server. An error fails the test.
//
// A ref names an object as RESOURCE/NAMESPACE/NAME, or as RESOURCE/NAME if it has no namespace or is in the client's.
// The resource is plural, and may have its group after a dot. In refs and documents, $NS stands for the client's namespace.
type Client struct {
	// Config is an administrator's, for a test that needs a client of its own.
	Config *rest.Config

	t               testing.TB
	name, namespace string
	client          dynamic.Interface
	mapper          *restmapper.DeferredDiscoveryRESTMapper
}

// New returns a client whose namespace is default. Failures call the server by name.
func New(t testing.TB, name string, config *rest.Config) *Client {
	t.Helper()
	c := &Client{Config: config, t: t, name: name, namespace: metav1.NamespaceDefault}
	client, err1 := dynamic.NewForConfig(config)
	discoverer, err2 := discovery.NewDiscoveryClientForConfig(config)
	c.must(errors.Join(err1, err2))
	c.client, c.mapper = client, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discoverer))
	return c
}

// For returns a client of the same server for another test and namespace.
func (c *Client) For(t testing.TB, namespace string) *Client {
	other := *c
	other.t, other.namespace = t, namespace
	return &other
}

func (c *Client) expand(text string) string { return strings.ReplaceAll(text, "$NS", c.namespace) }

// Apply applies YAML documents on the server's side, by force. One without a namespace goes to the client's.
// It waits for a kind whose CRD is new.
func (c *Client) Apply(documents string) {
	c.t.Helper()
	c.must(c.TryApply(documents))
}

// TryApply is Apply for what the server may refuse.
func (c *Client) TryApply(documents string) error {
	c.t.Helper()
	return c.each(documents, func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
		_, err := client.Patch(c.t.Context(), obj.GetName(), types.ApplyPatchType, c.json(obj), metav1.PatchOptions{
			FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict,
		})
		return err
	})
}

// Create is Apply for objects that must be new.
func (c *Client) Create(documents string) {
	c.t.Helper()
	c.must(c.each(documents, func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
		_, err := client.Create(c.t.Context(), obj, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
		return err
	}))
}

// Replace is Apply for objects that exist, and are to lose all that the documents do not have.
func (c *Client) Replace(documents string) {
	c.t.Helper()
	c.must(c.each(documents, func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
		_, err := client.Update(c.t.Context(), obj, metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
		return err
	}))
}

// ApplyFile is Apply for the documents in a file.
func (c *Client) ApplyFile(path string) {
	c.t.Helper()
	documents, err := os.ReadFile(path)
	c.must(err)
	c.Apply(string(documents))
}

// ApplyWarnings is Apply, and returns the server's warnings.
func (c *Client) ApplyWarnings(documents string) string {
	c.t.Helper()
	var warnings strings.Builder
	config := rest.CopyConfig(c.Config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{}), nil
	New(c.t, c.name, config).For(c.t, c.namespace).Apply(documents)
	return warnings.String()
}

// Patch sends a merge patch, written in YAML.
func (c *Client) Patch(ref, patch string) {
	c.t.Helper()
	c.patch(ref, patch)
}

// PatchStatus sends a merge patch of the status, such as `{readyReplicas: 2}`.
func (c *Client) PatchStatus(ref, status string) {
	c.t.Helper()
	c.patch(ref, "status:\n  "+strings.ReplaceAll(status, "\n", "\n  "), "status")
}

func (c *Client) patch(ref, patch string, subresources ...string) {
	c.t.Helper()
	body, err := yaml.YAMLToJSONStrict([]byte(c.expand(patch)))
	c.must(err)
	client, name := c.served(ref)
	_, err = client.Patch(c.t.Context(), name, types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}, subresources...)
	c.must(err)
}

// Delete deletes an object in the background, as kubectl does, and does not wait for it to go.
func (c *Client) Delete(ref string) {
	c.t.Helper()
	c.must(c.TryDelete(ref, metav1.DeletePropagationBackground))
}

// TryDelete is Delete with any cascade, and for what the server may refuse.
func (c *Client) TryDelete(ref string, cascade metav1.DeletionPropagation) error {
	c.t.Helper()
	client, name := c.served(ref)
	return client.Delete(c.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &cascade})
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ref string) *unstructured.Unstructured {
	c.t.Helper()
	client, name := c.locate(ref)
	if client == nil {
		return nil
	}
	obj, err := client.Get(c.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.must(err)
	return obj
}

// List returns the objects of a resource in a namespace or, given "", in all.
func (c *Client) List(resource, namespace string) []unstructured.Unstructured {
	c.t.Helper()
	found, err := c.resource(resource)
	c.must(err)
	list, err := c.client.Resource(found).Namespace(namespace).List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	return list.Items
}

// Field returns what a JSONPath template, such as `{.spec.replicas}`, prints for an object that exists.
func (c *Client) Field(ref, template string) string {
	c.t.Helper()
	value, found := c.Lookup(ref, template)
	if !found {
		c.t.Fatalf("%s has no %s", c.name, ref)
	}
	return value
}

// Lookup is Field for an object that may not exist.
func (c *Client) Lookup(ref, template string) (value string, found bool) {
	c.t.Helper()
	obj := c.Get(ref)
	if obj == nil {
		return "", false
	}
	return c.print(obj, template), true
}

func (c *Client) each(documents string, write func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	c.t.Helper()
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(c.expand(documents))))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		c.must(err)
		obj := &unstructured.Unstructured{}
		c.must(utilyaml.UnmarshalStrict(document, &obj.Object))
		if len(obj.Object) == 0 {
			continue
		}
		if err := write(c.clientFor(obj), obj); err != nil {
			return err
		}
	}
}

func (c *Client) clientFor(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	c.t.Helper()
	kind := obj.GroupVersionKind()
	var mapping *meta.RESTMapping
	Eventually(c.t, c.name+" serves "+kind.String(), func() bool {
		var err error
		if mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			c.mapper.Reset()
		}
		return err == nil
	})
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace && obj.GetNamespace() == "" {
		obj.SetNamespace(c.namespace)
	}
	return c.client.Resource(mapping.Resource).Namespace(obj.GetNamespace())
}

func (c *Client) resource(name string) (schema.GroupVersionResource, error) {
	partial := schema.ParseGroupResource(name).WithVersion("")
	if found, err := c.mapper.ResourceFor(partial); err == nil {
		return found, nil
	}
	c.mapper.Reset()
	return c.mapper.ResourceFor(partial)
}

// locate returns no client if the resource is not served, as when its CRD has not arrived.
func (c *Client) locate(ref string) (_ dynamic.ResourceInterface, name string) {
	c.t.Helper()
	parts := strings.Split(c.expand(ref), "/")
	resource, err := c.resource(parts[0])
	if meta.IsNoMatchError(err) {
		return nil, ""
	}
	c.must(err)
	kind, err := c.mapper.KindFor(resource)
	c.must(err)
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	c.must(err)
	// With the wrong form the object would always seem to be gone.
	switch namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace; {
	case namespaced && len(parts) == 3:
		return c.client.Resource(resource).Namespace(parts[1]), parts[2]
	case namespaced && len(parts) == 2:
		return c.client.Resource(resource).Namespace(c.namespace), parts[1]
	case !namespaced && len(parts) == 2:
		return c.client.Resource(resource), parts[1]
	}
	c.t.Fatalf("%q is no ref: write RESOURCE/NAMESPACE/NAME, or RESOURCE/NAME for a kind without namespaces or an object in the client's", ref)
	return nil, ""
}

func (c *Client) served(ref string) (_ dynamic.ResourceInterface, name string) {
	c.t.Helper()
	client, name := c.locate(ref)
	if client == nil {
		c.t.Fatalf("%s does not serve the resource of %s", c.name, ref)
	}
	return client, name
}

func (c *Client) print(obj *unstructured.Unstructured, template string) string {
	c.t.Helper()
	path := jsonpath.New(template).AllowMissingKeys(true)
	c.must(path.Parse(template))
	var printed strings.Builder
	c.must(path.Execute(&printed, obj.Object))
	return printed.String()
}

func (c *Client) json(obj *unstructured.Unstructured) []byte {
	c.t.Helper()
	body, err := obj.MarshalJSON()
	c.must(err)
	return body
}

func (c *Client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("In %s: %v", c.name, err)
	}
}
