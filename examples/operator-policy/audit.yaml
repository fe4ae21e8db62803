# Reports whether an operator is installed, healthy and up to date. Changes nothing.
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: audit-backup-operator
  namespace: policies
spec:
  remediationAction: inform
  complianceType: musthave
  upgradeApproval: None
  subscription:
    name: backup-operator
    namespace: backup
  complianceConfig:
    upgradesAvailable: NonCompliant
    deprecationsPresent: NonCompliant
