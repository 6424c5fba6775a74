package render

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

var errImage = errors.New("the result is not a valid image reference")

func (e *editor) image(o policyv1alpha1.ImageOverrider) error {
	edit := func(text string) (string, error) {
		value, err := e.values.text(o.Value)
		if err != nil {
			return "", err
		}
		text = splitImage(text).with(o.Component, o.Operator, value).String()
		if !reference.ReferenceRegexp.MatchString(text) {
			return "", errImage
		}
		return text, nil
	}
	if o.Predicate != nil {
		return editText(e.obj.Object, o.Predicate.Path, edit)
	}
	for i, container := range interpreter.Containers(e.obj) {
		if err := editText(container, "/image", edit); err != nil {
			return fmt.Errorf("container %d, counting init containers first: %w", i, err)
		}
	}
	return nil
}

// image is a reference as it was written: nginx has no registry, and is not docker.io/library/nginx.
type image struct{ registry, repository, tag, digest string }

func splitImage(text string) image {
	var im image
	text, im.digest, _ = strings.Cut(text, "@")
	// A container runtime takes the first part for a registry only if it looks like a host.
	if host, rest, ok := strings.Cut(text, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		im.registry, text = host, rest
	}
	im.repository, im.tag, _ = strings.Cut(text, ":")
	return im
}

func (im image) with(component policyv1alpha1.ImageComponent, op policyv1alpha1.OverriderOperator, value string) image {
	change := func(part string) string {
		switch op {
		case opAdd:
			return part + value
		case opReplace:
			return value
		default:
			return ""
		}
	}
	switch component {
	case policyv1alpha1.ImageRegistry:
		im.registry = change(im.registry)
	case policyv1alpha1.ImageRepository:
		im.repository = change(im.repository)
	case policyv1alpha1.ImageTag:
		if op != opAdd {
			im.digest = "" // A digest would take precedence over the new tag.
		}
		im.tag = change(im.tag)
		if tag, digest, pinned := strings.Cut(im.tag, "@"); pinned {
			im.tag, im.digest = tag, digest
		} else if strings.Contains(im.tag, ":") {
			im.tag, im.digest = "", im.tag
		}
	}
	return im
}

func (im image) String() string {
	text := im.repository
	if im.registry != "" {
		text = im.registry + "/" + text
	}
	if im.tag != "" {
		text += ":" + im.tag
	}
	if im.digest != "" {
		text += "@" + im.digest
	}
	return text
}
