version: "2"

run:
  tests: true
  build-tags: [browser, pods, upgrade]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - revive
    - unparam
  settings:
    depguard:
      # One rule for each folder of internal/ lists the folders that it may import. Tests may import any.
      rules:
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
          deny: &upward
            - &internal {pkg: github.com/skein-dev/skein/internal, desc: "imports go only downward: see ARCHITECTURE.md"}
            - {pkg: github.com/skein-dev/skein/pkg/registry, desc: "only the API server imports the registry"}
        plan:
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/plan
          deny: *upward
        validation:
          list-mode: lax
          files: ["**/internal/validation/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/plan
            - github.com/skein-dev/skein/internal/validation
          deny: *upward
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/kube
          deny: *upward
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/storage
          deny: *upward
        registry:
          list-mode: lax
          files: ["**/pkg/registry/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/validation
            - github.com/skein-dev/skein/internal/kube
          deny: [*internal]
        apiserver:
          list-mode: lax
          files: ["**/internal/apiserver/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/plan
            - github.com/skein-dev/skein/internal/validation
            - github.com/skein-dev/skein/internal/kube
            - github.com/skein-dev/skein/internal/storage
            - github.com/skein-dev/skein/internal/apiserver
          deny: [*internal]
        controller:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/plan
            - github.com/skein-dev/skein/internal/validation
            - github.com/skein-dev/skein/internal/kube
            - github.com/skein-dev/skein/internal/controller
          deny: *upward
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/plan
            - github.com/skein-dev/skein/internal/validation
            - github.com/skein-dev/skein/internal/kube
            - github.com/skein-dev/skein/internal/storage
            - github.com/skein-dev/skein/internal/cli
          deny: *upward
        demo:
          list-mode: lax
          files: ["**/internal/demo/**", "!$test"]
          allow:
            - github.com/skein-dev/skein/internal/model
            - github.com/skein-dev/skein/internal/kube
            - github.com/skein-dev/skein/internal/cli
            - github.com/skein-dev/skein/internal/demo
          deny: *upward
        nothing-imports-a-reconciler-but-the-process:
          files:
            - "**/internal/controller/runtime/**"
            - "**/internal/controller/propagation/**"
            - "**/internal/controller/cluster/**"
            - "**/internal/controller/autoscaling/**"
            - "**/internal/controller/services/**"
            - "**/internal/controller/namespace/**"
            - "!$test"
          deny:
            - {pkg: github.com/skein-dev/skein/internal/controller/propagation, desc: "no reconciler calls another"}
            - {pkg: github.com/skein-dev/skein/internal/controller/cluster, desc: "no reconciler calls another"}
            - {pkg: github.com/skein-dev/skein/internal/controller/autoscaling, desc: "no reconciler calls another"}
            - {pkg: github.com/skein-dev/skein/internal/controller/services, desc: "no reconciler calls another"}
            - {pkg: github.com/skein-dev/skein/internal/controller/namespace, desc: "no reconciler calls another"}
        decisions-import-no-client:
          files: ["**/internal/model/**", "**/internal/plan/**", "**/internal/validation/**", "!**/plan/interpreter/custom/**", "!$test"]
          list-mode: lax
          allow: [k8s.io/client-go/util/jsonpath]
          deny:
            - {pkg: k8s.io/client-go, desc: "a decision is a function of values"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "a decision is a function of values"}
            - {pkg: github.com/skein-dev/skein/pkg/generated, desc: "a decision is a function of values"}
            - {pkg: net/http, desc: "a decision is a function of values"}
        pkg-is-easy-to-import:
          files: ["**/pkg/apis/**", "**/pkg/generated/**", "**/pkg/registry/**"]
          deny:
            - {pkg: k8s.io/kubernetes, desc: "whoever imports pkg/ would have to pin all of Kubernetes' staging modules"}
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
