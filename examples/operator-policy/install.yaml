# Installs an operator, and approves upgrades only to the listed versions.
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: backup-operator
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: backup-operator
    namespace: backup
    channel: stable
    startingCSV: backup-operator.v1.0.0
  versions:
    - backup-operator.v1.1.0
