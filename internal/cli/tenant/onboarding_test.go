package tenant

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestClustersAreNamesOrALabelSelector(t *testing.T) {
	for text, want := range map[string]string{
		"paris":                 `{"clusterNames":["paris"]}`,
		"paris, lisbon":         `{"clusterNames":["paris","lisbon"]}`,
		"env=staging":           `{"labelSelector":{"matchLabels":{"env":"staging"}}}`,
		"env!=prod,gpu":         `{"labelSelector":{"matchExpressions":[{"key":"env","operator":"NotIn","values":["prod"]},{"key":"gpu","operator":"Exists"}]}}`,
		"env in (test,staging)": `{"labelSelector":{"matchExpressions":[{"key":"env","operator":"In","values":["staging","test"]}]}}`,
		"env=a,env=b":           `{"labelSelector":{"matchLabels":{"env":"a"},"matchExpressions":[{"key":"env","operator":"In","values":["b"]}]}}`,
		"":                      "--clusters is needed",
		"paris,":                "cannot name a cluster",
		"env:staging":           "cannot name a cluster",
		"env=a,size>1":          "cannot be used",
		"env in (":              "such as env=staging",
	} {
		parsed, err := ParseClusters(text)
		got, _ := json.Marshal(parsed)
		if err != nil && (strings.HasPrefix(want, "{") || !strings.Contains(err.Error(), want)) || err == nil && string(got) != want {
			t.Errorf("%q: got %s and %v, want %s", text, got, err, want)
		}
	}
}

func TestAnOnboardingThatWouldStopHalfwayIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Onboarding){
		"cannot name a Tenant":    func(o *Onboarding) { o.Name = "Team" },
		"--namespace is needed":   func(o *Onboarding) { o.Namespaces = nil },
		"cannot name a namespace": func(o *Onboarding) { o.Namespaces = []string{"a", "b_"} },
		"kube-system belongs":     func(o *Onboarding) { o.Namespaces = []string{"kube-system"} },
		"skein-system belongs":    func(o *Onboarding) { o.Namespaces = []string{"skein-system"} },
		"--role":                  func(o *Onboarding) { o.Role = "deployer" },
		"--group":                 func(o *Onboarding) { o.Groups = []string{""} },
		"--quota":                 func(o *Onboarding) { o.Quota = corev1.ResourceList{"cpus": resource.MustParse("1")} },
	} {
		o := Onboarding{Name: "team", Namespaces: []string{"shop"}, Role: "edit"}
		if err := o.Validate(); err != nil {
			t.Fatal(err)
		}
		spoil(&o)
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
