# Prometheus rules for one fleet. They expect the API server's targets to have job="skein-apiserver".
groups:
  - name: skein
    rules:
      - alert: SkeinControllerDown
        expr: absent(leader_election_master_status{name="skein-controller"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads the fleet.
          description: Members keep what they have, but no change reaches them. Run `skein doctor`.
      - alert: SkeinAPIServerDown
        expr: absent(skein_store_size_bytes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Skein's API server answers.
          description: Templates cannot be read or changed, and namespace deletion stalls on the host. Run `skein doctor`.
      - alert: SkeinAPIServerErrors
        expr: |
          sum(rate(apiserver_request_total{job="skein-apiserver", code=~"5..", subresource!="proxy"}[5m]))
            / sum(rate(apiserver_request_total{job="skein-apiserver", subresource!="proxy"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Skein's API server fails {{ $value | humanizePercentage }} of its requests.
          description: See its log, and check etcd and the host.
      - alert: SkeinStoreFilling
        expr: max(skein_store_used_bytes / (skein_store_quota_bytes > 0)) > 0.8 or max(skein_store_memory_used_bytes / (skein_store_memory_quota_bytes > 0)) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store is {{ $value | humanizePercentage }} full.
          description: Delete templates that are not needed, or raise the store's quota or the API server's memory limit. `skein doctor` says which.
      - alert: SkeinStoreFull
        expr: max(skein_store_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store is full, and refuses writes.
          description: Delete templates that are not needed, or raise the store's quota or the API server's memory limit. `skein doctor` says which.
      - alert: SkeinClusterNotReady
        expr: max by (cluster) (skein_cluster_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} is not ready."
          description: "`kubectl describe cluster {{ $labels.cluster }}` says why."
      - alert: SkeinMostClustersNotReady
        expr: avg(skein_cluster_ready) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most members are not ready, so evictions are paused.
          description: The hub is more likely cut off than the members down. Check its network.
      - alert: SkeinClusterNotServed
        expr: max by (cluster) (skein_cluster_served) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller selects {{ $labels.cluster }}.
          description: It gets no changes, and its status is stale. Label it to match a --cluster-selector, or start a controller that selects it.
      - alert: SkeinWorksFailing
        expr: max by (cluster) (skein_works{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Works cannot be applied in {{ $labels.cluster }}."
          description: "`skein status` lists them, with the member's reasons."
      - alert: SkeinWorksWaiting
        expr: |
          sum by (cluster) (skein_works{state=~"pending|deleting"}) > 0
            and on (cluster) skein_cluster_ready == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} is ready, but {{ $value }} Works wait for it."
          description: See the log of its agent, or of the controller that holds it.
      - alert: SkeinBindingsUnscheduled
        expr: max(skein_bindings_unscheduled) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} templates cannot be scheduled."
          description: "`skein status` lists them, and `skein explain` says why."
      - alert: SkeinPropagationSlow
        expr: histogram_quantile(0.5, sum by (le) (rate(skein_propagation_duration_seconds_bucket[10m]))) > 10
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Half of all changes take over {{ $value | humanizeDuration }} to reach their last member.
          description: Look for a slow member or a deep queue. Staged rollouts count too, so raise the threshold if most changes are staged.
      - alert: SkeinEvicting
        expr: sum by (reason) (increase(skein_evictions_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Workloads are being evicted for {{ $labels.reason }}.
          description: "`kubectl get events -A --field-selector reason=Evicted` lists them."
