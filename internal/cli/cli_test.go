package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := NewCommand()
	root.SetOut(&out)
	root.SetErr(t.Output())
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// kubeconfig has two contexts for a host that says yes to everything, and names files beside itself.
func kubeconfig(t *testing.T) (text, server string) {
	t.Helper()
	host := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(host.Close)
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: work
clusters: [{name: host, cluster: {server: %q}}]
contexts:
- {name: work, context: {cluster: host, user: sso}}
- {name: robot, context: {cluster: host, user: robot}}
users:
- {name: sso, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}
- {name: robot, user: {tokenFile: token}}
`, host.URL), host.URL
}

func TestKubeconfigKeepsOneUsersCredentialsWorkingFromAnyDirectory(t *testing.T) {
	dir := t.TempDir()
	text, server := kubeconfig(t)
	path := write(t, filepath.Join(dir, "config"), text)
	token := write(t, filepath.Join(dir, "token"), "secret")
	write(t, filepath.Join(dir, "login"), "")

	out, err := run(t, "kubeconfig", "--kubeconfig", path, "--context", "robot", "-n", "shop")
	if err != nil {
		t.Fatal(err)
	}
	got, err := clientcmd.Load([]byte(out))
	if err != nil {
		t.Fatal(err)
	}
	current := got.Contexts[got.CurrentContext]
	if got.CurrentContext != "robot-fleet" || current.Namespace != "shop" || len(got.AuthInfos) != 1 ||
		got.AuthInfos[current.AuthInfo].TokenFile != token || got.Clusters[current.Cluster].Server != server+fleetv1alpha1.ProxyPath {
		t.Errorf("got\n%s", out)
	}
	if again, err := run(t, "kubeconfig", "--kubeconfig", write(t, filepath.Join(t.TempDir(), "fleet"), out)); again != out {
		t.Errorf("a fleet kubeconfig changes (%v):\n%s", err, again)
	}
	if out, err := run(t, "kubeconfig", "--kubeconfig", path); !strings.Contains(out, "command: "+filepath.Join(dir, "login")) {
		t.Errorf("the exec plugin is lost (%v):\n%s", err, out)
	}
}

func TestKubeconfigsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	text, _ := kubeconfig(t)
	path := filepath.Join(t.TempDir(), "config")
	want, err := run(t, "kubeconfig", "--kubeconfig", write(t, path, text))
	if err != nil {
		t.Fatal(err)
	}
	windows := "\ufeff" + strings.ReplaceAll("# saved by hand\n---\n"+text, "\n", "\r\n")
	if got, err := run(t, "kubeconfig", "--kubeconfig", write(t, path, windows)); got != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestBadInputGetsOneLineThatNamesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	text, _ := kubeconfig(t)
	write(t, "good", text)
	write(t, "empty", "")
	write(t, "prose", "not: [a kubeconfig")
	t.Setenv("KUBECONFIG", "good")
	for command, want := range map[string]string{
		"join":                                   "one NAME is needed",
		"join Paris":                             `"Paris" cannot name a cluster`,
		"join " + strings.Repeat("a", 53):        "at most 52",
		"join paris":                             "--cluster-kubeconfig",
		"join paris --cluster-kubeconfig absent": "absent: no such file",
		"join paris --cluster-kubeconfig empty":  "empty selects no cluster",
		"join paris --cluster-kubeconfig prose":  `error loading config file "prose"`,
		"join paris --cluster-kubeconfig good --cluster-context nope": "nope",
		"join paris --cluster-kubeconfig good --labels env":           "--labels takes KEY=VALUE",
		"join paris --cluster-kubeconfig good --taint gpu":            "--taint takes KEY[=VALUE]:EFFECT",
		"join paris --cluster-kubeconfig good --taint gpu-":           "--taint only adds",
		"kubeconfig --kubeconfig empty":                               "its context names no cluster",
		"kubeconfig --context nope":                                   "nope",
		"kubeconfig --for jenkins":                                    "--for must be argocd or flux",
		"kubeconfig --account shop":                                   "--account needs --for",
		"kubeconfig --for flux --account Shop":                        `"Shop" cannot name an account`,
		"kubeconfig --for flux --target-namespaces=":                  "--target-namespaces is empty",
		"kubeconfig --for flux --target-namespaces a,,b":              `"" cannot name a namespace`,
		"kubeconfig --for flux --tool-server host.example":            "--tool-server must be",
		"status -n Shop":         `"Shop" cannot name a namespace`,
		"status -o wide":         "--output takes table, json or yaml",
		"dashboard --port 70000": `"--port"`,
	} {
		_, err := run(t, strings.Fields(command)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("skein %s: got %v, want %q", command, err, want)
		}
	}
}

func TestAnEmptyKubeconfigDoesNotMeanLocalhost(t *testing.T) {
	flags := addHubFlags(NewCommand().Flags())
	*flags.KubeConfig = write(t, filepath.Join(t.TempDir(), "empty"), "")
	if h, err := flags.hub(); !errors.Is(err, errNoCluster) {
		t.Errorf("got %v and %v", h, err)
	}
}
