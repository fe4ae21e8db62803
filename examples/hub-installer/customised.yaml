# The same hub, taking over objects that were made by hand, with one more component and a changed variable.
apiVersion: operator.open-cluster-management.io/v1
kind: MultiClusterHub
metadata:
  name: multiclusterhub
  namespace: open-cluster-management
  annotations:
    installer.open-cluster-management.io/resource-adoption-policy: Adopt
spec:
  availabilityConfig: Basic
  overrides:
    components:
      - name: backup
        enabled: true
      - name: console
        enabled: true
        configOverrides:
          deployments:
            - name: console
              containers:
                - name: console
                  env:
                    - name: LOG_LEVEL
                      value: debug
