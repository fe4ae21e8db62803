# Takes the channel, the versions and the watched namespaces from a ConfigMap beside the policy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mesh-operator
  namespace: policies
data:
  channel: stable
  versions: mesh-operator.v2.0.0, mesh-operator.v2.0.1
  namespaces: '["shop", "billing"]'
---
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: mesh-operator
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  operatorGroup:
    name: mesh
    targetNamespaces: '{{ fromConfigMap "policies" "mesh-operator" "namespaces" | toLiteral }}'
  subscription:
    name: mesh-operator
    namespace: mesh
    channel: '{{ fromConfigMap "policies" "mesh-operator" "channel" | default "stable" }}'
  versions:
    - '{{ fromConfigMap "policies" "mesh-operator" "versions" }}'
