// Package auditing gives the server Kubernetes' audit policy and backends, and keeps a Secret's values out of their events.
// It reads the policy's file, and writes only to the backends that the flags name.
package auditing

import (
	_ "embed"
	"errors"
	"fmt"
	"os"

	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/skein-dev/skein/internal/model/agent"
)

//go:embed default-policy.yaml
var defaultPolicy []byte

// Apply has a server audit its requests as the options say. With a backend and no policy, it uses the default policy.
func Apply(options genericoptions.AuditOptions, config *genericapiserver.Config) error {
	if options.LogOptions.Path == "" && options.WebhookOptions.ConfigFile == "" {
		if options.PolicyFile != "" {
			return errors.New("--audit-policy-file has nowhere to send events: set --audit-log-path or --audit-webhook-config-file")
		}
		return nil
	}
	if err := errors.Join(options.Validate()...); err != nil {
		return fmt.Errorf("check the --audit flags: %w", err)
	}
	byDefault := options.PolicyFile == ""
	if byDefault {
		policy, err := pipeWith(defaultPolicy)
		if err != nil {
			return fmt.Errorf("cannot load the default audit policy: %w", err)
		}
		defer func() { _ = policy.Close() }()
		options.PolicyFile = fmt.Sprintf("/dev/fd/%d", policy.Fd())
	}
	if err := options.ApplyTo(config); err != nil {
		return fmt.Errorf("check the --audit flags: %w", err)
	}
	if byDefault {
		config.AuditPolicyRuleEvaluator = withoutReports{config.AuditPolicyRuleEvaluator}
	}
	config.AuditPolicyRuleEvaluator, config.AuditBackend = capped{config.AuditPolicyRuleEvaluator}, redacting{config.AuditBackend}
	return nil
}

// withoutReports is the part of the default policy that leaves out the status which agents report. A rule cannot match their names.
type withoutReports struct{ policy audit.PolicyRuleEvaluator }

func (w withoutReports) EvaluatePolicyRule(a authorizer.Attributes) audit.RequestAuditConfig {
	if a.GetSubresource() == "status" && a.GetUser() != nil {
		if _, isAgent := agent.ClusterOf(a.GetUser().GetName()); isAgent {
			return audit.RequestAuditConfig{Level: auditinternal.LevelNone}
		}
	}
	return w.policy.EvaluatePolicyRule(a)
}

// pipeWith returns a pipe to read a short text from. The library takes a policy only from a path, and the pod may have no
// directory to write to.
func pipeWith(text []byte) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(text)
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

// Share has a second server audit its requests as the first does. The first starts and stops the backend.
func Share(first, second *genericapiserver.Config) {
	if first.AuditBackend != nil {
		second.AuditPolicyRuleEvaluator, second.AuditBackend = first.AuditPolicyRuleEvaluator, shared{first.AuditBackend}
	}
}

// shared is a backend that another server runs.
type shared struct{ audit.Backend }

func (shared) Run(<-chan struct{}) error { return nil }

func (shared) Shutdown() {}
