package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const commandTimeout = 5 * time.Minute

// A target is one API endpoint, as one user sees it from one namespace. Its modifiers return copies.
type target struct {
	t                    *testing.T
	name, kubeconfig, ns string
	stdin                string
	env                  []string
}

// in makes another namespace the default.
func (c target) in(namespace string) target {
	c.ns = namespace
	return c
}

// withInput gives commands a standard input, in which $NS is the namespace.
func (c target) withInput(text string) target {
	c.stdin = strings.ReplaceAll(text, "$NS", c.ns)
	return c
}

// withEnv gives commands more variables, as KEY=VALUE.
func (c target) withEnv(variables ...string) target {
	c.env = slices.Concat(c.env, variables)
	return c
}

// as acts as another user, by impersonation.
func (c target) as(user string, groups ...string) target {
	c.t.Helper()
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	expect.NoError(c.t, err)
	for _, credential := range config.AuthInfos {
		credential.Impersonate, credential.ImpersonateGroups = user, groups
	}
	c.name, c.kubeconfig = c.name+" as "+user, c.t.TempDir()+"/kubeconfig"
	expect.NoError(c.t, clientcmd.WriteToFile(*config, c.kubeconfig))
	return c
}

// command prepares kubectl, helm or skein, to be run from the top of the repository.
func (c target) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	// The namespace goes first, so that one among args wins. Those of skein's commands that have no namespace refuse the flag.
	if name == "kubectl" || name == "helm" || name == "helm3" {
		args = append([]string{"--namespace=" + c.ns}, args...)
	}
	cmd := exec.CommandContext(ctx, program(name), args...)
	cmd.Dir = root
	cmd.Env = slices.Concat(os.Environ(), []string{"KUBECONFIG=" + c.kubeconfig}, c.env)
	cmd.Stdin = strings.NewReader(c.stdin)
	return cmd
}

// try runs kubectl, helm or skein, and leaves the verdict to the caller.
func (c target) try(name string, args ...string) expect.Result {
	// Not the test's context, which has ended by the time of its cleanups.
	return c.run(context.Background(), name, args...)
}

// begin is try in the background, for no longer than the test. It returns a function that waits for the result.
func (c target) begin(name string, args ...string) (wait func() expect.Result) {
	ended := make(chan expect.Result, 1)
	go func() { ended <- c.run(c.t.Context(), name, args...) }()
	return func() expect.Result { return <-ended }
}

func (c target) run(ctx context.Context, name string, args ...string) expect.Result {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return expect.Run(c.t, name+" "+strings.Join(args, " ")+" (on "+c.name+")", c.command(ctx, name, args...))
}

// kubectl must succeed, and returns its standard output.
func (c target) kubectl(args ...string) string {
	c.t.Helper()
	return c.try("kubectl", args...).OK().Stdout
}

// helm must succeed.
func (c target) helm(args ...string) {
	c.t.Helper()
	c.try("helm", args...).OK()
}

// skein must succeed, and returns its standard output. It is given no namespace.
func (c target) skein(args ...string) string {
	c.t.Helper()
	return c.try("skein", args...).OK().Stdout
}

// undo runs kubectl when the test ends, for whatever is outside its namespace.
func (c target) undo(args ...string) {
	c.t.Cleanup(func() { c.kubectl(args...) })
}

// tryApply is kubectl apply of manifests, with more flags if any.
func (c target) tryApply(manifests string, flags ...string) expect.Result {
	return c.withInput(manifests).try("kubectl", append([]string{"apply", "-f", "-"}, flags...)...)
}

// apply must succeed. Warnings are in the result's Stderr.
func (c target) apply(manifests string, flags ...string) expect.Result {
	c.t.Helper()
	return c.tryApply(manifests, flags...).OK()
}

// applyAndUndo is apply for cluster-scoped objects, which the end of the test must delete.
func (c target) applyAndUndo(manifests string) {
	c.t.Helper()
	c.withInput(manifests).undo("delete", "-f", "-", "--ignore-not-found", "--wait=false")
	c.apply(manifests)
}

// prints reads what kubectl prints, or its error.
func (c target) prints(args ...string) expect.Probe {
	return newProbe(c.t, "kubectl "+strings.Join(args, " ")+" on "+c.name, func() string { return c.try("kubectl", args...).Answer() })
}

// field reads a JSONPath of an object, or "-" if there is no such object.
func (c target) field(object, jsonPath string) expect.Probe {
	return expect.Field(c.prints, object, jsonPath)
}

// condition reads the status of one of an object's conditions.
func (c target) condition(object, conditionType string) expect.Probe {
	return c.field(object, `.status.conditions[?(@.type=="`+conditionType+`")].status`)
}

// awaitNamespace returns when the test's namespace has reached this member, and pods can be created in it.
func (c target) awaitNamespace() {
	c.t.Helper()
	c.field("serviceaccount/default", ".metadata.name").Becomes("default")
}

func (c target) config() *rest.Config {
	c.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	expect.NoError(c.t, err)
	config.QPS = -1
	return config
}

// kubeClient is a typed client of Kubernetes' kinds.
func (c target) kubeClient() kubernetes.Interface { return kubernetes.NewForConfigOrDie(c.config()) }

// skeinClient is a typed client of Skein's kinds.
func (c target) skeinClient() versioned.Interface { return versioned.NewForConfigOrDie(c.config()) }
