// Skein is the command line of Skein. It links the API server and the controller too, so that it alone can run the demo.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // public authorities, for the image, which has no files but this program
	genericapiserver "k8s.io/apiserver/pkg/server"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl knows
	componentcli "k8s.io/component-base/cli"

	"github.com/skein-dev/skein/internal/apiserver"
	"github.com/skein-dev/skein/internal/cli"
	"github.com/skein-dev/skein/internal/controller"
	"github.com/skein-dev/skein/internal/demo"
)

func main() {
	root := cli.NewCommand()
	root.AddCommand(apiserver.NewCommand(), controller.NewCommand(), demo.NewCommand())
	root.SetContext(genericapiserver.SetupSignalContext())
	if err := componentcli.RunNoErrOutput(root); err != nil {
		os.Exit(cli.Report(os.Stderr, err))
	}
}
