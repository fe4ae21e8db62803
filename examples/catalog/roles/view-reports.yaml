apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: view-reports
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [example.hubstep.io]
    resources: [reports]
    verbs: [get, list, watch]
