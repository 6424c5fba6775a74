// Command index joins image tarballs, one for each architecture, into one image in an OCI layout, and prints its digest.
package main

import (
	"fmt"
	"log"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: index DIR TARBALL...")
	}
	digest, err := join(os.Args[1], os.Args[2:])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digest)
}

func join(dir string, tarballs []string) (v1.Hash, error) {
	// The tarballs have Docker's media types.
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, path := range tarballs {
		image, err := tarball.ImageFromPath(path, nil)
		if err != nil {
			return v1.Hash{}, err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return v1.Hash{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index})); err != nil {
		return v1.Hash{}, err
	}
	return index.Digest()
}
