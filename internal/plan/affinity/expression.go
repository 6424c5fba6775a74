package affinity

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/utils/lru"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

const (
	// maxLength is in bytes.
	maxLength = 4096
	// maxCost bounds one evaluation, in CEL's units of about one operation.
	// It is low because an expression runs for every cluster and every template.
	maxCost = 10_000
	// cachedPrograms bounds the memory that compiled expressions take.
	cachedPrograms = 1024
)

// cluster is what an expression sees. It leaves out all that changes from minute to minute.
type cluster struct {
	Name     string            `cel:"name"`
	Labels   map[string]string `cel:"labels"`
	Provider string            `cel:"provider"`
	Region   string            `cel:"region"`
	Zone     string            `cel:"zone"`
	Zones    []string          `cel:"zones"`
	Version  string            `cel:"version"`
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Sets(),
		library.SemverLib(library.SemverVersion(1)),
		ext.NativeTypes(reflect.TypeFor[cluster](), ext.ParseStructTags(true)),
		cel.Variable("cluster", cel.ObjectType("affinity.cluster")),
	)
})

var programs = lru.New(cachedPrograms)

// Compile says what is wrong with an expression, if anything: its length, syntax, names or type.
func Compile(expression string) error {
	_, err := compile(expression)
	return err
}

func compile(expression string) (cel.Program, error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("must be at most %d bytes long, not %d", maxLength, len(expression))
	}
	if cached, ok := programs.Get(expression); ok {
		return cached.(cel.Program), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		// CEL's own text spans several lines, which suits neither a field error nor a condition.
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if !ast.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("must be a bool, not %s", ast.OutputType())
	}
	program, err := env.Program(ast,
		cel.EvalOptions(cel.OptOptimize), cel.CostTracking(&library.CostEstimator{}), cel.CostLimit(maxCost))
	if err != nil {
		return nil, err
	}
	programs.Add(expression, program)
	return program, nil
}

func expressionTest(expression string) test {
	program, err := compile(expression)
	if err != nil {
		return invalid("expression", err)
	}
	return test{
		passes: func(c *clusterv1alpha1.Cluster) bool { return evaluate(program, c) == nil },
		whyNot: func(c *clusterv1alpha1.Cluster) string {
			return fmt.Sprint("expression ", evaluate(program, c))
		},
	}
}

var errFalse = errors.New("is false")

// evaluate returns nil if the program is true of the cluster.
func evaluate(program cel.Program, c *clusterv1alpha1.Cluster) error {
	// A provider's suffix, as in v1.33.0-gke.1, would make it a pre-release that sorts before 1.33.0.
	version := strings.TrimPrefix(c.Status.KubernetesVersion, "v")
	if i := strings.IndexAny(version, "-+"); i >= 0 {
		version = version[:i]
	}
	view := &cluster{Name: c.Name, Labels: c.Labels, Provider: c.Spec.Provider, Region: c.Spec.Region, Zones: Zones(c), Version: version}
	if len(view.Zones) > 0 {
		view.Zone = view.Zones[0]
	}
	value, _, err := program.Eval(map[string]any{"cluster": view})
	if err != nil {
		return fmt.Errorf("failed: %w", err)
	}
	if value != types.True {
		return errFalse
	}
	return nil
}
