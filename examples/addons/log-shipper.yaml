apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnTemplate
metadata:
  name: log-shipper
spec:
  addonName: log-shipper
  agentSpec:
    workload:
      manifests:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: shipper, namespace: open-cluster-management-agent-addon }
          spec:
            selector:
              matchLabels: { app: shipper }
            template:
              metadata:
                labels: { app: shipper }
              spec:
                containers:
                  - name: shipper
                    image: example.com/shipper:1
                    args: ["--cluster={{CLUSTER_NAME}}"]
        # Runs on each cluster before the add-on is removed from it.
        - apiVersion: batch/v1
          kind: Job
          metadata:
            name: flush
            namespace: open-cluster-management-agent-addon
            annotations: { addon.open-cluster-management.io/addon-pre-delete: "" }
          spec:
            template:
              spec:
                restartPolicy: Never
                containers:
                  - { name: flush, image: "example.com/shipper:1", args: [flush] }
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  name: log-shipper
spec:
  supportedConfigs:
    - group: addon.open-cluster-management.io
      resource: addontemplates
      defaultConfig: { name: log-shipper }
  installStrategy:
    type: Placements
    placements:
      - namespace: default
        name: edge
        rolloutStrategy:
          type: Progressive
          progressive: { maxConcurrency: 2, progressDeadline: 10m }
