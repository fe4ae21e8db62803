# Uninstalls an operator. Its CRDs, and so its users' data, stay.
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: backup-operator
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: mustnothave
  upgradeApproval: None
  subscription:
    name: backup-operator
    namespace: backup
