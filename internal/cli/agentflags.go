package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/kube/agentcredential"
)

// agentFlags are the flags of register that say how the agent runs.
type agentFlags struct {
	flags                         *pflag.FlagSet
	image, nodeSelector, proxyURL string
	pullSecrets                   []string
	certRotation                  bool
}

func addAgentFlags(flags *pflag.FlagSet) *agentFlags {
	f := &agentFlags{flags: flags}
	flags.StringVar(&f.image, "image", "", "Image of the agent, whose entry point is skein. A release knows its own.")
	flags.StringSliceVar(&f.pullSecrets, "image-pull-secret", nil, "A Secret in the agent's namespace with which to pull the image. May be repeated.")
	flags.StringVar(&f.nodeSelector, "node-selector", "", "Labels of the nodes on which the agent may run, as KEY=VALUE,...")
	flags.StringVar(&f.proxyURL, "agent-proxy-url", "", "The proxy through which the agent reaches the host. --proxy-url is for this command alone.")
	flags.BoolVar(&f.certRotation, "cert-rotation", true, "Have the agent renew its certificate.")
	return f
}

// settings returns only what was given.
func (f *agentFlags) settings() (s membership.AgentSettings, err error) {
	if strings.ContainsAny(f.image, " \t\r\n") {
		return s, fmt.Errorf("--image: %q has white space in it", f.image)
	}
	s.Image = f.image
	if f.flags.Changed("image-pull-secret") {
		s.PullSecrets = append([]string{}, f.pullSecrets...)
	}
	for _, name := range s.PullSecrets {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return s, fmt.Errorf("--image-pull-secret: %q cannot name a Secret: give only the name of one in the agent's namespace", name)
		}
	}
	if f.flags.Changed("node-selector") {
		if s.NodeSelector, err = labels.ConvertSelectorToLabelsMap(f.nodeSelector); err != nil {
			return s, fmt.Errorf("--node-selector takes KEY=VALUE,...: %w", err)
		}
	}
	if f.flags.Changed("agent-proxy-url") {
		s.ProxyURL = &f.proxyURL
	}
	if f.proxyURL != "" {
		if _, err := agentcredential.ParseProxy(f.proxyURL); err != nil {
			return s, fmt.Errorf("--agent-proxy-url: %w", err)
		}
	}
	if f.flags.Changed("cert-rotation") {
		s.CertRotation = &f.certRotation
	}
	return s, nil
}
