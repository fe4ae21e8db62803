# A hub with the catalogue's default components.
apiVersion: v1
kind: Namespace
metadata:
  name: open-cluster-management
---
apiVersion: operator.open-cluster-management.io/v1
kind: MultiClusterHub
metadata:
  name: multiclusterhub
  namespace: open-cluster-management
spec: {}
