// Command apiserver serves Skein's API groups and the fleet endpoint.
package main

import (
	"os"

	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/skein-dev/skein/internal/apiserver"
)

func main() {
	if err := apiserver.NewCommand().ExecuteContext(genericapiserver.SetupSignalContext()); err != nil {
		os.Exit(1)
	}
}
